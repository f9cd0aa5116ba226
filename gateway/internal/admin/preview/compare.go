package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
)

func (p *Preview) compareNext(ctx context.Context, tap string) error {
	samples, err := instance.TapCommand.CallWithin(ctx, callTimeout, p.NATS, p.Instance, tap)
	p.Missed += uint(samples.Missed)
	p.live.routes, p.candidate.routes = routes{}, routes{}
	for i := 0; err == nil && i < len(samples.List); i++ {
		err = p.compareSample(ctx, samples.Tables[samples.List[i].Table], samples.List[i])
	}
	return err
}

func (p *Preview) compareSample(ctx context.Context, table *schema.Table, sample pipeline.Sample) error {
	p.source = sample.Source
	txn := &change.Txn{Source: sample.Source, ID: sample.Txn, Time: sample.Time}
	width := len(decode.Shape(table).Columns)
	for i := 0; i < len(sample.Index) && !p.enough(); i++ {
		before, after, rest := codec.CutChange(sample.Data, sample.Op, width)
		one := change.Batch{Op: sample.Op, Index: sample.Index[i : i+1], Data: slices.Clip(sample.Data[:len(before)+len(after)])}
		sample.Data = rest
		was, err := p.live.outcome(ctx, table, txn, one)
		if err != nil {
			return err
		}
		would, err := p.candidate.outcome(ctx, table, txn, one)
		if err != nil {
			return err
		}
		if p.Compared++; slices.Equal(was, would) {
			continue
		}
		p.Differing++
		if err := p.OnDifference(Difference{sample.Op.String(), table.Name, sample.Txn, sample.Index[i], only(was, would), only(would, was)}); err != nil {
			return err
		}
	}
	return nil
}

// Difference is a change that the two chains treat differently, with the lines that only one of them gives.
type Difference struct {
	Op        string      `json:"op"`
	Table     schema.Name `json:"table"`
	Txn       string      `json:"txn"`
	Row       uint64      `json:"row"`
	Live      []string    `json:"live"`
	Candidate []string    `json:"candidate"`
}

// only lists the lines that others lacks, or has fewer of.
func only(lines, others []string) []string {
	alone := []string{}
	others = slices.Clone(others)
	for _, line := range lines {
		if i := slices.Index(others, line); i >= 0 {
			others = slices.Delete(others, i, i+1)
		} else {
			alone = append(alone, line)
		}
	}
	return alone
}

// side is one of the two chains.
type side struct {
	plan   *plan.Plan
	routes routes
}

type routes map[*schema.Table]*plan.Route

// outcome returns a line for each message that comes of a change, in sorted order, or one that says why there is none.
func (s *side) outcome(ctx context.Context, table *schema.Table, txn *change.Txn, one change.Batch) (lines []string, err error) {
	renderings, err := s.render(ctx, table, txn, one)
	if fault.IsHalt(err) || errors.As(err, new(*plugin.Error)) {
		return []string{"fails: " + plugin.Reason(err)}, nil
	}
	for _, r := range renderings {
		for _, m := range r.Messages {
			lines = append(lines, m.Subject+" "+essence(m))
		}
	}
	if slices.Sort(lines); len(lines) == 0 {
		lines = []string{"nothing"}
	}
	return lines, err
}

func (s *side) render(ctx context.Context, table *schema.Table, txn *change.Txn, one change.Batch) ([]pipeline.Rendering, error) {
	if s.routes[table] == nil {
		route, err := s.plan.Open(ctx, table, func(context.Context, string, *change.Table) (int, error) { return 0, nil })
		if err != nil {
			return nil, err
		}
		s.routes[table] = route
	}
	return pipeline.Render(ctx, s.plan, s.routes[table], txn, one)
}

// essence is the part of a message that a plugin can change.
func essence(m format.Message) string {
	var document struct {
		Op, Schema, Table string
		Key               json.RawMessage
		Rows              []json.RawMessage
	}
	if m.Raw || json.Unmarshal(m.Data, &document) != nil {
		return strconv.Quote(string(m.Data))
	}
	return fmt.Sprintf("%s %q key=%s %s", document.Op, document.Schema+"."+document.Table, document.Key, document.Rows[0])
}
