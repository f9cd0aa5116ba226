package follow

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"
)

const (
	feedBytes    = 2 << 20
	feedMessages = 4096
)

// Feed reads an output ahead of its user, so that the next batch is ready while the last is at work.
type Feed struct {
	// Messages is in stream order. Call Took with each. Once it is closed, Err says why.
	Messages <-chan Message
	Err      error

	room   *semaphore.Weighted
	behind bool
	cancel context.CancelFunc
}

// Start begins to read at a position's message.
func Start(ctx context.Context, js jetstream.JetStream, output Output, from Position) (*Feed, error) {
	source, err := newReader(ctx, js, output, from)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	messages := make(chan Message, feedMessages)
	f := &Feed{Messages: messages, room: semaphore.NewWeighted(feedBytes), behind: source.consumer.CachedInfo().NumPending > 0, cancel: cancel}
	go func() {
		defer close(messages)
		f.Err = source.run(ctx, func(message Message) error {
			if err := f.room.Acquire(ctx, weight(message)); err != nil {
				return err
			}
			messages <- message
			return nil
		})
	}()
	return f, nil
}

func weight(message Message) int64 { return int64(min(len(message.Data), feedBytes)) }

// Took makes room for more messages.
func (f *Feed) Took(message Message) {
	f.room.Release(weight(message))
	f.behind = message.pending > 0
}

// Drained reports whether the stream is not known to hold more.
func (f *Feed) Drained() bool { return !f.behind && len(f.Messages) == 0 }

// Stop ends the reading and waits for it.
func (f *Feed) Stop() {
	f.cancel()
	for message := range f.Messages {
		f.Took(message)
	}
}
