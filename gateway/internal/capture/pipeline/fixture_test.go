package pipeline

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/format/jsonformat"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

const (
	shop       = "shop"
	createBook = "CREATE TABLE shop.book (id INT PRIMARY KEY, title VARCHAR(255)) CHARSET latin1"
	titleSize  = 200
	// unitRows is how many rows of shop.book fill a unit.
	unitRows = unitBytes/(1+4+1+titleSize) + 1
)

// binlogFile is a binlog as MySQL 8.0 writes it, with GTIDs and without checksums.
type binlogFile struct {
	data         []byte
	transactions uint64
	rows         int
}

// newBinlog returns a binlog that begins by creating shop.book.
func newBinlog() *binlogFile {
	b := &binlogFile{data: slices.Clone(replication.BinLogFileHeader)}
	description := make([]byte, 100)
	copy(description, "\x04\x008.0.40")
	b.event(replication.FORMAT_DESCRIPTION_EVENT, description)
	return b.statement(createBook)
}

func (b *binlogFile) event(kind replication.EventType, body []byte) {
	size := binlog.HeaderSize + len(body)
	b.data, _ = binary.Append(b.data, binary.LittleEndian, replication.EventHeader{
		Timestamp: 1_800_000_000, EventType: kind, ServerID: 1, EventSize: uint32(size), LogPos: uint32(len(b.data) + size),
	})
	b.data = append(b.data, body...)
}

// statement begins a transaction with a query event.
func (b *binlogFile) statement(sql string) *binlogFile {
	b.transactions++
	b.event(replication.GTID_EVENT, binary.LittleEndian.AppendUint64(bytes.Repeat([]byte{1}, 17), b.transactions))
	b.event(replication.QUERY_EVENT, append(make([]byte, 14), sql...))
	return b
}

// insert adds a transaction of so many rows, cut into events of perEvent. Ids count up from 0 through the file.
func (b *binlogFile) insert(rows, perEvent int) *binlogFile {
	const tableAndFlags = "\x07\x00\x00\x00\x00\x00\x00\x00"
	b.statement("BEGIN")
	b.event(replication.TABLE_MAP_EVENT, []byte(tableAndFlags+"\x04shop\x00\x04book\x00\x02\x03\x0f\x02\xff\x00\x02"))
	for ; rows > 0; rows -= perEvent {
		body := []byte(tableAndFlags + "\x02\x00\x02\x03")
		for range min(rows, perEvent) {
			body = binary.LittleEndian.AppendUint32(append(body, 0), uint32(b.rows))
			body = append(append(body, titleSize), strings.Repeat("t", titleSize)...)
			b.rows++
		}
		b.event(replication.WRITE_ROWS_EVENTv2, body)
	}
	b.event(replication.XID_EVENT, make([]byte, 8))
	return b
}

