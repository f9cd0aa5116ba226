package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
)

// stampModules builds versions 1 and 2 of testdata/stamp.
var stampModules = sync.OnceValues(func() (modules [3]string, err error) {
	for version := 1; version < len(modules); version++ {
		if modules[version], err = buildPlugin("./testdata/stamp", strconv.Itoa(version)); err != nil {
			return modules, err
		}
	}
	return modules, nil
})

func buildPlugin(dir, version string) (string, error) {
	path := filepath.Join(filepath.Dir(gateway.Binary()), filepath.Base(dir)+".wasm")
	module, err := wasm.Build(dir, path, version)
	return string(module), err
}

// pluginBench is a gateway on a server that has the table shop.t.
type pluginBench struct {
	*gateway.Gateway
	t      *testing.T
	db     *mysqld.Server
	js     jetstream.JetStream
	stamps [3]string
}

func newPluginBench(t *testing.T) *pluginBench {
	t.Parallel()
	stamps, err := stampModules()
	requireNoError(t, err)
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, note TEXT)")
	g := gateway.New(t)
	shareCompiled(t, g)
	return &pluginBench{Gateway: g, t: t, db: db, stamps: stamps}
}

// shareCompiled lets gateways share their compiled modules, since compiling one takes seconds.
func shareCompiled(t *testing.T, g *gateway.Gateway) {
	compiled, data := filepath.Join(filepath.Dir(gateway.Binary()), "compiled"), filepath.Join(g.Dir, "data")
	requireNoError(t, errors.Join(os.MkdirAll(compiled, 0o700), os.Mkdir(data, 0o700), os.Symlink(compiled, filepath.Join(data, "cache"))))
}

func (b *pluginBench) define(instance string, lines ...string) {
	b.Instance(instance, append(lines, "source: {url: '"+b.db.URL()+"'}")...)
}

func (b *pluginBench) begin() {
	b.StartReady()
	b.js = gateway.Connect(b.t, b.NATS)
}

// reload makes a change and waits until an instance has taken it up.
func (b *pluginBench) reload(change func()) {
	b.t.Helper()
	before := strings.Count(b.Log(), "reloaded")
	change()
	b.Await("a reload", func() bool { return strings.Count(b.Log(), "reloaded") > before })
}

// insert adds the rows from first to last in one transaction.
func (b *pluginBench) insert(first, last int, note string) {
	b.db.Exec(b.t, fmt.Sprintf(`SET cte_max_recursion_depth = 1000000; INSERT INTO shop.t
		WITH RECURSIVE n (id) AS (SELECT %d UNION ALL SELECT id + 1 FROM n WHERE id < %d) SELECT id, %s FROM n`, first, last, note))
}

type stampedRow struct {
	ID                                int
	Stamp, Who                        string
	subject, txn, chain, replayHeader string
}

// rows returns the after images that an output has been given.
func (b *pluginBench) rows(instance, prefix string) (rows []stampedRow) {
	b.t.Helper()
	gateway.ConsumeAll(b.t, b.js, b.db, instance, prefix, func(m gateway.Message) {
		for line := range bytes.Lines(m.Data) {
			var document struct {
				Txn  struct{ ID string }
				Rows []struct{ After stampedRow }
			}
			requireNoError(b.t, json.Unmarshal(line, &document))
			for _, row := range document.Rows {
				r := row.After
				r.subject, r.txn, r.chain, r.replayHeader = m.Subject, document.Txn.ID, m.Header.Get("Sluice-Chain"), m.Header.Get("Sluice-Replay")
				rows = append(rows, r)
			}
		}
	})
	return rows
}

// requireStamps compares an instance's rows with "ID:STAMP ...".
func (b *pluginBench) requireStamps(instance, want string) {
	b.t.Helper()
	var got []string
	for _, r := range b.rows(instance, "cdc."+instance) {
		got = append(got, fmt.Sprint(r.ID, ":", r.Stamp, r.Who, r.replayHeader))
	}
	if strings.Join(got, " ") != want {
		b.t.Fatalf("%s has %q, want %q", instance, got, want)
	}
}

// requireEachOnce returns the rows of shop, which must be those from 1 to count.
func (b *pluginBench) requireEachOnce(count int) []stampedRow {
	b.t.Helper()
	rows := b.rows("shop", "cdc.shop")
	for i, r := range rows {
		if r.ID != i+1 || r.replayHeader != "" {
			b.t.Fatalf("row %d is %+v", i+1, r)
		}
	}
	if len(rows) != count {
		b.t.Fatalf("got %d of %d rows", len(rows), count)
	}
	return rows
}

func (b *pluginBench) refuses(command, text string) {
	b.t.Helper()
	if output, err := b.Run(strings.Fields(command)...); err == nil || !strings.Contains(output, text) {
		b.t.Fatalf("%s: %v: %s", command, err, output)
	}
}
