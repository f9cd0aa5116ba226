package plugin

import (
	"context"
	"log/slog"
	"time"

	"github.com/sluice-cdc/sluice/conf"
)

// Spec is one plugin to load.
type Spec struct {
	conf.Plugin
	// Wasm is the module, which for a script holds its sources. It is nil for a stock plugin.
	Wasm []byte
}

// Env is all that plugins can reach. Each field may be nil, and is used from several goroutines.
type Env struct {
	Log *slog.Logger
	// Lookup runs a declared query once for each list of parameters in keys.
	// With no keys it returns only the query's columns. See also ErrBadLookup.
	Lookup func(ctx context.Context, name string, keys [][]Value) (LookupResult, error)
	// Lookups names the declared queries.
	Lookups []string
	Count   func(plugin, counter string, n uint64)
	// OnRowError, if set, is given each failure on a row. The plugin's own words are then left out of the error's text.
	OnRowError func(*Error)
}

// Chain is a list of configured plugins. It is safe for concurrent use.
type Chain struct {
	stages []*stage
}

// Load compiles and configures plugins. When one of them is at fault the error is an *Error.
func (h *Host) Load(ctx context.Context, specs []Spec, env Env) (*Chain, error) {
	c := new(Chain)
	for _, spec := range specs {
		s := h.newStage(spec, env)
		if err := s.load(ctx, spec); err != nil {
			c.Close()
			return nil, s.wrapError("", err)
		}
		c.stages = append(c.stages, s)
	}
	return c, nil
}

// Close frees the chain's copies, and the modules that no other chain uses. Later calls into it fail.
func (c *Chain) Close() {
	for _, s := range c.stages {
		s.close()
	}
}

// Stats counts one plugin's work since its chain was loaded.
type Stats struct {
	Plugin string
	// RowsIn counts the changes that it was given, and RowsOut the changes, copies and messages it made of them.
	RowsIn, RowsOut uint64
	// Errors counts the changes that failed.
	Errors uint64
	Time   time.Duration
}

// Stats returns an entry for each plugin, in order.
func (c *Chain) Stats() []Stats {
	stats := make([]Stats, len(c.stages))
	for i, s := range c.stages {
		stats[i] = Stats{s.name, s.rowsIn.Load(), s.rowsOut.Load(), s.failures.Load(), time.Duration(s.nanoseconds.Load())}
	}
	return stats
}
