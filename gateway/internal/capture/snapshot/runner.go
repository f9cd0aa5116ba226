// Package snapshot reads a table's existing rows into the stream while its changes go on flowing.
//
// It takes no locks and writes nothing to the source. For each chunk it starts to watch the table's changes,
// waits until all that is in the binlog is visible (the low watermark), runs the query, and notes the binlog's
// end (the high watermark). Once the reader has passed that, the chunk, brought up to date with the changes
// that were watched, is published between two transactions.
package snapshot

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/schema"
)

// Sink is the pipeline. Its methods are called one at a time, and what they hand over is published in that order.
type Sink interface {
	source.Handler
	Catalog() *schema.Catalog
	Captures(schema.Name) bool
	// Send publishes a chunk. It is called only between transactions.
	Send(*Chunk) error
	// Save records progress for the next checkpoint. With checkpoint set, that is written before anything more is published.
	Save(progress *cursor.Snapshots, checkpoint bool)
}

// Chunk is what one step of a snapshot publishes, in this order. It is published like a transaction.
type Chunk struct {
	Txn   *change.Txn
	Table *schema.Table
	Begin bool
	// Deleted and Rows hold flat rows back to back.
	Deleted, Rows []byte
	End           bool
	// Partial marks a snapshot of only some of the table's rows, and Replay a chunk that may be stored already.
	Partial, Replay bool
}

// Options is what a Runner works with.
type Options struct {
	Name   string
	Source conf.Source
	Server *source.Info
	Decode decode.Options
	// Settings is asked before each chunk.
	Settings func() conf.Snapshot
	Cursor   *cursor.Cursor
	Log      *slog.Logger
}

// Runner stands between the binlog reader and the sink, and slips chunks in between transactions.
type Runner struct {
	Options

	// mu guards the sink and all below. The reader holds it for each event.
	mu       sync.Mutex
	sink     Sink
	progress *cursor.Snapshots
	position binlog.Position
	inTxn    bool
	waiter   *waiter
	watch    watch
	// epoch grows whenever the running snapshot has to be prepared anew.
	epoch int
}

type waiter struct {
	mark Mark
	do   func() error
	done chan error
}

// NewRunner returns a handler for the reader that starts at the cursor. Run must run beside that reader.
func NewRunner(o Options, sink Sink) *Runner {
	return &Runner{Options: o, sink: sink, progress: o.Cursor.Snapshots.Clone(), position: o.Cursor.Position.Clone()}
}

func (t *Runner) Begin(txn *change.Txn) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inTxn = true
	return t.sink.Begin(txn)
}

func (t *Runner) Event(e *binlog.Event, at change.Event) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err := t.sink.Event(e, at); err != nil {
		return err
	}
	t.observe(e)
	return nil
}

func (t *Runner) Step(step binlog.Step) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.endTransaction(step)
	if err := t.sink.Step(step); err != nil {
		return err
	}
	t.inTxn, t.position.Point = false, step.To
	t.serve()
	return nil
}

func (t *Runner) Idle() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sink.Idle()
}

func (t *Runner) Connected() { t.locked(t.sink.Connected) }
func (t *Runner) CaughtUp()  { t.locked(t.sink.CaughtUp) }

func (t *Runner) locked(do func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	do()
}

// serve runs the waiting work if the reader has come far enough.
func (t *Runner) serve() {
	if w := t.waiter; w != nil && !t.inTxn && w.mark.reachedBy(&t.position) {
		t.waiter = nil
		err := w.do()
		if err == nil {
			err = fromSink(t.sink.Idle())
		}
		w.done <- err
	}
}

// at runs work between two transactions, once the reader has passed the mark that choose returns.
// The reader stands still while either function runs.
func (t *Runner) at(ctx context.Context, choose func() (Mark, error), do func() error) (err error) {
	w := &waiter{do: do, done: make(chan error, 1)}
	t.locked(func() {
		if w.mark, err = choose(); err == nil {
			t.waiter = w
			t.serve()
		}
	})
	if err != nil {
		return err
	}
	select {
	case err = <-w.done:
		return err
	case <-ctx.Done():
		t.locked(func() { t.waiter = nil })
		return ctx.Err()
	}
}

// atEnd runs work once the reader has passed all that is in the binlog now.
func (t *Runner) atEnd(ctx context.Context, conn *Conn, do func() error) error {
	var reader binlog.Point
	t.locked(func() { reader = t.position.Point })
	mark, err := conn.Mark(ctx, reader)
	return t.at(ctx, func() (Mark, error) { return mark, err }, do)
}

// sinkError is a failure of the pipeline, and not of the snapshot.
type sinkError struct{ error }

func fromSink(err error) error {
	if err == nil {
		return nil
	}
	return sinkError{err}
}

// running returns the first snapshot of the queue.
func (t *Runner) running() *cursor.Snapshot { return &t.progress.Queue[0] }

func (t *Runner) save() { t.sink.Save(t.progress.Clone(), false) }

// announce stores, before a chunk is sent, that the rows up to a key may be in the stream.
func (t *Runner) announce(through []string) { t.sink.Save(t.unsure(through), true) }

func (t *Runner) unsure(through []string) *cursor.Snapshots {
	ahead := t.progress.Clone()
	if s := &ahead.Queue[0]; !s.Unsure {
		s.Unsure, s.Through = true, through
	}
	return ahead
}

// send publishes a chunk of the running snapshot at the reader's position.
func (t *Runner) send(conn *Conn, chunk Chunk) error {
	s, now := t.running(), time.Now()
	chunk.Partial, chunk.Replay = s.Where != "" || s.Repair, s.Unsure
	// A chunk that is read again may hold other rows, so it must not pass for the same transaction.
	chunk.Txn = &change.Txn{
		Source: t.Name, ID: "snapshot." + s.ID + "." + newID(), Time: now,
		File: t.position.File, Offset: t.position.Offset, ServerID: conn.serverID,
	}
	return fromSink(t.sink.Send(&chunk))
}

// finish ends the running snapshot.
func (t *Runner) finish(outcome, reason string) {
	if s := t.running(); outcome == Done {
		t.Log.Info("snapshot done", "table", s.Table.String(), "rows", s.Rows)
	} else {
		t.Log.Error("snapshot failed", "table", s.Table.String(), "reason", reason)
	}
	end(t.progress, 0, outcome, reason)
	t.invalidate()
	t.save()
}
