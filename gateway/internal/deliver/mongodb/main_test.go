package mongodb

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// server is shared by the tests, which run one after another.
type server struct {
	targets.Server
	root        *mongo.Client
	dir, pemKey string
}

var servers = map[string]*server{}

func TestMain(m *testing.M) {
	m.Run()
	for _, s := range servers {
		s.Close()
		_ = os.RemoveAll(s.dir)
	}
}

// onBoth runs a test on an empty standalone server and on an empty replica set.
func onBoth(t *testing.T, test func(*testing.T, *server)) {
	for _, name := range []string{"standalone", "replica set"} {
		t.Run(name, func(t *testing.T) { test(t, emptyServer(t, name)) })
	}
}

func emptyServer(t *testing.T, name string) *server {
	if os.Getenv("SLUICE_TEST_ALL") != "1" {
		t.Skip("MongoDB runs only with SLUICE_TEST_ALL=1")
	}
	if servers[name] == nil {
		dir, err := os.MkdirTemp("", "mongodb")
		Must(t, err)
		s := &server{dir: dir, pemKey: writeCertificate(t, dir)}
		s.Server, err = targets.StartMongoDB(dir, name != "standalone", "--setParameter", "enableTestCommands=1",
			"--tlsMode", "allowTLS", "--tlsCertificateKeyFile", s.pemKey, "--tlsCAFile", s.pemKey, "--tlsAllowConnectionsWithoutCertificates")
		Must(t, err)
		servers[name] = s
		s.root, err = mongo.Connect(options.Client().ApplyURI(s.URL()))
		Must(t, err)
	}
	Must(t, servers[name].Wipe(t.Context()))
	return servers[name]
}

// writeCertificate returns a file with a certificate that signs itself, and its key.
func writeCertificate(t *testing.T, dir string) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"one.db.example.test"},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	private, keyErr := x509.MarshalPKCS8PrivateKey(key)
	Must(t, errors.Join(err, keyErr))
	path := filepath.Join(dir, "server.pem")
	text := slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
	Must(t, os.WriteFile(path, text, 0o600))
	return path
}

func optionsOf(t *testing.T, text string) sink.Options {
	u, err := url.Parse(text)
	Must(t, err)
	password, _ := u.User.Password()
	endpoint := conf.Endpoint{Scheme: u.Scheme, Hosts: strings.Split(u.Host, ","), Path: strings.Trim(u.Path, "/"), Query: u.Query()}
	return sink.Options{
		Sink:  conf.Sink{Endpoint: endpoint, User: u.User.Username(), Password: conf.Secret(password)},
		Owner: "shop.mongodb", Dial: new(net.Dialer).DialContext,
	}
}

func connect(t *testing.T, o sink.Options) (sink.Target, error) {
	target, err := New(o)
	Must(t, err)
	if _, err = target.Connect(t.Context()); err == nil {
		t.Cleanup(target.Close)
	}
	return target, err
}

// lead connects, claims and prepares tables.
func lead(t *testing.T, o sink.Options, version uint64, tables ...*sink.Table) sink.Target {
	t.Helper()
	target, err := connect(t, o)
	Must(t, err)
	// This is less than the minute after which the server would end a former leader's transaction by itself.
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Second)
	defer cancel()
	Must(t, target.Claim(ctx, version))
	for _, table := range tables {
		Must(t, target.Prepare(ctx, table))
	}
	return target
}

var kinds = map[string]abi.Kind{
	"int": abi.Int, "bigint": abi.Int, "bit": abi.Uint, "year": abi.Uint, "float": abi.Float, "double": abi.Double, "decimal": abi.Decimal,
	"text": abi.Text, "blob": abi.Bytes, "date": abi.Date, "time": abi.Time, "datetime": abi.DateTime, "timestamp": abi.Timestamp,
	"json": abi.JSON, "vector": abi.Vector,
}

// newTable takes columns such as "id int", of which the first keys are the key.
func newTable(name string, keys int, columns ...string) *sink.Table {
	table := &sink.Table{Name: schema.Name{Schema: "shop", Table: name}, Own: true}
	table.Target = table.Name
	for i, text := range columns {
		name, kind, _ := strings.Cut(text, " ")
		c := abi.Column{Name: name, Type: kind}
		if c.Kind = kinds[sink.NewColumn(c).Base]; strings.HasSuffix(kind, "unsigned") {
			c.Kind = abi.Uint
		}
		if table.Columns = append(table.Columns, sink.NewColumn(c)); i < keys {
			table.Key = append(table.Key, i)
		}
	}
	return table
}

func put(table *sink.Table, texts ...string) sink.Change {
	var row sink.Row
	for _, text := range texts {
		row = append(row, sink.Value{Text: text})
	}
	return sink.Change{Table: table, ID: rowID(table, row), Row: row}
}

func store(t *testing.T, target sink.Target, changes ...sink.Change) {
	t.Helper()
	refusals, err := target.Write(t.Context(), 100, changes)
	if err != nil || len(refusals) > 0 {
		t.Fatalf("the write failed: %v %v", err, refusals)
	}
}

func scan(t *testing.T, target sink.Target, table *sink.Table) (ids []string) {
	t.Helper()
	Must(t, target.Scan(t.Context(), table, func(id string) error {
		ids = append(ids, id)
		return nil
	}))
	slices.Sort(ids)
	return ids
}

// expectRows checks that the table holds the rows of these changes and no others.
func expectRows(t *testing.T, target sink.Target, table *sink.Table, changes ...sink.Change) {
	t.Helper()
	var ids []string
	for _, c := range changes {
		ids = append(ids, c.ID)
	}
	rows, err := target.Get(t.Context(), table, ids)
	Must(t, err)
	for i, c := range changes {
		if !slices.Equal(rows[i], c.Row) {
			t.Errorf("%s has %.200s, not %.200s", table.Name, fmt.Sprint(rows[i]), fmt.Sprint(c.Row))
		}
	}
	if slices.Sort(ids); !slices.Equal(scan(t, target, table), ids) {
		t.Errorf("%s has the IDs %.100q, not %.100q", table.Name, scan(t, target, table), ids)
	}
}

func expectHalt(t *testing.T, err error, words string) {
	t.Helper()
	if !fault.IsHalt(err) || !strings.Contains(err.Error(), words) {
		t.Errorf("expected a halt with %q, got: %v", words, cmp.Or(err, errors.New("no error")))
	}
}
