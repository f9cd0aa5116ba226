package instance

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	firstRetryDelay = 50 * time.Millisecond
	maxRetryDelay   = 2 * time.Second
	// haltRetryDelay is how often a halt that may be mended elsewhere, such as a missing grant, is looked at again.
	haltRetryDelay = 10 * time.Second
	// electionRetryDelay is how soon a configuration is tried again when NATS did not answer.
	electionRetryDelay = time.Second
	// A failure this long after the last one starts the delays afresh.
	retryMemory = 30 * time.Second
)

type retry struct {
	delays *backoff.ExponentialBackOff
	last   time.Time
}

func newRetry() *retry {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = firstRetryDelay, maxRetryDelay
	return &retry{delays: delays}
}

func (r *retry) next() time.Duration {
	if time.Since(r.last) > retryMemory {
		r.delays.Reset()
	}
	r.last = time.Now()
	return r.delays.NextBackOff()
}

// reloadDelay is the wait after a refused configuration. Each try may compile plugins, so only NATS's absence shortens it.
func reloadDelay(err error) time.Duration {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	if refused && refusal.Code == http.StatusServiceUnavailable || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) {
		return electionRetryDelay
	}
	return haltRetryDelay
}
