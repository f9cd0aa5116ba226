package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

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

// maxLines bounds each side of a difference, since one row can become thousands.
const maxLines = 100

func (p *Preview) compareNext(ctx context.Context, tap string) error {
	samples, err := instance.TapCommand.CallWithin(ctx, leaderTimeout, p.NATS, p.Instance, tap)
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
		was, would = only(was, would), only(would, was)
		if p.Compared++; len(was)+len(would) == 0 {
			continue
		}
		p.Differing++
		if err := p.OnDifference(Difference{sample.Op.String(), table.Name, sample.Txn, sample.Index[i], was, would}); err != nil {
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

// only lists the lines that others lacks, or has fewer of. Past maxLines it counts them.
func only(lines, others []string) []string {
	alone, unpaired := []string{}, map[string]int{}
	for _, line := range others {
		unpaired[line]++
	}
	for _, line := range lines {
		if unpaired[line]--; unpaired[line] < 0 {
			alone = append(alone, line)
		}
	}
	if len(alone) > maxLines {
		return append(alone[:maxLines], fmt.Sprintf("and %d more", len(alone)-maxLines))
	}
	return alone
}

// side is one of the two chains.
type side struct {
	plan   *plan.Plan
	routes routes
}

type routes map[*schema.Table]*plan.Route

// outcome returns a line for each row and emitted message that comes of a change, or one that says why there is none.
func (s *side) outcome(ctx context.Context, table *schema.Table, txn *change.Txn, one change.Batch) (lines []string, err error) {
	renderings, err := s.render(ctx, table, txn, one)
	if fault.IsHalt(err) || errors.As(err, new(*plugin.Error)) {
		return []string{"fails: " + plugin.Reason(err)}, nil
	}
	for _, r := range renderings {
		for _, m := range r.Messages {
			lines = append(lines, essence(m)...)
		}
	}
	if len(lines) == 0 {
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

// essence is the part of a message that a plugin can change, as a line for each row.
func essence(m format.Message) (lines []string) {
	var document struct {
		Op, Schema, Table string
		Key               json.RawMessage
		Rows              []json.RawMessage
	}
	if m.Raw || json.Unmarshal(m.Data, &document) != nil {
		text := string(m.Data)
		if !json.Valid(m.Data) || !utf8.Valid(m.Data) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsGraphic(r) }) {
			text = strconv.Quote(text)
		}
		return []string{m.Subject + " emit " + text}
	}
	for _, row := range document.Rows {
		lines = append(lines, fmt.Sprintf("%s %s %q key=%s %s", m.Subject, document.Op, document.Schema+"."+document.Table, document.Key, row))
	}
	return lines
}
