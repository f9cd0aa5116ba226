package tcp

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/rules"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

type clientKey struct {
	destination string
	id          int16
}

// client is the state of one client id, which outlives its connections. Only its owner touches it.
type client struct {
	key     clientKey
	owner   *session // guarded by the server's mutex
	metrics *metrics

	window    *window
	lastBatch int64

	source   reader.Source
	budget   *reader.Budget
	settings conf.Output
	bookmark *reader.Bookmark
	feed     *reader.Feed
	// stopSaving stores the position for the last time.
	stopSaving func()
}

func consumerName(id int16) string { return "canal_" + strconv.Itoa(int(id)) }

// Reserve subscribes the output's declared clients, so that the stream waits for them from the start.
func Reserve(ctx context.Context, js jetstream.JetStream, instance string, output conf.Output) error {
	for text, filter := range output.Canal.Clients {
		id, err := strconv.ParseInt(text, 10, 16)
		if err != nil {
			return fmt.Errorf("canal.clients: %w", err)
		}
		bookmark, err := reader.Output(js, instance, output.Prefix).OpenBookmark(ctx, consumerName(int16(id)))
		if err != nil {
			return err
		}
		if position, _, held := bookmark.State(); !held && position == reader.Oldest() {
			if err := bookmark.Hold(ctx, filter); err != nil {
				return err
			}
		}
	}
	return nil
}

// attach loads the stored position. Outstanding batches stay, unless the client has moved on elsewhere.
func (c *client) attach(ctx context.Context, owner *session, settings conf.Output) error {
	if settings.Prefix != c.settings.Prefix {
		c.window = nil
	}
	c.source = reader.Output(owner.server.js, c.key.destination, settings.Prefix)
	c.budget, c.settings = owner.server.budget, settings
	bookmark, err := c.source.OpenBookmark(ctx, consumerName(c.key.id))
	if err != nil {
		return err
	}
	position, filter, held := bookmark.State()
	if c.window == nil || !held || c.window.acked.Position != position {
		c.window = newWindow(position, settings.Canal.ThinTransactions)
	}
	if err := c.window.setFilter(filter); err != nil {
		return err
	}
	saving, stop := context.WithCancel(context.WithoutCancel(ctx))
	var saver sync.WaitGroup
	saver.Go(func() {
		if err := bookmark.AutoSave(saving); err != nil {
			owner.server.log.Warn("closing a Canal connection", "destination", c.key.destination, "client", c.key.id, "reason", err)
			owner.end()
		}
	})
	c.bookmark, c.stopSaving = bookmark, func() { stop(); saver.Wait() }
	c.metrics.subscribed(c.key, held)
	return nil
}

func (c *client) detach() {
	c.dropUnsent()
	c.stopSaving()
	if len(c.window.batches) == 0 {
		c.window = nil
	}
}

func (c *client) stopFeed() {
	if c.feed != nil {
		c.feed.Stop()
		c.feed = nil
	}
}

func (c *client) subscribed() bool {
	_, _, held := c.bookmark.State()
	return held
}

func (c *client) requireSubscription() error {
	if !c.subscribed() {
		return refuse("ClientIdentity[destination=%s,clientId=%d] should subscribe first", c.key.destination, c.key.id)
	}
	return nil
}

// subscribe registers the client. An empty filter leaves its filter as it is.
func (c *client) subscribe(ctx context.Context, filter string) error {
	if filter == "" {
		_, filter, _ = c.bookmark.State()
	}
	if _, err := rules.ParseFilter(filter); err != nil {
		return refuse("%s", err)
	}
	if err := c.bookmark.Hold(ctx, filter); err != nil {
		return err
	}
	c.metrics.subscribed(c.key, true)
	return c.window.setFilter(filter)
}

func (c *client) unsubscribe(ctx context.Context) error {
	c.dropUnsent()
	c.window = newWindow(c.window.acked.Position, c.settings.Canal.ThinTransactions)
	c.metrics.subscribed(c.key, false)
	return c.bookmark.Release(ctx)
}

func (c *client) ack(id int64) error {
	switch id {
	case 0:
		return refusal{codeNoBatchID, "batchId should assign value"}
	case -1:
		return nil
	}
	if err := c.requireOldest("ack", id); err != nil {
		return err
	}
	c.metrics.acked(c.key.destination, c.window.ack())
	c.bookmark.Move(c.window.acked.Position)
	return nil
}

// rollback forgets every outstanding batch, even when it names one: the later ones could only be acked out of order.
func (c *client) rollback(id int64) error {
	if !c.subscribed() {
		return nil
	}
	if id != 0 {
		if err := c.requireOldest("rollback", id); err != nil {
			return err
		}
	}
	if len(c.window.batches) > 0 {
		c.forgetBatches()
	}
	return nil
}

func (c *client) forgetBatches() {
	c.window.rollback()
	c.dropUnsent()
}

func (c *client) requireOldest(verb string, id int64) error {
	if err := c.requireSubscription(); err != nil {
		return err
	}
	batches := c.window.batches
	if len(batches) == 0 || id < batches[0].id || id > c.lastBatch {
		return refuse("%s error, clientId:%d batchId:%d is not exist , please check", verb, c.key.id, id)
	}
	if id != batches[0].id {
		return refuse("batchId:%d is not the firstly:%d", id, batches[0].id)
	}
	return nil
}