// fixture runs pipelines from a folder of binlog files into a real stream.
type fixture struct {
	*testing.T
	config conf.Instance
	// onRows, if set, runs after the json format has encoded a unit, in the unit's worker.
	onRows func(out *format.Buffer, rows *change.Routed) error

	js      jetstream.JetStream
	store   *store.Store
	writer  *stream.Writer
	source  conf.Source
	archive history.Archive
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFixture(t *testing.T, outputs ...conf.Output) *fixture {
	f := &fixture{T: t, config: conf.Instance{Outputs: outputs}, source: conf.Source{Dir: t.TempDir(), Start: conf.Start{At: "earliest"}}}
	for i := range outputs {
		outputs[i].MaxMessageBytes = 512 << 10
	}
	server := must(broker.Embed("127.0.0.1:0", t.TempDir(), slog.New(slog.DiscardHandler)))
	t.Cleanup(server.Close)
	f.js = gateway.Connect(t, server.Address())
	f.store = must(store.Open(t.Context(), f.js, 1))
	f.archive = history.Archive{Store: f.store, Instance: shop, Source: shop, Settings: conf.History{SnapshotEvery: 100, MaxAge: time.Hour}}
	f.writer = must(stream.Open(t.Context(), stream.Options{
		Instance: shop, Epoch: 1, Replicas: 1, JetStream: f.js, Log: slog.New(slog.DiscardHandler),
		Settings:  stream.Settings{Prefixes: plan.DefinitionOf(&f.config).Prefixes(), Limits: conf.Stream{MaxBytes: 1 << 28, WhenFull: "pause"}},
		HighWater: &stream.HighWater{Path: filepath.Join(t.TempDir(), shop)}, OnFull: func(string) {},
		Connect: func(_ context.Context, options ...nats.Option) (*nats.Conn, error) {
			return nats.Connect(server.Address(), options...)
		},
	}))
	ended := make(chan error, 1)
	go func() { ended <- f.writer.Run(t.Context()) }()
	t.Cleanup(func() { <-ended })
	return f
}

// run goes on from the writer's cursor until the whole binlog is published, or the pipeline fails.
func (f *fixture) run(b *binlogFile) error {
	ctx, stop := context.WithCancel(f.Context())
	defer stop()
	must(0, os.WriteFile(filepath.Join(f.source.Dir, "binlog.000001"), b.data, 0o600))
	src := must(source.Open(ctx, f.source))
	if f.writer.Cursor(shop) == nil {
		_, start, err := f.archive.Rebase(ctx, src, f.source, time.Time{}, 0)
		must(0, f.writer.SetCursor(shop, &cursor.Cursor{Position: must(start, err)}))
	}
	host := must(plugin.NewHost(""))
	defer host.Close()
	builder := &plan.Builder{
		Instance: shop, Host: host, Store: f.store, MaxPayload: 1 << 20, Env: func(*plan.Definition) plugin.Env { return plugin.Env{} },
		NewFormat: func(o conf.Output) (format.Format, error) { return hookedFormat{jsonformat.New(o), f}, nil },
	}
	plans, from := new(plan.Slot), f.writer.Cursor(shop)
	plans.Swap(must(builder.Build(ctx, must(builder.Define(ctx, &f.config)))))
	defer plans.Swap(nil)
	options := Options{
		Instance: shop, Name: shop, Source: src, Cursor: from, History: must(f.archive.Load(ctx, from.Schema)), Writer: f.writer, Plans: plans,
		Shapes: &history.Shapes{Store: f.store, Instance: shop}, SpoolDir: f.TempDir(), Stats: NewStats(), OnConnected: func() {}, Log: slog.New(slog.DiscardHandler),
	}
	ended := make(chan error, 1)
	go func() { ended <- Run(ctx, options) }()
	gateway.Eventually(f, "the pipeline to fail or reach the end", func() bool {
		return len(ended) > 0 || f.writer.Cursor(shop).Position.Offset == uint64(len(b.data))
	})
	failed := len(ended) > 0
	stop()
	err := <-ended
	if must(0, f.writer.Sync()); failed {
		return err
	}
	return nil
}

type hookedFormat struct {
	format.Format
	*fixture
}

func (h hookedFormat) Table(table *change.Table, version int) (format.TableEncoder, error) {
	encoder, err := h.Format.Table(table, version)
	return hookedEncoder{encoder, h.fixture}, err
}

type hookedEncoder struct {
	format.TableEncoder
	*fixture
}

func (h hookedEncoder) Rows(out *format.Buffer, txn *change.Txn, rows *change.Routed) error {
	if err := h.TableEncoder.Rows(out, txn, rows); err != nil || h.onRows == nil {
		return err
	}
	return h.onRows(out, rows)
}

// message is what the tests read of a stored message.
type message struct {
	Op  string
	SQL string
	Txn struct {
		Row  int
		Last bool
	}
	Rows   []struct{ After struct{ ID int } }
	header nats.Header
}

// stored returns an output's messages, without the one that creates shop.book.
func (f *fixture) stored(prefix string) (all []message) {
	s := must(f.js.Stream(f.Context(), stream.Name(shop)))
	for sequence := range s.CachedInfo().State.LastSeq {
		raw, err := s.GetMsg(f.Context(), sequence+1)
		if err != nil || !strings.HasPrefix(raw.Subject, prefix+".") {
			continue // or an old checkpoint, which is deleted
		}
		m := message{header: raw.Header}
		if must(0, json.Unmarshal(raw.Data, &m)); m.SQL != createBook {
			all = append(all, m)
		}
	}
	return all
}

// requireRows checks that an output has the ids from 0 up to end, in order, and none marked as a repeat.
func (f *fixture) requireRows(prefix string, end int) {
	f.Helper()
	next := 0
	for _, m := range f.stored(prefix) {
		for _, row := range m.Rows {
			if replay := m.header.Get(stream.ReplayHeader); row.After.ID != next || replay != "" {
				f.Fatalf("%s has row %d (replay %q) in place of %d", prefix, row.After.ID, replay, next)
			}
			next++
		}
	}
	if next != end {
		f.Fatalf("%s has %d rows, want %d", prefix, next, end)
	}
}
