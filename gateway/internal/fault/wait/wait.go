// Package wait has the pauses between attempts, and the wake-ups that end them.
// Each wait also ends with its context, and reports whether that is still live.
package wait

import (
	"context"
	"time"
)

// For waits for a duration.
func For(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return ctx.Err() == nil
	}
	return AtMost(ctx, d, nil)
}

// AtMost waits for a duration, or until it is woken.
func AtMost(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// On waits to receive from a channel.
func On[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Wake ends the current or the next wait on a channel with a buffer of one. It never blocks.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
