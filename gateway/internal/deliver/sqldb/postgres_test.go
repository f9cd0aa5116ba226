package sqldb

import (
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var postgresServer targets.Server

func startPostgres(t *testing.T) *server {
	var err error
	postgresServer, err = targets.Postgres.Start("")
	must(t, err)
	cleanups = append(cleanups, postgresServer.Close)
	u, err := url.Parse(postgresServer.URL())
	must(t, err)
	admin, err := sql.Open("pgx", u.String()+"?default_query_exec_mode=exec")
	must(t, err)
	password, _ := u.User.Password()
	endpoint := conf.Endpoint{Hosts: []string{u.Host}, Path: u.Path[1:]}
	return &server{postgres, NewPostgres, conf.Sink{User: u.User.Username(), Password: conf.Secret(password), Endpoint: endpoint}, admin}
}

func onPostgres(t *testing.T) *rig {
	if os.Getenv("SLUICE_TEST_ALL") != "1" {
		t.Skip("set SLUICE_TEST_ALL=1")
	}
	return newRig(t, start(t, postgres))
}

func TestPostgresMapsWhatItCannotHoldAsTheManualSays(t *testing.T) {
	r := onPostgres(t)
	table := r.ready(r.shape("t", 1, "d|date", "note|text", "j|json"))
	r.write(put(table, "0000-00-00", "a\x00b", `{"k": "\u0000"}`), put(table, "2021-02-31", "\uFDD0", "null"))
	r.sees("SELECT note || (j->>'k') FROM $s.t WHERE d = '-infinity'", "a\uFDD00b\uFDD00")
	r.sees("SELECT (d - date '10000-01-01') || note || jsonb_typeof(j) FROM $s.t WHERE d > '9999-12-31'", "20210231\uFDD0\uFDD0null")
}

func TestPostgresTakesEnumsAndDomainsOfAPreparedTable(t *testing.T) {
	r := onPostgres(t)
	r.exec(`CREATE TYPE $s.state AS ENUM ('new', 'paid'); CREATE DOMAIN $s.count AS integer CHECK (VALUE > 0);
		CREATE TABLE $s.t (id uuid PRIMARY KEY, state $s.state, n $s.count)`)
	table := r.ready(theirs(r.shape("t", 1, "ID|char(36)", "state|enum('new','paid','void')", "n|int")))
	const id = "123e4567-e89b-12d3-a456-426614174000"
	r.refuses("1 state, 2, 3 id", put(table, id, "new", "1"), put(table, id, "void", "1"), put(table, id, "paid", "0"), put(table, "{"+id+"}", "new", "2"))
	r.has(table, put(table, id, "new", "1"))

	r.exec(`CREATE COLLATION $s.loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE $s.folds (k text COLLATE $s.loose PRIMARY KEY)`)
	_, err := r.Inspect(t.Context(), theirs(r.shape("folds", 1, "k|varchar(9)")))
	r.halts(err, "deterministic")
}

// The server's own reader shares no code with the sink.
func TestPostgresShowsEveryValueToAReader(t *testing.T) {
	r := onPostgres(t)
	for _, edge := range edges {
		table := r.shape("t", 0, "v|"+edge[0])
		table.Columns, table.Key = append(table.Columns, r.shape("t", 1, "id|int").Columns...), []int{1}
		shape := &abi.Table{Schema: r.schema, Name: "t", Columns: []abi.Column{table.Columns[0].Column}}
		r.ready(table)
		for _, value := range edge[1:] {
			r.write(put(table, value, "1"))
			rows, err := postgresServer.Rows(t.Context(), shape)
			if must(t, err); !sink.Equal(shape.Columns[0].Kind, sink.Value{Text: *rows[0]["v"]}, sink.Value{Text: value}) {
				t.Errorf("%s: got %.100q, want %.100q", edge[0], *rows[0]["v"], value)
			}
		}
		must(t, postgresServer.Empty(t.Context(), schema.Name{Schema: r.schema, Table: "t"}))
		must(t, r.Drop(t.Context(), table))
	}
}

func TestPostgresOverTLS(t *testing.T) {
	r := onPostgres(t)
	with := func(settings conf.TLS) error {
		_, err := r.tryConnect(func(o *sink.Options) { o.TLS = settings })
		return err
	}
	r.halts(with(conf.TLS{Mode: "required"}), "does not offer TLS")

	web := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	must(t, err)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})
	var dir string
	must(t, r.admin.QueryRowContext(t.Context(), "SHOW data_directory").Scan(&dir))
	// The server makes the file, so that it is the owner.
	r.exec("COPY (SELECT 1) TO '" + dir + "/server.key'")
	must(t, os.WriteFile(dir+"/server.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0))
	must(t, os.Chmod(dir+"/server.key", 0o600))
	authority := filepath.Join(dir, "server.crt")
	must(t, os.WriteFile(authority, certificate, 0o644))
	r.exec("ALTER SYSTEM SET ssl = on")
	r.exec("SELECT pg_reload_conf()")
	for deadline := time.Now().Add(time.Minute); with(conf.TLS{Mode: "required"}) != nil && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	must(t, with(conf.TLS{Mode: "verify_identity", CA: authority}))
	r.halts(with(conf.TLS{Mode: "verify_identity", CA: authority, ServerName: "other.test"}), "not trusted")
	r.halts(with(conf.TLS{Mode: "verify_ca"}), "not trusted")
}
