package instance

import (
	"context"
	"time"
)

// awaitBeat waits for the clock's next multiple of period, or for sooner, and reports false if ctx ends first.
// Every instance then does its rounds at the same moment, and an idle process wakes once for all.
func awaitBeat(ctx context.Context, period time.Duration, sooner <-chan struct{}) bool {
	select {
	case <-time.After(period - time.Duration(time.Now().UnixNano())%period):
	case <-sooner:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
