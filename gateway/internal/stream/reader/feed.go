package reader

import (
	"context"
	"sync/atomic"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

const (
	// messageOverhead is about what a message costs besides its bytes.
	messageOverhead = 1 << 10
	// ownBudget is for a feed that shares none.
	ownBudget = 8 << 20
)

// Feed reads a source ahead of its user, so that the next batch is ready while the last is being handled.
// Without room in its budget it stops, and competes for room only when its user demands more.
//
// Most users need only Next. One that must also wait for other things selects on Messages and Demand.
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

// Read starts a feed at a position's message. It ends with ctx, and must be stopped even so.
func (s Source) Read(ctx context.Context, from Position) (*Feed, error) {
	return s.ReadWithin(ctx, from, NewBudget(ownBudget))
}

// ReadWithin is Read with a budget that several feeds share.
func (s Source) ReadWithin(ctx context.Context, from Position, budget *Budget) (*Feed, error) {
	p := &puller{source: s, conn: s.JetStream.Conn(), at: from}
	if err := p.open(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	f := &Feed{
		Messages: make(chan Message, 2*backlogMessages), Demand: make(chan struct{}),
		budget: budget, took: make(chan struct{}, 1), behind: p.behind, cancel: cancel,
	}
	go func() {
		defer close(f.Messages)
		defer p.close(ctx)
		for f.Err == nil {
			f.Err = f.read(ctx, p)
		}
	}()
	return f, nil
}

// read makes one request. A request for a backlog reserves its room first. A request that waits for
// new messages may wait long, so it reserves none, and is too small to matter.
func (f *Feed) read(ctx context.Context, p *puller) (err error) {
	for !f.low() {
		if !wait.On(ctx, f.took) {
			return ctx.Err()
		}
	}
	request := p.nextRequest()
	var reserved int64
	if request.NoWait {
		if reserved, err = f.acquire(ctx, request.MaxBytes+request.Batch*messageOverhead); err != nil {
			return err
		}
		defer func() { f.budget.room.Release(reserved) }()
	}
	return p.pull(ctx, request, func(m Message, size int) (err error) {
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

// low reports whether the queue holds no more than one request brings.
func (f *Feed) low() bool {
	return f.queued.Load() <= backlogBytes && len(f.Messages) <= backlogMessages
}

func (f *Feed) acquire(ctx context.Context, bytes int) (weight int64, err error) {
	if weight = f.budget.TryAcquire(bytes); weight > 0 {
		return weight, nil
	}
	f.starved.Store(true)
	defer f.starved.Store(false)
	if !wait.On(ctx, f.Demand) {
		return 0, ctx.Err()
	}
	return f.budget.Acquire(ctx, bytes)
}

// Next waits for a message and takes it out of the budget. It fails once the feed has ended.
func (f *Feed) Next() (Message, error) {
	for {
		select {
		case message, ok := <-f.Messages:
			if !ok {
				return Message{}, f.Err
			}
			f.Took(message)
			f.budget.Release(message.Weight)
			message.Weight = 0
			return message, nil
		case f.Demand <- struct{}{}:
		}
	}
}

// Took lets the feed read further.
func (f *Feed) Took(message Message) {
	f.behind = message.pending > 0
	if f.queued.Add(-message.Weight); f.low() {
		wait.Wake(f.took)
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
