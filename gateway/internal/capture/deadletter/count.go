package deadletter

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// Counter counts an instance's waiting letters. The zero value is ready. It is not safe for concurrent use.
type Counter struct {
	// seen is the state of the stream at which archived and settled were counted.
	seen counted
	// archived counts the waiting letters that the stream no longer holds, and settled those that it holds and that wait no more.
	archived, settled uint64
}

type counted struct {
	first, receipts uint64
	deleted         int
}

// Count reads the receipts and the archive again only when they may have changed.
func (c *Counter) Count(ctx context.Context, js jetstream.JetStream, instance string) (uint64, error) {
	b, err := newBox(ctx, js, instance)
	if err != nil {
		return 0, err
	}
	info, err := b.stream.Info(ctx, jetstream.WithSubjectFilter(stream.LogSubject(instance, "*")))
	if err != nil {
		return 0, err
	}
	state := info.State
	if now := (counted{state.FirstSeq, state.Subjects[receiptSubject(instance)], state.NumDeleted}); now != c.seen {
		fresh := Counter{seen: now}
		if err := fresh.count(ctx, b); err != nil {
			return 0, err
		}
		*c = fresh
	}
	return c.archived + max(state.Subjects[Subject(instance)], c.settled) - c.settled, nil
}

func (c *Counter) count(ctx context.Context, b *Box) error {
	if err := b.load(ctx, 0); err != nil {
		return err
	}
	for _, id := range b.archive.ids {
		if id < c.seen.first && !b.settled[id] {
			c.archived++
		}
	}
	for id := range b.settled {
		if id < c.seen.first {
			continue
		}
		if c.seen.deleted > 0 { // a purge may have taken it
			if _, err := b.stream.GetMsg(ctx, id); errors.Is(err, jetstream.ErrMsgNotFound) {
				continue
			} else if err != nil {
				return err
			}
		}
		c.settled++
	}
	return nil
}
