package instance

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	firstRetryDelay = 50 * time.Millisecond
	maxRetryDelay   = 2 * time.Second
	// haltRetryDelay is how often a halt that may be mended elsewhere, such as a missing grant, is looked at again.
	haltRetryDelay = 10 * time.Second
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
