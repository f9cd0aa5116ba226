package reader

import (
	"context"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

// askInterval is how long a reader waits for memory before the others are asked for theirs, and then again.
const askInterval = 200 * time.Millisecond

// Budget bounds the bytes of messages that some readers hold between them. Those that wait are served in turn.
// Every message can be read from the stream again, so a reader must let go of what it holds when Wanted says so.
type Budget struct {
	room *semaphore.Weighted
	// most is what one message counts for at most. Two such never fit, and one leaves room for small ones.
	most   int64
	asking rate.Sometimes
	wanted atomic.Pointer[chan struct{}]
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget {
	b := &Budget{room: semaphore.NewWeighted(bytes), most: bytes * 5 / 8, asking: rate.Sometimes{Interval: askInterval}}
	b.wanted.Store(new(make(chan struct{})))
	return b
}

// Wanted returns a channel that is closed the next time that a reader is kept waiting.
func (b *Budget) Wanted() <-chan struct{} { return *b.wanted.Load() }

// TryAcquire returns the weight to release later, or 0 if there is no room now.
func (b *Budget) TryAcquire(bytes int) (weight int64) {
	if weight = b.weigh(bytes); b.room.TryAcquire(weight) {
		return weight
	}
	return 0
}

// Acquire waits for room, and returns the weight to release later.
func (b *Budget) Acquire(ctx context.Context, bytes int) (weight int64, err error) {
	var asker sync.WaitGroup
	defer asker.Wait()
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	asker.Go(func() {
		for ticks := time.Tick(askInterval); wait.On(waiting, ticks); {
			b.asking.Do(func() { close(*b.wanted.Swap(new(make(chan struct{})))) })
		}
	})
	if err := b.room.Acquire(ctx, b.weigh(bytes)); err != nil {
		return 0, err
	}
	return b.weigh(bytes), nil
}

func (b *Budget) weigh(bytes int) int64 { return min(max(int64(bytes), 1), b.most) }

// Release gives room back, once nothing points into the messages that took it.
func (b *Budget) Release(weight int64) {
	if weight >= change.LargeRow {
		debug.FreeOSMemory()
	}
	b.room.Release(weight)
}
