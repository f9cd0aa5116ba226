package clickhouse

import (
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var (
	serverDir string
	servers   = map[string]targets.Server{}
)

func TestMain(m *testing.M) {
	var err error
	if serverDir, err = os.MkdirTemp("", "sluice-clickhouse"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(serverDir)
	m.Run()
	for _, server := range servers {
		server.Close()
	}
}

// bed is a sink that has claimed an empty server.
type bed struct {
	*testing.T
	*target
	server  targets.Server
	version uint64
}

func newBed(t *testing.T, kind targets.Kind) *bed {
	if os.Getenv("SLUICE_TEST_ALL") == "" {
		t.Skip("set SLUICE_TEST_ALL=1 to start ClickHouse")
	}
	if servers[kind.Name] == nil {
		server, err := kind.Start(filepath.Join(serverDir, kind.Name))
		must(t, err)
		servers[kind.Name] = server
	}
	b := &bed{T: t, server: servers[kind.Name]}
	must(t, b.server.Wipe(t.Context()))
	return b.successor()
}

func onBoth(t *testing.T, test func(*bed)) {
	for _, kind := range []targets.Kind{targets.ClickHouse, targets.ClickHouse18} {
		t.Run(kind.Name, func(t *testing.T) { test(newBed(t, kind)) })
	}
}

func (b *bed) settings() sink.Options {
	address, err := url.Parse(b.server.URL())
	must(b.T, err)
	password, _ := address.User.Password()
	return sink.Options{Owner: "shop.warehouse", Dial: new(net.Dialer).DialContext, Log: slog.Default(), Sink: conf.Sink{
		Endpoint: conf.Endpoint{Scheme: address.Scheme, Hosts: []string{address.Host}}, User: address.User.Username(), Password: conf.Secret(password),
	}}
}

func (b *bed) dial(o sink.Options) (*target, error) {
	made, err := New(o)
	must(b.T, err)
	if _, err = made.Connect(b.Context()); err == nil {
		b.Cleanup(made.Close)
	}
	return made.(*target), err
}

// successor is the same sink on the next leader.
func (b *bed) successor() *bed {
	c, err := b.dial(b.settings())
	must(b.T, err)
	next := &bed{T: b.T, target: c, server: b.server, version: b.version + 1000}
	must(b.T, c.Claim(b.Context(), next.version))
	return next
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (b *bed) same(want, got any) {
	b.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		b.Errorf("-want +got:\n%.3000s", diff)
	}
}

func (b *bed) halts(err error, words string) {
	b.Helper()
	if !fault.IsHalt(err) || !strings.Contains(err.Error(), words) {
		b.Errorf("want a halt with %q, got %v", words, err)
	}
}

func (b *bed) sql(statements ...string) {
	b.Helper()
	for _, statement := range statements {
		must(b.T, b.exec(b.Context(), "%s", statement))
	}
}

var kinds = map[string]abi.Kind{
	"tinyint": abi.Int, "smallint": abi.Int, "mediumint": abi.Int, "int": abi.Int, "bigint": abi.Int, "year": abi.Uint, "bit": abi.Uint,
	"float": abi.Float, "double": abi.Double, "decimal": abi.Decimal, "text": abi.Text, "blob": abi.Bytes, "json": abi.JSON,
	"date": abi.Date, "time": abi.Time, "datetime": abi.DateTime, "timestamp": abi.Timestamp, "vector": abi.Vector,
}

// book makes shop.book from columns such as "id int". A * before a name puts it in the key, and a ? lets it be NULL.
func book(columns ...string) *sink.Table {
	name := schema.Name{Schema: "shop", Table: "book"}
	t := &sink.Table{Name: name, Target: name, Own: true}
	for i, definition := range columns {
		name, sqlType, _ := strings.Cut(definition, " ")
		c := sink.NewColumn(abi.Column{Name: strings.TrimLeft(name, "*?"), Type: sqlType, Nullable: name[0] == '?'})
		if c.Kind = kinds[c.Base]; strings.HasSuffix(sqlType, "unsigned") {
			c.Kind = abi.Uint
		}
		if t.Columns = append(t.Columns, sink.NewColumn(c.Column)); name[0] == '*' {
			t.Key = append(t.Key, i)
		}
	}
	return t
}

func row(values ...string) (r sink.Row) {
	for _, value := range values {
		if r = append(r, sink.Value{Text: value}); value == "NULL" {
			r[len(r)-1] = sink.Null
		}
	}
	return r
}

func (b *bed) layout(t *sink.Table) sink.Layout {
	b.Helper()
	l, err := b.Inspect(b.Context(), t)
	must(b.T, err)
	return l
}

func (b *bed) prepare(t *sink.Table) *sink.Table {
	b.Helper()
	must(b.T, b.Prepare(b.Context(), t))
	b.same(sink.Layout{Exists: true}, b.layout(t))
	return t
}

func (b *bed) write(changes []sink.Change) []sink.Refusal {
	b.Helper()
	b.version++
	refusals, err := b.Write(b.Context(), b.version, changes)
	must(b.T, err)
	slices.SortFunc(refusals, func(a, b sink.Refusal) int { return a.Index - b.Index })
	return refusals
}

func puts(t *sink.Table, rows ...sink.Row) (changes []sink.Change) {
	for _, r := range rows {
		changes = append(changes, sink.Change{Table: t, ID: sink.JoinKey(t, r), Row: r})
	}
	return changes
}

func (b *bed) put(t *sink.Table, rows ...sink.Row) {
	b.Helper()
	b.same([]sink.Refusal{}, b.write(puts(t, rows...)))
}

func (b *bed) remove(t *sink.Table, ids ...string) {
	b.Helper()
	var changes []sink.Change
	for _, id := range ids {
		changes = append(changes, sink.Change{Table: t, ID: id})
	}
	b.same([]sink.Refusal{}, b.write(changes))
}

// holds checks that Get and Scan give these rows and no others, and returns their IDs.
func (b *bed) holds(t *sink.Table, rows ...sink.Row) (ids []string) {
	b.Helper()
	for _, r := range rows {
		ids = append(ids, b.ID(t, r))
	}
	got, err := b.Get(b.Context(), t, ids)
	must(b.T, err)
	b.same(rows, got)
	var scanned []string
	must(b.T, b.Scan(b.Context(), t, func(id string) error {
		scanned = append(scanned, id)
		return nil
	}))
	b.same(slices.Sorted(slices.Values(ids)), slices.Sorted(slices.Values(scanned)))
	return ids
}

// shows checks the rows that a user's program reads.
func (b *bed) shows(t *sink.Table, rows ...sink.Row) {
	b.Helper()
	read, err := b.server.Rows(b.Context(), shape(t))
	must(b.T, err)
	var got []sink.Row
	for _, r := range read {
		var values []string
		for _, c := range t.Columns {
			if values = append(values, "NULL"); r[c.Name] != nil {
				values[len(values)-1] = *r[c.Name]
			}
		}
		got = append(got, row(values...))
	}
	byKey := func(a, b sink.Row) int { return strings.Compare(a[0].Text, b[0].Text) }
	b.same(slices.SortedFunc(slices.Values(rows), byKey), slices.SortedFunc(slices.Values(got), byKey))
}

func shape(t *sink.Table) *abi.Table {
	table := &abi.Table{Schema: t.Target.Schema, Name: t.Target.Table, Key: t.Key}
	for _, c := range t.Columns {
		table.Columns = append(table.Columns, c.Column)
	}
	return table
}
