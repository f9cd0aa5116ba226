package follow

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// messageOverhead is about what a message costs besides its bytes.
const messageOverhead = 1 << 10

// Message is a message of an output.
type Message struct {
	Sequence uint64
	Subject  string
	Header   nats.Header
	// Data is nil until Fetch if the payload is in the object store. Size is the payload's either way.
	Data []byte
	Size int
	// Weight is what the message has taken of its feed's budget. Whoever takes the message must release that.
	Weight int64
	// pending counts the messages that the stream held after this one.
	pending uint64
	stored  int64
}

// Oversized reports whether the payload is in the object store.
func (m *Message) Oversized() bool { return m.Header.Get(stream.ObjectHeader) != "" }

// Fetch reads the payload of an oversized message.
func (m *Message) Fetch(ctx context.Context, js jetstream.JetStream, output Output) (err error) {
	if m.Data, err = stream.Payload(ctx, js, output.Instance, m.Header.Get(stream.ObjectHeader)); err != nil {
		return fmt.Errorf("fetch the payload of message %d: %w", m.Sequence, err)
	}
	return nil
}

// Feed reads an output ahead of its user, so that the next batch is ready while the last is at work.
// Without room in its budget it stops, and competes for room only when its user demands more.
type Feed struct {
	// Messages is in stream order. Call Took with each. Once it is closed, Err says why.
	Messages chan Message
	Err      error
	// Demand is to be sent to while waiting for Messages.
	Demand chan struct{}

	budget  *Budget
	queued  atomic.Int64
	took    chan struct{}
	starved atomic.Bool
	behind  bool
	cancel  context.CancelFunc
}

// Start begins to read at a position's message.
func Start(ctx context.Context, js jetstream.JetStream, output Output, from Position, budget *Budget) (*Feed, error) {
	source := &reader{js: js, output: output, at: from}
	if err := source.open(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	f := &Feed{
		Messages: make(chan Message, 2*backlogMessages), Demand: make(chan struct{}),
		budget: budget, took: make(chan struct{}, 1), behind: source.behind, cancel: cancel,
	}
	go func() {
		defer close(f.Messages)
		defer source.close(ctx)
		for f.Err == nil {
			f.Err = f.read(ctx, source)
		}
	}()
	return f, nil
}

// read makes one request. One for a backlog has its room beforehand. One that waits for news may
// wait long, so it has none, and is too small to matter.
func (f *Feed) read(ctx context.Context, source *reader) (err error) {
	for !f.low() {
		select {
		case <-f.took:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	request := source.nextRequest()
	var reserved int64
	if request.NoWait {
		if reserved, err = f.acquire(ctx, request.MaxBytes+request.Batch*messageOverhead); err != nil {
			return err
		}
		defer func() { f.budget.room.Release(reserved) }()
	}
	return source.pull(ctx, request, func(m Message, size int) (err error) {
		if size += messageOverhead; request.NoWait {
			m.Weight = min(int64(size), reserved)
			reserved -= m.Weight
		} else if m.Weight, err = f.acquire(ctx, size); err != nil {
			return err
		}
		f.queued.Add(m.Weight)
		f.Messages <- m // Stop empties it
		return nil
	})
}

// low reports whether no more waits than one request brings.
func (f *Feed) low() bool {
	return f.queued.Load() <= backlogBytes && len(f.Messages) <= backlogMessages
}

func (f *Feed) acquire(ctx context.Context, bytes int) (weight int64, err error) {
	if weight = f.budget.TryAcquire(bytes); weight > 0 {
		return weight, nil
	}
	f.starved.Store(true)
	defer f.starved.Store(false)
	select {
	case <-f.Demand:
		return f.budget.Acquire(ctx, bytes)
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// Next waits for a message and takes it. It reports false once the feed has ended.
func (f *Feed) Next() (Message, bool) {
	for {
		select {
		case message, ok := <-f.Messages:
			f.Took(message)
			return message, ok
		case f.Demand <- struct{}{}:
		}
	}
}

// Took lets the feed read further.
func (f *Feed) Took(message Message) {
	f.behind = message.pending > 0
	if f.queued.Add(-message.Weight); f.low() {
		select {
		case f.took <- struct{}{}:
		default:
		}
	}
}

// Drained reports whether the stream is not known to hold more.
func (f *Feed) Drained() bool { return !f.behind && len(f.Messages) == 0 && !f.Starved() }

// Starved reports whether the stream has more, which the budget has no room for.
func (f *Feed) Starved() bool { return f.starved.Load() }

// Stop ends the reading, waits for it, and releases the messages that were not taken.
func (f *Feed) Stop() {
	f.cancel()
	for message := range f.Messages {
		f.budget.Release(message.Weight)
	}
}
