package plugin

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
)

const (
	// startTime is the least time that a copy has for starting, whatever its limit for rows.
	startTime = 5 * time.Second
	// maxMemory keeps every size within 32 bits.
	maxMemory = 2 << 30

	watchdogTick = 20 * time.Millisecond
)

// linearMemory backs a guest's memory. wazero's own limit is one for the whole runtime.
type linearMemory struct {
	bytes   []byte
	limit   uint64
	refused bool
}

func (m *linearMemory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *linearMemory) Reallocate(size uint64) []byte {
	if size > m.limit {
		m.refused = true
		return nil
	}
	m.bytes = slices.Grow(m.bytes, int(size)-len(m.bytes))[:size]
	return m.bytes
}

func (m *linearMemory) Free() { m.bytes = nil }

func (m *linearMemory) exceeded() string {
	return "it needs more than its memory limit of " + humanize.IBytes(m.limit) + " (limits.memory)"
}

// watchdog interrupts a call that runs too long, or whose context ends. It counts its own ticks
// instead of reading the clock, so that a paused or starved process does not blame the plugin.
type watchdog struct {
	fuel, stop api.MutableGlobal
	timer      *time.Timer

	mu               sync.Mutex
	ctx              context.Context // nil between calls
	limit, used      time.Duration
	waiting, stopped bool
}

func (w *watchdog) begin(ctx context.Context, limit time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ctx, w.limit, w.used, w.waiting = ctx, limit, 0, false
	if w.timer == nil {
		w.timer = time.AfterFunc(w.interval(), w.tick)
	} else {
		w.timer.Reset(w.interval())
	}
}

// resume lets a guest that was stopped run again.
func (w *watchdog) resume() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = false
	w.stop.Set(0)
}

func (w *watchdog) interval() time.Duration { return min(watchdogTick, w.limit/4) }

// end tells whether the guest was told to stop.
func (w *watchdog) end() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	w.ctx = nil
	return w.stopped
}

func (w *watchdog) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx == nil {
		return
	}
	if !w.waiting {
		w.used += w.interval()
	}
	if w.used >= w.limit || w.ctx.Err() != nil {
		// Setting the fuel to zero makes the plugin check the stop flag at once, even if it spends
		// its time in imports. The plugin may overwrite the fuel, so this is done on every tick.
		w.stopped = true
		w.stop.Set(1)
		w.fuel.Set(0)
	}
	w.timer.Reset(w.interval())
}

// setWaiting stops or restarts the count, around time that is not the plugin's.
func (w *watchdog) setWaiting(waiting bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.waiting = waiting
}

// charge counts d as used, if that much is left.
func (w *watchdog) charge(d time.Duration) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if d < 0 || d > w.limit-w.used {
		return false
	}
	w.used += d
	return true
}
