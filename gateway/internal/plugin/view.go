package plugin

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqlquery"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
)

// A plugin that hides is told which columns of a view read what it hides in the view's tables. If it lets one through, it is refused.

// viewRead is a source column that a view's column reads.
type viewRead struct {
	table  *schema.Table
	column string
	copied bool
	// unknown, if set, says why the view's column may read anything.
	unknown string
}

// viewColumn is a view's column whose values a plugin has put beyond later plugins' reach.
type viewColumn struct {
	name      string
	reads     []viewRead
	exposedBy string
}

// hiddenRead is a viewRead as the plugin that hides it is told.
type hiddenRead struct {
	// column is the view's. table and name are as they would arrive at the plugin.
	column int
	table  *change.Table
	name   string
	copied bool
}

// viewReads gives what each column of a view reads, by its index. It is nil for any other table.
func viewReads(view *schema.Table) map[int][]viewRead {
	if view == nil || view.View == nil {
		return nil
	}
	q, reads := sqlquery.ReadView(view), map[int][]viewRead{}
	for i := range view.Columns {
		if q.Unknown != "" {
			reads[i] = []viewRead{{unknown: q.Unknown}}
			continue
		}
		for _, ref := range q.Columns[i].Reads {
			table := q.Tables[ref.Table]
			reads[i] = append(reads[i], viewRead{table: table, column: table.Columns[ref.Column].Name, copied: slices.Contains(q.Columns[i].Copies, ref)})
		}
	}
	return reads
}

// viewCheck knows what one plugin hides in the tables of a view. It is nil if the table is no view, or the plugin does not hide.
type viewCheck struct {
	// rules are the plugin's for the view.
	rules  []*rule
	tables map[*schema.Table]hiding
}

func (b *Binding) checkView(ctx context.Context, s *stage, rules []*rule) (*viewCheck, error) {
	if !s.hides() || b.output.Origin == nil || b.output.Origin.View == nil {
		return nil, nil
	}
	c := &viewCheck{rules, map[*schema.Table]hiding{}}
	for _, t := range b.output.Origin.View.Tables {
		if t.Table == nil {
			continue // the query's reads are then unknown
		}
		// The last report is the one on s.
		if err := trace(ctx, t.Table, append(stagesOf(b.all), s), func(_ *stage, h hiding) { c.tables[t.Table] = h }); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *viewCheck) hiddenReads(b *Binding) (hidden []hiddenRead) {
	if c == nil {
		return nil
	}
	for i, l := range b.lineage {
		for _, read := range l.viewed {
			if h := c.tables[read.table]; h.names[read.column] != "" && !reveals(c.rules, b.output.Columns[i].Name) {
				hidden = append(hidden, hiddenRead{i, h.table, h.names[read.column], read.copied})
			}
		}
	}
	return hidden
}

func writeHiddenReads(w *codec.Writer, reads []hiddenRead) {
	w.U32(len(reads))
	for _, read := range reads {
		origin := originOf(read.table)
		w.U32(read.column)
		w.Name(origin.Schema, origin.Table)
		w.Name(read.table.Schema, read.table.Name)
		w.Str(read.name)
		w.Bool(read.copied)
	}
}

// refuseLeaks refuses a step after which the view publishes what the plugin hides.
func (c *viewCheck) refuseLeaks(b *Binding, st *step) error {
	if c == nil {
		return nil
	}
	for _, e := range b.exposedInView {
		if why := c.leak(e.name, e.reads); why != "" {
			return guestErrorf("%s has already published the values of column %s, which %s: move %s before it, or list %[2]s under with.reveal",
				e.exposedBy, e.name, why, st.stage.name)
		}
	}
	for i := range st.out.Columns {
		if o := st.output(i); o.shows() {
			name := st.in.Columns[o.from].Name
			if why := c.leak(name, b.lineage[o.from].viewed); why != "" {
				return guestErrorf("column %s %s: change the view, hide %[1]s too, or list it under with.reveal to publish it", name, why)
			}
		}
	}
	return nil
}

// leak tells why a column of the view must not be published as it is.
func (c *viewCheck) leak(name string, reads []viewRead) string {
	if reveals(c.rules, name) {
		return ""
	}
	for _, read := range reads {
		switch h := c.tables[read.table]; {
		case read.unknown != "":
			return "may read a hidden column, since Sluice cannot follow the query (" + read.unknown + ")"
		case h.doubt != nil:
			return fmt.Sprintf("reads %s, a table that the plugin would refuse (%v)", read.table.Name, h.doubt)
		case h.names[read.column] != "":
			return fmt.Sprintf("reads the hidden column %s.%s", read.table.Name, read.column)
		}
	}
	return ""
}
