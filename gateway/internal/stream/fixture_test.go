package stream

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

const (
	shop  = "shop"
	books = "cdc.shop.shop.book"
)

// fixture is a real server, and a source whose transaction n is one message that begins with n.
type fixture struct {
	*testing.T
	dir    string
	server *broker.Embedded
	js     jetstream.JetStream
	limits conf.Stream
	epoch  uint64
	// size is the length of a payload.
	size               int
	blockedBy, removed atomic.Value
	highWater          *HighWater
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, dir: t.TempDir(), limits: conf.Stream{MaxBytes: 1 << 30, WhenFull: "pause"}, size: 1000}
	f.highWater = &HighWater{Path: filepath.Join(t.TempDir(), shop)}
	f.startServer()
	t.Cleanup(f.stopServer)
	return f
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) startServer() {
	var err error
	f.server, err = broker.Embed("127.0.0.1:0", f.dir, slog.New(slog.DiscardHandler))
	f.check(err)
	nc, err := f.connect(f.Context())
	f.check(err)
	f.js, err = jetstream.New(nc, jetstream.WithDefaultTimeout(gateway.Patience))
	f.check(err)
}

func (f *fixture) stopServer() {
	f.js.Conn().Close()
	f.server.Close()
}

func (f *fixture) connect(_ context.Context, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect("", append(options, f.server.InProcess(), nats.Timeout(gateway.Patience), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))...)
}

func (f *fixture) options() Options {
	f.epoch++
	return Options{
		Instance: shop, Settings: Settings{Prefixes: []string{"cdc.shop"}, Limits: f.limits}, Epoch: f.epoch, Replicas: 1,
		JetStream: f.js, Connect: f.connect, OnFull: func(consumer string) { f.blockedBy.Store(consumer) }, Log: slog.New(slog.DiscardHandler),
		OnRemoved: func(text string) { f.removed.Store(text) }, HighWater: f.highWater,
		CanRewind: func(context.Context, string, *cursor.Cursor, *cursor.Cursor) (bool, error) { return true, nil },
	}
}

// open returns a writer that is not running, and so does nothing of its own accord.
func (f *fixture) open() *Writer {
	f.Helper()
	w, err := Open(f.Context(), f.options())
	f.check(err)
	f.Cleanup(w.conn.Close)
	if w.Cursor(shop) == nil && !w.Emptied() {
		f.check(w.SetCursor(shop, &cursor.Cursor{}))
	}
	return w
}

// run runs a writer until stop is called or the test ends.
func (f *fixture) run(w *Writer) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	stop = sync.OnceValue(func() error { cancel(); return <-ended })
	f.Cleanup(func() { _ = stop() })
	return stop
}

func gtid(n int) string { return fmt.Sprint("3e11fa47-71ca-11e1-9e33-c80aa9429562:", n) }

func (f *fixture) message(n int) *Message {
	place := cursor.Place{Source: shop, Txn: gtid(n), Output: "cdc.shop", Part: cursor.Part{End: 1, Number: 1, Of: 1}, Final: true}
	return &Message{Subject: books, Data: append(fmt.Appendf(nil, "%-8d", n), bytes.Repeat([]byte("."), f.size-8)...), Place: place, Chain: "c1"}
}

func step(n int) binlog.Step {
	return binlog.Step{To: binlog.Point{File: "binlog.000001", Offset: uint64(n)}, GTID: gtid(n)}
}

// feed does what a pipeline does: it publishes the transactions up to last that the cursor lacks.
func (f *fixture) feed(w *Writer, last int) error {
	resume := w.Cursor(shop)
	for n := int(resume.Position.Offset) + 1; n <= last; n++ {
		if !resume.Done(gtid(n), gtid(n)) {
			if err := w.Publish(f.Context(), f.message(n)); err != nil {
				return err
			}
		}
		resume.Advance(gtid(n), step(n), 0)
		w.Advance(shop, gtid(n), step(n), 0)
	}
	return nil
}

func (f *fixture) store(w *Writer, last int) {
	f.Helper()
	f.check(f.feed(w, last))
	f.check(w.Sync())
}

// storeAside is store for a writer that may have to wait for room.
func (f *fixture) storeAside(w *Writer, last int) <-chan error {
	done := make(chan error, 1)
	go func() {
		err := f.feed(w, last)
		if err == nil {
			err = w.Sync()
		}
		done <- err
	}()
	return done
}

// awaitSent waits until the server has stored all that a writer has sent.
func (f *fixture) awaitSent(w *Writer) {
	gateway.Eventually(f, "what was sent to be stored", func() bool { return f.state().LastSeq == w.batch.last })
}

func (f *fixture) stream() jetstream.Stream {
	f.Helper()
	s, err := f.js.Stream(f.Context(), Name(shop))
	f.check(err)
	return s
}

func (f *fixture) state() jetstream.StreamState { return f.stream().CachedInfo().State }

func (f *fixture) durable(name, filter string) jetstream.Consumer {
	f.Helper()
	c, err := f.stream().CreateConsumer(f.Context(), jetstream.ConsumerConfig{Durable: name, FilterSubject: filter, AckWait: gateway.Patience})
	f.check(err)
	return c
}

func (f *fixture) messages() (all []gateway.Message) {
	f.Helper()
	last, err := f.stream().GetLastMsgForSubject(f.Context(), books)
	f.check(err)
	gateway.Consume(f, f.js, shop, books, func(m gateway.Message) bool {
		all = append(all, m)
		return m.Sequence < last.Sequence
	})
	return all
}

func (f *fixture) number(document []byte) (n int) {
	f.Helper()
	_, err := fmt.Sscan(string(document[:8]), &n)
	f.check(err)
	return n
}

func (f *fixture) numbers() (numbers []int) {
	f.Helper()
	for _, m := range f.messages() {
		for document := range bytes.Lines(m.Data) {
			numbers = append(numbers, f.number(document))
		}
	}
	return numbers
}

func (f *fixture) requireStored(first, last int) {
	f.Helper()
	var want []int
	for n := first; n <= last; n++ {
		want = append(want, n)
	}
	if got := f.numbers(); !slices.Equal(got, want) {
		f.Fatalf("want transactions %d to %d, once each; the stream holds %v", first, last, got)
	}
}
