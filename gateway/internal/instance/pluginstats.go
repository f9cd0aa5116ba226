package instance

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

func (i *Instance) pluginEnv(d *plan.Definition) plugin.Env {
	return plugin.Env{
		Log: i.log, Lookup: i.lookupTimes.timed(d.Lookups),
		Count: i.counters.add, OnRowError: i.pluginErrors.add,
	}
}

// maxCounters bounds the names that all the versions of one plugin may use between them.
const maxCounters = 256

// counters holds what plugins count for themselves. The zero value is ready.
type counters struct {
	mu       sync.Mutex
	byPlugin map[string]map[string]uint64
}

func (c *counters) add(plugin, counter string, n uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPlugin == nil {
		c.byPlugin = map[string]map[string]uint64{}
	}
	own := c.byPlugin[plugin]
	if own == nil {
		own = map[string]uint64{}
		c.byPlugin[plugin] = own
	}
	if total, known := own[counter]; known || len(own) < maxCounters {
		own[counter] = total + n
	}
}

func (c *counters) of(plugin string) map[string]uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byPlugin[plugin])
}

const keptPluginErrors = 20

// PluginError may quote a row as it was before any plugin, so it is kept only in memory and shown only to the full token.
type PluginError struct {
	Time   time.Time `json:"time"`
	Plugin string    `json:"plugin"`
	Table  string    `json:"table"`
	Reason string    `json:"reason"`
}

// pluginErrors holds the latest. The zero value is ready.
type pluginErrors struct {
	mu     sync.Mutex
	latest []PluginError
}

func (p *pluginErrors) add(e *plugin.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = append(p.latest[max(0, len(p.latest)+1-keptPluginErrors):], PluginError{time.Now().UTC(), e.Plugin, e.Table, e.Reason})
}

func (p *pluginErrors) list(context.Context, struct{}) ([]PluginError, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.latest), nil
}
