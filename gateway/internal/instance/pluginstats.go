package instance

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
)

const (
	// maxCounters bounds the names that all the versions of one plugin may use between them.
	maxCounters      = 256
	keptPluginErrors = 20
	// slowLookupWindow is the least time over which lookups are measured.
	slowLookupWindow = time.Second
)

// PluginError may quote a row as it was before any plugin, so it is kept only in memory and shown only to the full token.
type PluginError struct {
	Time   time.Time `json:"time"`
	Plugin string    `json:"plugin"`
	Table  string    `json:"table"`
	Reason string    `json:"reason"`
}

// pluginStats is what an instance's plugins have counted, failed on and waited for, through every reload.
type pluginStats struct {
	mu       sync.Mutex
	counters map[string]map[string]uint64
	errors   []PluginError
	lookups  map[string]*lookupTime
	// slowest is the lookup that was found when the last window ended.
	slowest string
	since   time.Time
}

type lookupTime struct {
	running int
	// busy runs while any call does, and before is its total when the window began.
	busy   pipeline.Stopwatch
	before time.Duration
}

func (i *Instance) pluginEnv(d *plan.Definition) plugin.Env {
	p, declared := &i.plugins, lookup.Declared(d.Lookups)
	timed := func(ctx context.Context, name string, keys [][]plugin.Value) (plugin.LookupResult, error) {
		if _, known := declared[name]; known {
			p.addCalls(name, 1)
			defer p.addCalls(name, -1)
		}
		return declared.Run(ctx, name, keys)
	}
	return plugin.Env{Log: i.log, Lookup: timed, Count: p.count, OnRowError: p.addError}
}

func (p *pluginStats) count(plugin, counter string, n uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.counters[plugin] == nil {
		p.counters[plugin] = map[string]uint64{}
	}
	own := p.counters[plugin]
	if total, known := own[counter]; known || len(own) < maxCounters {
		own[counter] = total + n
	}
}

func (p *pluginStats) countersOf(plugin string) map[string]uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.counters[plugin])
}

func (p *pluginStats) addError(e *plugin.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.errors = append(p.errors[max(0, len(p.errors)+1-keptPluginErrors):], PluginError{time.Now().UTC(), e.Plugin, e.Table, e.Reason})
}

func (p *pluginStats) latestErrors(context.Context, struct{}) ([]PluginError, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.errors), nil
}

func (p *pluginStats) addCalls(lookup string, calls int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lookups[lookup] == nil {
		p.lookups[lookup] = &lookupTime{}
	}
	t := p.lookups[lookup]
	if t.running += calls; t.running > 0 {
		t.busy.Start()
	} else {
		t.busy.Stop()
	}
}

// slowLookup names the lookup that has lately been running for over half of the time, or returns "".
// All outputs share one cursor, so they all wait for it.
func (p *pluginStats) slowLookup() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if window := time.Since(p.since); window >= slowLookupWindow {
		longest := window / 2
		p.slowest, p.since = "", time.Now()
		for name, t := range p.lookups {
			total := t.busy.Total()
			if total-t.before > longest {
				p.slowest, longest = name, total-t.before
			}
			t.before = total
		}
	}
	return p.slowest
}
