// Package alarm tells operators of trouble: in the log, on a NATS subject and by a webhook.
package alarm

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
)

// Kind is what an alarm is about.
type Kind string

// These are events.
const (
	Failover        Kind = "failover"
	Skipped         Kind = "skipped"
	Trimmed         Kind = "trimmed"
	ConsumerExpired Kind = "consumer_expired"
)

// These are conditions, which are cleared when they end.
const (
	Halted     Kind = "halted"
	Stalled    Kind = "stalled"
	StreamFull Kind = "stream_full"
	Lag        Kind = "lag"
	Retention  Kind = "retention"
)

const (
	formatVersion  = 1
	maxWaiting     = 256
	webhookTimeout = 5 * time.Second
	webhookTries   = 5
)

// Alarm is the document that is sent.
type Alarm struct {
	Format   int       `json:"format"`
	Kind     Kind      `json:"kind"`
	Cleared  bool      `json:"cleared"`
	Gateway  string    `json:"gateway"`
	Instance string    `json:"instance"`
	Source   string    `json:"source,omitempty"`
	Text     string    `json:"text"`
	Time     time.Time `json:"time"`
}

// Bell sends a gateway's alarms. A nil one sends nothing.
type Bell struct {
	gateway string
	nc      *nats.Conn
	webhook string
	log     *slog.Logger
	waiting chan []byte
}

// NewBell returns a bell whose webhook, if there is one, is called while Run runs.
func NewBell(gateway string, nc *nats.Conn, webhook string, log *slog.Logger) *Bell {
	return &Bell{gateway: gateway, nc: nc, webhook: webhook, log: log, waiting: make(chan []byte, maxWaiting)}
}

// Ring sends an alarm without waiting for its delivery.
func (b *Bell) Ring(a Alarm) {
	if b == nil {
		return
	}
	a.Format, a.Gateway, a.Time = formatVersion, b.gateway, time.Now().UTC()
	log := b.log.With("instance", a.Instance, "kind", string(a.Kind))
	if a.Source != "" && a.Source != a.Instance {
		log = log.With("source", a.Source)
	}
	if a.Cleared {
		log.Info("alarm cleared")
	} else if a.Kind != Halted && a.Kind != StreamFull { // those are logged as they happen
		log.Warn("alarm", "text", a.Text)
	}
	data, err := json.Marshal(a)
	if err == nil {
		err = b.nc.Publish("_sluice."+a.Instance+".alarm."+string(a.Kind), data)
	}
	if err != nil {
		log.Warn("cannot publish the alarm", "reason", err)
	}
	if b.webhook == "" {
		return
	}
	select {
	case b.waiting <- data:
	default:
		log.Warn("the webhook is too far behind, and misses this alarm")
	}
}

// Run calls the webhook for each alarm, in order, until ctx ends.
func (b *Bell) Run(ctx context.Context) {
	for {
		select {
		case data := <-b.waiting:
			_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, b.post(ctx, data) }, backoff.WithMaxTries(webhookTries))
			if err != nil && ctx.Err() == nil {
				b.log.Warn("the webhook missed an alarm: check alarms.webhook", "reason", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (b *Bell) post(ctx context.Context, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, webhookTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.webhook, bytes.NewReader(data))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered %s", response.Status)
	}
	return nil
}

// withoutURL keeps the webhook's address, which often holds a token, out of the log.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
