package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// server is a real target that the tests share. Each test has a schema and an owner of its own.
type server struct {
	version string
	kind    sink.Kind
	options conf.Sink
	admin   *sql.DB
}

const postgres = "postgres"

var (
	servers  = map[string]*server{}
	cleanups []func()
	schemas  int
)

func TestMain(m *testing.M) {
	code := m.Run()
	for _, cleanup := range cleanups {
		cleanup()
	}
	os.Exit(code)
}

func start(t *testing.T, version string) *server {
	t.Helper()
	if servers[version] == nil && version == postgres {
		servers[version] = startPostgres(t)
	} else if servers[version] == nil {
		db, err := mysqld.Start(t.Context(), mysqld.Options{Version: version, Args: []string{"--max-allowed-packet=4M", "--default-time-zone=+05:45"}})
		must(t, err)
		cleanups = append(cleanups, func() { _ = db.Close() })
		servers[version] = asTarget(t, db)
	}
	return servers[version]
}

func asTarget(t *testing.T, db *mysqld.Server) *server {
	db.Exec(t, "CREATE USER sink IDENTIFIED BY 'sink-secret'; GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON *.* TO sink")
	return &server{db.Version, NewMySQL, conf.Sink{User: "sink", Password: "sink-secret", Endpoint: conf.Endpoint{Hosts: []string{db.Addr}}}, db.DB()}
}

type rig struct {
	*server
	*testing.T
	sink.Transactional
	schema string
}

// onEach runs a test against each server, with a target that has claimed version 1.
func onEach(t *testing.T, test func(*rig)) {
	versions := mysqld.Versions()
	if os.Getenv("SLUICE_TEST_ALL") == "1" {
		versions = append(versions, postgres)
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) { test(newRig(t, start(t, version))) })
	}
}

func newRig(t *testing.T, s *server) *rig {
	schemas++
	r := &rig{server: s, T: t, schema: fmt.Sprint("shop", schemas)}
	r.Transactional = r.connect(nil)
	must(t, r.Claim(t.Context(), 1))
	r.exec("CREATE SCHEMA $s")
	return r
}

func (r *rig) tryConnect(change func(*sink.Options)) (sink.Transactional, error) {
	o := sink.Options{Sink: r.options, Owner: r.schema, Dial: new(net.Dialer).DialContext, Log: slog.Default()}
	if change != nil {
		change(&o)
	}
	target, err := r.kind(o)
	must(r.T, err)
	if _, err := target.Connect(r.Context()); err != nil {
		return nil, err
	}
	r.Cleanup(target.Close)
	return target.(sink.Transactional), nil
}

func (r *rig) connect(change func(*sink.Options)) sink.Transactional {
	r.Helper()
	target, err := r.tryConnect(change)
	must(r.T, err)
	return target
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) halts(err error, words string) {
	r.Helper()
	if !fault.IsHalt(err) || !strings.Contains(err.Error(), words) {
		r.Fatalf("want a halt with %q, got %v", words, err)
	}
}

// pick returns the statement or value for this kind of server.
func (r *rig) pick(forMySQL, forPostgres string) string {
	if r.version == postgres {
		return forPostgres
	}
	return forMySQL
}

// exec runs statements as the administrator. $s is the test's schema.
func (r *rig) exec(statements string) {
	r.Helper()
	_, err := r.admin.Exec(strings.ReplaceAll(statements, "$s", r.schema))
	must(r.T, err)
}

// sees checks what another connection gets from a query of one column.
func (r *rig) sees(query string, want ...string) {
	r.Helper()
	rows, err := r.admin.QueryContext(context.Background(), strings.ReplaceAll(query, "$s", r.schema))
	must(r.T, err)
	defer rows.Close()
	var got []string
	for rows.Next() {
		var text sql.NullString
		must(r.T, rows.Scan(&text))
		got = append(got, text.String)
	}
	must(r.T, rows.Err())
	if slices.Sort(got); !slices.Equal(got, want) {
		r.Fatalf("%s gives %q, want %q", query, got, want)
	}
}

