// Package searchtest holds what the tests of the sinks for search engines share.
package searchtest

import (
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Null stands for NULL among a row's texts.
const Null = "<null>"

var version atomic.Uint64

// Start runs a server until the test ends. It skips the test outside `make test-all`.
func Start(t *testing.T, start func(dir string) (targets.Server, error)) targets.Server {
	if os.Getenv("SLUICE_TEST_ALL") != "1" {
		t.Skip("search engines are started only by `make test-all`")
	}
	server, err := start(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// Rig is a connected target that has made its claim.
type Rig struct {
	*testing.T
	Target  sink.Target
	Server  targets.Server
	Options sink.Options
	kind    sink.Kind
}

// Connect returns a rig whose owner is the test.
func Connect(t *testing.T, server targets.Server, kind sink.Kind) *Rig {
	r := &Rig{T: t, Server: server, kind: kind}
	address, err := url.Parse(server.URL())
	r.Check(err)
	password, _ := address.User.Password()
	r.Options = sink.Options{
		Sink:  conf.Sink{Endpoint: conf.Endpoint{Scheme: address.Scheme, Hosts: []string{address.Host}}, User: address.User.Username(), Password: conf.Secret(password)},
		Owner: strings.ReplaceAll(t.Name(), "/", "."), Dial: new(net.Dialer).DialContext, Log: slog.New(slog.DiscardHandler),
	}
	return r.Again()
}

// Again returns a second rig with the same options, as a new leader would have.
func (r Rig) Again() *Rig {
	r.Helper()
	r.Check(r.connect())
	r.Check(r.Target.Claim(r.Context(), version.Add(1)))
	return &r
}

func (r *Rig) connect() (err error) {
	if r.Target, err = r.kind(r.Options); err != nil {
		return err
	}
	if _, err = r.Target.Connect(r.Context()); err == nil {
		r.Cleanup(r.Target.Close)
	}
	return err
}

// Check ends the test at an error.
func (r *Rig) Check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// Halts requires a halt that has the text.
func (r *Rig) Halts(err error, text string) {
	r.Helper()
	if !fault.IsHalt(err) || !strings.Contains(err.Error(), text) {
		r.Errorf("expected a halt with %q, got %v", text, err)
	}
}

// Call sends a request to the server as its user would, and returns the reply.
func (r *Rig) Call(method, path, body string) string {
	r.Helper()
	_, address, _ := strings.Cut(r.Server.URL(), "://")
	request, err := http.NewRequestWithContext(r.Context(), method, "http://"+address+path, strings.NewReader(body))
	r.Check(err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	r.Check(err)
	defer reply.Body.Close()
	data, err := io.ReadAll(reply.Body)
	r.Check(err)
	if reply.StatusCode/100 != 2 {
		r.Fatalf("%s %s: %s", method, path, data)
	}
	return string(data)
}

// Read decodes the reply to a GET.
func (r *Rig) Read(path string, result any) {
	r.Helper()
	r.Check(json.Unmarshal([]byte(r.Call(http.MethodGet, path, "")), result))
}

var kinds = map[string]abi.Kind{
	"int": abi.Int, "bigint": abi.Int, "bit": abi.Uint, "float": abi.Float, "double": abi.Double, "decimal": abi.Decimal, "text": abi.Text, "enum": abi.Text,
	"blob": abi.Bytes, "date": abi.Date, "time": abi.Time, "datetime": abi.DateTime, "timestamp": abi.Timestamp, "json": abi.JSON, "vector": abi.Vector,
}

// Table returns a table of the schema shop whose first column is its key. A column is written as name:type.
func (r *Rig) Table(name string, columns ...string) *sink.Table {
	r.Helper()
	t := &sink.Table{Name: schema.Name{Schema: "shop", Table: name}, Key: []int{0}, Own: true}
	for _, text := range columns {
		name, kind, _ := strings.Cut(text, ":")
		c := sink.NewColumn(abi.Column{Name: name, Type: kind})
		c.Kind = kinds[c.Base]
		t.Columns = append(t.Columns, sink.NewColumn(c.Column))
	}
	var err error
	t.Target, err = r.Target.Name(t.Name, "")
	r.Check(err)
	return t
}

// Inspect requires that the target can hold a table.
func (r *Rig) Inspect(t *sink.Table) sink.Layout {
	r.Helper()
	layout, err := r.Target.Inspect(r.Context(), t)
	r.Check(err)
	return layout
}

// Prepare requires that nothing is left to do afterwards.
func (r *Rig) Prepare(t *sink.Table) *sink.Table {
	r.Helper()
	r.Check(r.Target.Prepare(r.Context(), t))
	if layout := r.Inspect(t); layout != (sink.Layout{Exists: true}) {
		r.Fatalf("after Prepare, the layout is %+v", layout)
	}
	return t
}

// Provide makes what a user must make for a table, and prepares it.
func (r *Rig) Provide(t *sink.Table) *sink.Table {
	r.Helper()
	r.Check(r.Server.Provide(r.Context(), t.Name))
	return r.Prepare(t)
}

// Put returns the change that stores a row.
func (r *Rig) Put(t *sink.Table, texts ...string) sink.Change {
	row := make(sink.Row, len(texts))
	for i, text := range texts {
		if row[i].Text = text; text == Null {
			row[i] = sink.Null
		}
	}
	return sink.Change{Table: t, ID: r.Target.ID(t, row), Row: row}
}

// Delete returns the change that undoes a put.
func Delete(put sink.Change) sink.Change { return sink.Change{Table: put.Table, ID: put.ID} }

// Try writes with the next version.
func (r *Rig) Try(changes ...sink.Change) ([]sink.Refusal, error) {
	return r.Target.Write(r.Context(), version.Add(1), changes)
}

// Write requires that all changes are stored.
func (r *Rig) Write(changes ...sink.Change) {
	r.Helper()
	r.Refuses(nil, changes...)
}

// Refuses requires refusals of exactly these columns, by the index of the change.
func (r *Rig) Refuses(want map[int]string, changes ...sink.Change) {
	r.Helper()
	refusals, err := r.Try(changes...)
	r.Check(err)
	if len(refusals) != len(want) || slices.ContainsFunc(refusals, func(f sink.Refusal) bool { return want[f.Index] != f.Column || f.Column == "" }) {
		r.Fatalf("the refusals are %v, not %v", refusals, want)
	}
}

// Holds requires that Get, Scan and Occupied show exactly these rows.
func (r *Rig) Holds(t *sink.Table, puts ...sink.Change) {
	r.Helper()
	var ids, scanned []string
	for _, put := range puts {
		ids = append(ids, put.ID)
	}
	rows, err := r.Target.Get(r.Context(), t, append(ids[:len(ids):len(ids)], "no such row"))
	r.Check(err)
	if rows[len(puts)] != nil {
		r.Errorf("Get finds a row that was never written")
	}
	for n, put := range puts {
		r.same("Get", put, rows[n])
	}
	r.Check(r.Target.Scan(r.Context(), t, func(id string) error { scanned = append(scanned, id); return nil }))
	slices.Sort(ids)
	if slices.Sort(scanned); !slices.Equal(ids, scanned) {
		r.Errorf("Scan gives %d IDs, not %d: %.40q", len(scanned), len(ids), scanned[:min(len(scanned), 30)])
	}
	occupied, err := r.Target.Occupied(r.Context(), []*sink.Table{t})
	if r.Check(err); occupied[0] != (len(puts) > 0) {
		r.Errorf("Occupied is %v with %d rows", occupied[0], len(puts))
	}
}

// Shows is Holds, and also requires that a reader who follows the manual finds the rows.
func (r *Rig) Shows(t *sink.Table, puts ...sink.Change) {
	r.Helper()
	r.Holds(t, puts...)
	shape := &abi.Table{Schema: t.Name.Schema, Name: t.Name.Table, Key: t.Key}
	for _, c := range t.Columns {
		shape.Columns = append(shape.Columns, c.Column)
	}
	rows, err := r.Server.Rows(r.Context(), shape)
	r.Check(err)
	found := map[string]sink.Row{}
	for _, values := range rows {
		row := slices.Repeat(sink.Row{sink.Null}, len(t.Columns))
		for i, c := range t.Columns {
			if values[c.Name] != nil {
				row[i] = sink.Value{Text: *values[c.Name]}
			}
		}
		found[r.Target.ID(t, row)] = row
	}
	for _, put := range puts {
		r.same("a search", put, found[put.ID])
	}
}

func (r *Rig) same(reader string, put sink.Change, got sink.Row) {
	r.Helper()
	if got == nil {
		r.Errorf("%s lacks the row %.80q", reader, put.ID)
	}
	for i, v := range got {
		if c, want := put.Table.Columns[i], put.Row[i]; !sink.Equal(c.Kind, v, want) {
			r.Errorf("%s gives %.80q (state %d) for %s of row %.80q, not %.80q (state %d)", reader, v.Text, v.State, c.Name, put.ID, want.Text, want.State)
		}
	}
}
