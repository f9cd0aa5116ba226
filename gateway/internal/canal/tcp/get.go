package tcp

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

const (
	// itemSize is the batch mode that counts entries. The other counts bytes.
	itemSize       = "itemsize"
	defaultMemUnit = 1024
	// catchUp is how long past its timeout a get waits for messages that the stream is known to hold.
	catchUp = time.Second
)

// get answers with the next batch, once it is full or the timeout has passed.
func (c *client) get(ctx context.Context, fetchSize int, timeout time.Duration) (reply, error) {
	if err := c.requireSubscription(); err != nil {
		return nil, err
	}
	if fetchSize <= 0 {
		return nil, refuse("fetch_size is %d, and must be at least 1", fetchSize)
	}
	want := batchSize{entries: fetchSize}
	if !strings.EqualFold(c.settings.Canal.BatchMode, itemSize) {
		want = batchSize{bytes: fetchSize * int(min(cmp.Or(c.settings.Canal.MemUnit, defaultMemUnit), maxWindow))}
	}
	if err := c.fill(ctx, want, timeout); err != nil {
		if errors.Is(err, reader.ErrRolledBack) { // the connection ends, and its batches must not wait for the next
			c.forgetBatches()
		}
		return nil, err
	}
	entries, cut := c.window.cut(c.lastBatch+1, want, c.settings.Canal.DDLIsolation)
	c.metrics.got(c.key.destination, cut)
	if len(entries) == 0 {
		return reply{wire.AppendNoMessages(nil)}, nil
	}
	c.lastBatch++
	return append(reply{wire.AppendMessagesHead(nil, cut.id, cut.bytes)}, entries...), nil
}

// fill moves messages from the feed into the window until it has a full batch, or memory is short.
func (c *client) fill(ctx context.Context, want batchSize, timeout time.Duration) error {
	expired, extraTime := time.After(timeout), (<-chan time.Time)(nil)
	for lowMemory, wanted := false, c.budget.Wanted(); ; {
		if err := c.decide(lowMemory); err != nil {
			return err
		}
		if c.window.meets(want) || c.window.full() || lowMemory && c.window.ready.entries > 0 {
			return nil
		}
		if err := c.startFeed(ctx); err != nil || expired == nil && c.feed.Drained() {
			return err
		}
		lowMemory = false
		select {
		case message, ok := <-c.feed.Messages:
			if !ok {
				return c.feed.Err
			}
			taken, err := c.take(ctx, message)
			if lowMemory = !taken; err != nil {
				return err
			}
		case c.feed.Demand <- struct{}{}:
		case <-wanted:
			c.owner.freeMemory(c)
			lowMemory, wanted = true, c.budget.Wanted()
		case <-expired:
			expired, extraTime = nil, time.After(catchUp)
		case <-extraTime:
			if !c.feed.Starved() { // or else it would give up its turn each time
				return nil
			}
			extraTime = time.After(catchUp)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *client) startFeed(ctx context.Context) (err error) {
	if c.feed == nil {
		c.feed, err = c.source.ReadWithin(ctx, c.window.next, c.budget)
	}
	return err
}

func (c *client) decide(force bool) error {
	if err := c.window.decide(force); err != nil {
		return refuse("%s", err)
	}
	if c.window.passSkipped() {
		c.bookmark.Move(c.window.acked.Position)
	}
	c.releaseFreed()
	return nil
}

// take adds a message to the window. It leaves one whose payload finds no room until the window is empty,
// since clients that waited for memory while they held some could wait for each other.
func (c *client) take(ctx context.Context, message reader.Message) (taken bool, err error) {
	if c.feed.Took(message); !message.Oversized() {
		c.window.add(message)
		return true, nil
	}
	c.budget.Release(message.Weight)
	if message.Weight = c.budget.TryAcquire(message.Size); message.Weight == 0 {
		if c.stopFeed(); len(c.window.entries) > 0 {
			return false, nil
		}
		for _, held := range c.owner.clients {
			held.dropUnsent()
		}
		if message.Weight, err = c.budget.Acquire(ctx, message.Size); err != nil {
			return false, err
		}
	}
	if err := c.source.Fetch(ctx, &message); err != nil {
		c.budget.Release(message.Weight)
		return false, err
	}
	c.window.add(message)
	return true, nil
}