// shape makes an Own table whose key is its first columns. Each column is a name, a bar and a type.
func (r *rig) shape(name string, key int, columns ...string) *sink.Table {
	t := &sink.Table{Name: schema.Name{Schema: "source", Table: name}, Own: true}
	var err error
	t.Target, err = r.Transactional.Name(t.Name, r.schema+".{table}")
	must(r.T, err)
	for i, text := range columns {
		name, sqlType, _ := strings.Cut(text, "|")
		kind, _ := decode.KindOf(sqlType)
		if t.Columns = append(t.Columns, sink.NewColumn(abi.Column{Name: name, Type: sqlType, Kind: kind})); i < key {
			t.Key = append(t.Key, i)
		}
	}
	return t
}

// ready prepares a table, and checks that nothing is then left to do.
func (r *rig) ready(t *sink.Table) *sink.Table {
	r.Helper()
	must(r.T, r.Prepare(r.Context(), t))
	if layout, err := r.Inspect(r.Context(), t); err != nil || layout != (sink.Layout{Exists: true}) {
		r.Fatalf("after Prepare: %.300v, %v", layout, err)
	}
	return t
}

func theirs(t *sink.Table) *sink.Table {
	t.Own = false
	return t
}

const null = "<null>"

func rowOf(texts ...string) (row sink.Row) {
	for _, text := range texts {
		if row = append(row, sink.Value{Text: text}); text == null {
			row[len(row)-1] = sink.Null
		}
	}
	return row
}

func put(t *sink.Table, texts ...string) sink.Change {
	c := sink.Change{Table: t, Row: rowOf(texts...)}
	if len(t.Key) > 0 {
		c.ID = sink.JoinKey(t, c.Row)
	}
	return c
}

func del(t *sink.Table, key ...string) sink.Change {
	return sink.Change{Table: t, ID: sink.JoinKey(t, rowOf(key...))}
}

// refused writes and commits changes, and returns the place and column of each refusal.
func (r *rig) refused(changes ...sink.Change) (places []string) {
	r.Helper()
	refusals, err := r.Write(r.Context(), 2, changes)
	must(r.T, err)
	must(r.T, r.Commit(r.Context(), sink.Marker{Version: 2, Position: "here"}))
	for _, refusal := range refusals {
		r.Logf("refused %d: %v", refusal.Index, refusal.Reason)
		places = append(places, strings.TrimSpace(fmt.Sprint(refusal.Index, " ", refusal.Column)))
	}
	return places
}

func (r *rig) refuses(want string, changes ...sink.Change) {
	r.Helper()
	if got := strings.Join(r.refused(changes...), ", "); got != want {
		r.Fatalf("refused %q, want %q", got, want)
	}
}

func (r *rig) write(changes ...sink.Change) {
	r.Helper()
	r.refuses("", changes...)
}

// has checks that Scan and Get give exactly the rows of some puts.
func (r *rig) has(t *sink.Table, puts ...sink.Change) {
	r.Helper()
	var got, ids []string
	must(r.T, r.Scan(r.Context(), t, func(id string) error { got = append(got, id); return nil }))
	for _, c := range puts {
		ids = append(ids, sink.JoinKey(t, c.Row))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(ids))) {
		r.Errorf("%s has %.100q, want %.100q", t.Target, got, slices.Sorted(slices.Values(ids)))
	}
	if len(t.Key) == 0 {
		return
	}
	rows, err := r.Get(r.Context(), t, ids)
	must(r.T, err)
	for n, row := range rows {
		for i, c := range t.Columns {
			if row == nil {
				r.Errorf("%s lacks %.100s", t.Target, ids[n])
				break
			} else if !sink.Equal(c.Kind, row[i], puts[n].Row[i]) {
				r.Errorf("%s %.50s is %.300q, want %.300q", c.Name, c.Type, row[i].Text, puts[n].Row[i].Text)
			}
		}
	}
}
