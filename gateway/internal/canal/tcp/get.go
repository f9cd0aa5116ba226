package tcp

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/follow"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
)

// The batch modes.
const (
	MemSize  = "memsize"
	ItemSize = "itemsize"
)

const (
	defaultMemUnit = 1024
	// catchUp is how long past its timeout a get waits for messages that the stream is known to hold.
	catchUp = time.Second
)

// get answers with the next batch, once it is full or patience has run out.
func (c *client) get(ctx context.Context, fetchSize int, patience time.Duration) (reply, error) {
	if err := c.requireSubscription(); err != nil {
		return nil, err
	}
	if fetchSize <= 0 {
		return nil, refuse("fetch_size is %d, and must be at least 1", fetchSize)
	}
	want := budget{entries: fetchSize}
	if !strings.EqualFold(c.settings.Canal.BatchMode, ItemSize) {
		want = budget{bytes: fetchSize * int(min(cmp.Or(c.settings.Canal.MemUnit, defaultMemUnit), maxWindow))}
	}
	if err := c.fill(ctx, want, patience); err != nil {
		return nil, err
	}
	entries, cut := c.window.cut(c.lastBatch+1, want, c.settings.Canal.DDLIsolation)
	c.metrics.got(cut)
	if len(entries) == 0 {
		return reply{wire.AppendNoMessages(nil)}, nil
	}
	c.lastBatch++
	return append(reply{wire.AppendMessagesHead(nil, cut.id, cut.bytes)}, entries...), nil
}

// fill moves messages from the feed into the window until it can meet the budget.
func (c *client) fill(ctx context.Context, want budget, patience time.Duration) (err error) {
	if c.feed == nil {
		if c.feed, err = follow.Start(ctx, c.js, c.output(), c.window.next); err != nil {
			return err
		}
	}
	timeout, lastCall := time.After(patience), (<-chan time.Time)(nil)
	for {
		if err := c.window.judge(); err != nil {
			return refuse("%s", err)
		}
		if c.window.dropSkipped() {
			c.bookmark.Move(c.window.acked)
		}
		if c.window.meets(want) || c.window.full() || timeout == nil && c.feed.Drained() {
			return nil
		}
		select {
		case message, ok := <-c.feed.Messages:
			if !ok {
				if errors.Is(c.feed.Err, follow.ErrRolledBack) { // the connection ends, and its batches must not wait for the next
					c.window = newWindow(c.window.acked, c.settings.Canal.ThinTransactions)
				}
				return c.feed.Err
			}
			c.feed.Took(message)
			c.window.add(message)
		case <-timeout:
			timeout, lastCall = nil, time.After(catchUp)
		case <-lastCall:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
