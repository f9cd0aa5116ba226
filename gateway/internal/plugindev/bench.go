package plugindev

import (
	"context"
	"errors"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// A case's rows are repeated until a batch reaches one of these sizes.
const (
	benchRows  = 500
	benchBytes = 1 << 20
)

// Bench runs each case's rows through one copy of the plugin for about the given time, and prints their cost.
func (s *Suite) Bench(ctx context.Context, duration time.Duration) error {
	table := tabwriter.NewWriter(s.out, 0, 0, 2, ' ', 0)
	for _, path := range s.cases {
		cost, err := s.measure(ctx, path, duration)
		if err != nil {
			return errors.Join(fmt.Errorf("%s: %w", path, err), table.Flush())
		}
		fmt.Fprintf(table, "%s\t%s\n", path, cost)
	}
	return table.Flush()
}

// load is a batch that the plugin wants.
type load struct {
	step
	binding *plugin.Binding
}

func (s *Suite) measure(ctx context.Context, path string, duration time.Duration) (string, error) {
	steps, err := s.load(ctx, path, plugin.Env{})
	if err != nil {
		return "", err
	}
	loads, err := s.loadsOf(ctx, steps)
	if err != nil || len(loads) == 0 {
		return "no cost: the plugin asks for none of these rows", err
	}
	var result plugin.Result
	if _, err := pass(ctx, loads, &result); err != nil { // the first pass binds the tables and grows the memory
		return "", err
	}
	rows, start := 0, time.Now()
	for rows == 0 || time.Since(start) < duration {
		n, err := pass(ctx, loads, &result)
		if err != nil {
			return "", err
		}
		rows += n
	}
	each := time.Since(start).Seconds() / float64(rows)
	return fmt.Sprintf("%.2f µs per row\t%s rows/s", each*1e6, humanize.Comma(int64(1/each))), nil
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
