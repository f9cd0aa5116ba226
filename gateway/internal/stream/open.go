package stream

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/cursor"
)

const recoveryTimeout = 30 * time.Second

// Options says which stream to open, and as whom.
type Options struct {
	Instance string
	// Sources are those that need a cursor.
	Sources []string
	Settings
	// Epoch is the lease's. A stream that a higher one has fenced cannot be opened.
	Epoch    uint64
	Replicas int
	// JetStream serves for all but publishing.
	JetStream jetstream.JetStream
	// Connect makes the connection for publishing. The writer closes it, which also drops a batch that it abandons.
	Connect func(context.Context, ...nats.Option) (*nats.Conn, error)
	// OnFull is told when the stream stops taking messages, with the consumer in the way, and with "" when it goes on.
	OnFull func(consumer string)
	// BeforeTrim, if set, is told that all before a sequence is about to go. An error puts that off.
	BeforeTrim func(ctx context.Context, before uint64) error
	Log        *slog.Logger
}

// Open fences the stream and recovers its cursors. Run must then be running while the writer is used.
func Open(ctx context.Context, o Options) (*Writer, error) {
	// A deadline would replace the shorter one of each request, and a request lost in an election would use it all up.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(recoveryTimeout, cancel).Stop()
	stream, err := provision(ctx, o.JetStream, o.Instance, o.Replicas, o.Settings)
	if err != nil {
		return nil, err
	}
	w := &Writer{
		options: o, log: log{stream, o.Instance}, created: stream.CachedInfo().Created,
		objects:       &oversized{js: o.JetStream, bucket: RowsBucket(o.Instance), replicas: o.Replicas},
		storedSchemas: map[string]int{}, header: nats.Header{}, wake: make(chan struct{}, 1), trimNow: make(chan struct{}, 1),
	}
	w.room = sync.NewCond(&w.mu)
	w.failure, w.fail = context.WithCancelCause(context.Background())
	w.conn, err = o.Connect(ctx, nats.NoReconnect(), nats.ClosedHandler(func(*nats.Conn) { w.fail(nats.ErrConnectionClosed) }))
	if err != nil {
		return nil, err
	}
	w.maxPayload = MaxPayload(w.conn)
	defer context.AfterFunc(w.failure, cancel)()
	if cluster := stream.CachedInfo().Cluster; cluster != nil && len(cluster.Replicas) > 0 {
		err = w.failOnElection(cluster.Leader)
	}
	if err == nil {
		err = w.recover(ctx)
	}
	if err != nil {
		err = cmp.Or(context.Cause(w.failure), err)
		w.conn.Close()
		return nil, fmt.Errorf("stream %s: %w", Name(o.Instance), err)
	}
	return w, nil
}

func (w *Writer) recover(ctx context.Context) error {
	js, err := jetstream.New(w.conn)
	if err != nil {
		return err
	}
	fence, err := w.log.fence(ctx, js, w.options.Epoch)
	if err != nil {
		return err
	}
	removed, err := w.log.mendGap(ctx, fence)
	if err != nil {
		return err
	}
	if removed > 0 {
		w.options.Log.Warn("the stream had lost messages, as in a power cut; those after the gap are published again", "messages", removed)
	}
	checkpoint, err := w.log.newest(ctx, checkpointKind)
	if err != nil {
		return err
	}
	if checkpoint.sequence > fence {
		return SupersededError{checkpoint.Epoch}
	}
	w.batch, w.cursors = batcher{js: js, onFail: w.fail, last: fence}, checkpoint.Cursors
	if w.cursors == nil {
		w.cursors = map[string]*cursor.Cursor{}
	}
	if checkpoint.sequence > 0 {
		w.emptied = checkpoint.Emptied
		if w.resumed, err = w.log.fold(ctx, checkpoint, fence); err != nil {
			return fmt.Errorf("read the messages after the checkpoint: %w", err)
		}
	} else if w.emptied, err = w.log.heldMessages(ctx, fence); err != nil {
		return err
	}
	if w.stored, err = w.measure(ctx); err != nil {
		return err
	}
	w.written = max(checkpoint.Written, w.stored)
	if checkpoint.sequence == 0 {
		return nil
	}
	return w.checkpoint()
}

// heldMessages reports whether a stream without a checkpoint ever held more than fences.
func (l log) heldMessages(ctx context.Context, fence uint64) (bool, error) {
	subject := LogSubject(l.instance, fenceKind)
	info, err := l.stream.Info(ctx, jetstream.WithSubjectFilter(subject))
	if err != nil {
		return false, err
	}
	return info.State.Subjects[subject] < fence, nil
}
