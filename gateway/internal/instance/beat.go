package instance

import (
	"context"
	"time"
)

// awaitBeat waits for the clock's next multiple of period, and reports false if ctx ends first.
// Every instance then does its rounds at the same moment, and an idle process wakes once for all.
func awaitBeat(ctx context.Context, period time.Duration) bool {
	select {
	case <-time.After(time.Until(time.Now().Truncate(period).Add(period))):
		return true
	case <-ctx.Done():
		return false
	}
}
