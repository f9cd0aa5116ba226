package runner

import (
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

const (
	firstRetryDelay = 50 * time.Millisecond
	maxRetryDelay   = 2 * time.Second
	// HaltRetryDelay is how often a halt that may be fixed elsewhere, such as a missing grant, is looked at again.
	HaltRetryDelay = 10 * time.Second
	// A failure this long after the last one starts the delays afresh.
	retryMemory = 30 * time.Second
)

// Backoff spaces out the attempts that follow failures.
type Backoff struct {
	delays *backoff.ExponentialBackOff
	last   time.Time
}

// NewBackoff returns one that has seen no failure.
func NewBackoff() *Backoff {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = firstRetryDelay, maxRetryDelay
	return &Backoff{delays: delays}
}

// After returns how long to wait after a failure.
func (b *Backoff) After(err error) time.Duration {
	if fault.IsHalt(err) {
		return HaltRetryDelay
	}
	if time.Since(b.last) > retryMemory {
		b.delays.Reset()
	}
	b.last = time.Now()
	return b.delays.NextBackOff()
}
