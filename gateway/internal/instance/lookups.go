package instance

import (
	"context"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
)

// slowLookupWindow is the least time over which lookups are measured.
const slowLookupWindow = time.Second

// lookupTimes finds the lookup that changes wait for. All outputs share one cursor, so they all wait. The zero value is ready.
type lookupTimes struct {
	mu     sync.Mutex
	byName map[string]*lookupTime
	// slowest was found when the last window ended.
	slowest string
	since   time.Time
}

type lookupTime struct {
	running int
	// busy runs while any call does, and before is its total when the window began.
	busy   pipeline.Stopwatch
	before time.Duration
}

// timed returns a plugin.Env's Lookup.
func (l *lookupTimes) timed(declared lookup.Declared) func(context.Context, string, [][]plugin.Value) (plugin.LookupResult, error) {
	return func(ctx context.Context, name string, keys [][]plugin.Value) (plugin.LookupResult, error) {
		if _, known := declared[name]; known {
			l.add(name, 1)
			defer l.add(name, -1)
		}
		return declared.Run(ctx, name, keys)
	}
}

func (l *lookupTimes) add(name string, calls int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byName == nil {
		l.byName = map[string]*lookupTime{}
	}
	t := l.byName[name]
	if t == nil {
		t = &lookupTime{}
		l.byName[name] = t
	}
	if t.running += calls; t.running > 0 {
		t.busy.Start()
	} else {
		t.busy.Stop()
	}
}

// slow names the lookup that has lately been running for over half of the time, or returns "".
func (l *lookupTimes) slow() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if window := time.Since(l.since); window >= slowLookupWindow {
		longest := window / 2
		l.slowest, l.since = "", time.Now()
		for name, t := range l.byName {
			total := t.busy.Total()
			if total-t.before > longest {
				l.slowest, longest = name, total-t.before
			}
			t.before = total
		}
	}
	return l.slowest
}
