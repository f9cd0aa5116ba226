package plugindev

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// A case's rows are repeated until a batch reaches one of these sizes.
const (
	benchRows  = 500
	benchBytes = 1 << 20
)

// Cost is what one case's rows cost. The figures are 0 if the plugin asks for none of them.
type Cost struct {
	Case          string  `json:"case"`
	SecondsPerRow float64 `json:"seconds_per_row"`
	RowsPerSecond uint64  `json:"rows_per_second"`
}

// Bench runs each case's rows through one copy of the plugin for about the given time. It returns the costs up to any failure.
func (s *Suite) Bench(ctx context.Context, duration time.Duration) ([]Cost, error) {
	costs := []Cost{}
	for _, path := range s.cases {
		each, err := s.measure(ctx, path, duration)
		if err != nil {
			return costs, fmt.Errorf("%s: %w", path, err)
		}
		cost := Cost{Case: path, SecondsPerRow: each}
		if each > 0 {
			cost.RowsPerSecond = uint64(1 / each)
		}
		costs = append(costs, cost)
	}
	return costs, nil
}

// load is a batch that the plugin wants.
type load struct {
	step
	binding *plugin.Binding
}

func (s *Suite) measure(ctx context.Context, path string, duration time.Duration) (secondsPerRow float64, err error) {
	steps, err := s.load(ctx, path, plugin.Env{})
	if err != nil {
		return 0, err
	}
	loads, err := s.loadsOf(ctx, steps)
	if err != nil || len(loads) == 0 {
		return 0, err
	}
	var result plugin.Result
	if _, err := pass(ctx, loads, &result); err != nil { // the first pass binds the tables and grows the memory
		return 0, err
	}
	rows, start := 0, time.Now()
	for rows == 0 || time.Since(start) < duration {
		n, err := pass(ctx, loads, &result)
		if err != nil {
			return 0, err
		}
		rows += n
	}
	return time.Since(start).Seconds() / float64(rows), nil
}

func (s *Suite) loadsOf(ctx context.Context, steps []step) (loads []load, err error) {
	t := transcript{chain: s.chain, bindings: map[*change.Table]*plugin.Binding{}}
	for _, step := range steps {
		if step.batch == nil {
			continue
		}
		err := t.rows(ctx, step) // finds a crash before it is repeated
		if _, halted := errors.AsType[*plugin.Error](err); halted {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", step.line, err)
		}
		if binding := t.bindings[step.batch.Table]; !binding.Idle() {
			fill(step.batch)
			loads = append(loads, load{step, binding})
		}
	}
	return loads, nil
}

func fill(batch *change.Routed) {
	data, count := batch.Data, len(batch.Index)
	for len(batch.Index) < benchRows && len(batch.Data) < benchBytes {
		batch.Data = append(batch.Data, data...)
		for range count {
			batch.Index = append(batch.Index, uint64(len(batch.Index)))
		}
	}
}

func pass(ctx context.Context, loads []load, result *plugin.Result) (rows int, err error) {
	for _, l := range loads {
		result.Reset()
		if err := l.binding.Process(ctx, l.txn, l.batch, result); err != nil {
			return 0, err
		}
		rows += len(l.batch.Index)
	}
	return rows, ctx.Err()
}
