package plugin

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/schema"
)

// hiding is what a plugin would do with a table that a lookup or a view reads.
type hiding struct {
	// table is as it would arrive at the plugin.
	table *change.Table
	// names has the source columns that the plugin hides or would refuse to publish, each with the name that it arrives under.
	names map[string]string
	// refusal is set if the plugin refuses the table. doubt is also set if what it hides there cannot be told for sure.
	refusal, doubt error
}

// trace takes a table through plugins, captured or not, and reports on each that hides.
func trace(ctx context.Context, table *schema.Table, stages []*stage, report func(*stage, hiding)) error {
	b := newBinding(decode.Shape(table))
	for _, s := range stages {
		st, err := s.plan(ctx, b.output, nil)
		if err != nil && !isGuestError(err) {
			return s.wrapError(table.Name.String(), err)
		}
		if err != nil {
			if s.hides() {
				report(s, hiding{table: b.output, refusal: err, doubt: err})
			}
			continue
		}
		if s.hides() {
			report(s, b.hiddenBy(st))
		}
		for i := range st.outputs {
			st.outputs[i].lookup = nil // the columns that lookups add are not the table's own
		}
		b.advance(st)
	}
	return nil
}

func (b *Binding) hiddenBy(st *step) hiding {
	rules, hidden := st.stage.rulesFor(b.output), st.hidden()
	h := hiding{table: b.output, names: map[string]string{}, doubt: cmp.Or(requireColumns(rules, b.output), st.requireDefinition())}
	// A rule also holds for a column that an earlier plugin has dropped.
	for _, c := range b.output.Origin.Columns {
		if hidesColumn(rules, c.Name) && !slices.ContainsFunc(b.lineage, func(l lineage) bool { return l.origin == c.Name }) {
			h.names[c.Name] = c.Name
		}
	}
	for i, l := range b.lineage {
		if name := b.output.Columns[i].Name; containsName(hidden, name) || b.leak(st, i, rules, hidden) != nil {
			h.names[l.origin] = name
		}
	}
	return h
}

func stagesOf(steps []*step) (stages []*stage) {
	for _, st := range steps {
		stages = append(stages, st.stage)
	}
	return stages
}
