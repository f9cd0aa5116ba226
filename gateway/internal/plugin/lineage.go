package plugin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
)

// lineage is what the host knows of where a column's values come from, at one point in a chain.
// Its lists are shared between chains, and never changed in place.
type lineage struct {
	// origin is the column's name at the source. It is empty if a plugin added the column.
	origin string
	// former lists the names that it has had, at the source and in the chain.
	former []string
	// sources lists the columns that it is computed from, under every name that they have had in the chain.
	sources []string
	lookups []lookupUse
	// viewed lists what it reads in the tables of a view.
	viewed []viewRead
	// masked is set once a plugin that hides values has replaced it.
	masked bool
	// exposedBy names a plugin that has put its values beyond later plugins' reach.
	exposedBy string
}

// originColumn returns the index of a column in the source's definition, or -1.
func originColumn(table *change.Table, i int) int {
	if table.Origin == nil || i >= len(table.From) || table.From[i] >= len(table.Origin.Columns) {
		return -1
	}
	return table.From[i]
}

func sourceLineage(table *change.Table) []lineage {
	lineages, viewed := make([]lineage, len(table.Columns)), viewReads(table.Origin)
	for i := range lineages {
		if j := originColumn(table, i); j >= 0 {
			c := &table.Origin.Columns[j]
			lineages[i] = lineage{origin: c.Name, former: c.FormerNames, sources: table.Origin.ComputedFrom(j), viewed: viewed[j]}
		}
	}
	return lineages
}

func containsName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// hidden lists the input columns that a plugin which hides values has replaced or dropped.
func (st *step) hidden() (names []string) {
	if !st.stage.hides() {
		return nil
	}
	carried := make([]bool, len(st.in.Columns))
	for i := range st.out.Columns {
		if o := st.output(i); o.shows() {
			carried[o.from] = true
		}
	}
	for i, c := range st.in.Columns {
		if !carried[i] {
			names = append(names, c.Name)
		}
	}
	return names
}

// requireDefinition refuses to hide a column of a table whose generated columns are not known.
func (st *step) requireDefinition() error {
	hidden := st.hidden()
	if hidden == nil || st.in.Origin == nil || !st.in.Origin.FromMetadata {
		return nil
	}
	reason := fmt.Sprintf("the table's definition is from the binlog's metadata, which does not tell whether another column is computed from %s:"+
		" give it with source.schema_file, or with `sluice schema resync %s --definition FILE`", hidden[0], originOf(st.in))
	fix := fault.Resync(originOf(st.in).String())
	fix.Command += " --definition FILE"
	return &guestError{reason: reason, fix: fix}
}

// refuseLeaks refuses a step that hides a column, if its values come out all the same.
func (b *Binding) refuseLeaks(st *step, rules []*rule) error {
	if err := st.requireDefinition(); err != nil {
		return err
	}
	hidden := st.hidden()
	for i := range st.out.Columns {
		switch o := st.output(i); {
		case o.shows() && st.stage.hides():
			if err := b.leak(st, o.from, rules, hidden); err != nil {
				return err
			}
		case o.shows():
		case o.source == codec.SourceReplaced && st.stage.withholdsSQL && b.lineage[o.from].exposedBy != "":
			return guestErrorf("%s has already published the values of column %s: move %s before it", b.lineage[o.from].exposedBy, st.in.Columns[o.from].Name, st.stage.name)
		case o.source == codec.SourceReplaced && hidesOnlyPart(rules, st.in.Columns[o.from].Name):
			// The rest of it must not be what another rule hides under a former name.
			others := slices.DeleteFunc(slices.Clone(rules), func(r *rule) bool { return r.hides && r.matchesColumn(st.in.Columns[o.from].Name) })
			if err := b.leak(st, o.from, others, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// leak tells why an input column must not pass the step as it is.
func (b *Binding) leak(st *step, i int, rules []*rule, hidden []string) error {
	name, l := st.in.Columns[i].Name, &b.lineage[i]
	ruled := func(other string) bool { return hidesColumn(rules, other) }
	how, other := "", ""
	if at := slices.IndexFunc(l.former, ruled); at >= 0 {
		how, other = "was renamed from", l.former[at]
	} else if at := slices.IndexFunc(l.sources, func(other string) bool { return containsName(hidden, other) || ruled(other) }); at >= 0 {
		how, other = "may be computed from", l.sources[at]
	}
	if how == "" || reveals(rules, name) {
		return nil
	}
	return guestErrorf("column %s %s %s, which is hidden: hide %[1]s too, or list it under with.reveal to publish it", name, how, other)
}

// advance makes a step's output the binding's.
func (b *Binding) advance(st *step) {
	in := b.lineage
	if st.exposes {
		in = b.expose(st)
	}
	out, renamed := make([]lineage, len(st.out.Columns)), map[string]string{}
	for i, c := range st.out.Columns {
		switch o := st.output(i); {
		case o.source == codec.SourceAdded:
			out[i] = st.added(in, o)
		case o.source == codec.SourceReplaced && !o.shows() && st.stage.withholdsSQL && !hidesOnlyPart(st.stage.rulesFor(st.in), st.in.Columns[o.from].Name):
			out[i] = lineage{origin: in[o.from].origin, viewed: in[o.from].viewed, masked: true}
		default:
			out[i] = in[o.from]
			if was := st.in.Columns[o.from].Name; !strings.EqualFold(was, c.Name) && !out[i].masked {
				out[i].former, renamed[was] = append(slices.Clip(out[i].former), was), c.Name
			}
		}
	}
	for i := range out {
		for _, source := range out[i].sources {
			if name, ok := renamed[source]; ok {
				out[i].sources = append(slices.Clip(out[i].sources), name)
			}
		}
	}
	b.output, b.lineage = st.out, out
}

// expose marks the columns that a step reads, and those that they are computed from.
func (b *Binding) expose(st *step) []lineage {
	marked := slices.Clone(b.lineage)
	for _, read := range st.reads {
		b.exposed = append(slices.Clip(b.exposed), marked[read].lookups...)
		if l := marked[read]; l.viewed != nil && !l.masked {
			b.exposedInView = append(slices.Clip(b.exposedInView), viewColumn{st.in.Columns[read].Name, l.viewed, st.stage.name})
		}
		for i, c := range st.in.Columns {
			if i == read || containsName(marked[read].sources, c.Name) {
				marked[i].exposedBy = cmp.Or(marked[i].exposedBy, st.stage.name)
			}
		}
	}
	return marked
}

// added gives the lineage of a new column. Unless it is a lookup's, it may be computed from all that the plugin reads.
func (st *step) added(in []lineage, o output) (l lineage) {
	var reads []int
	if o.lookup != nil {
		l.lookups, reads = []lookupUse{o.lookup.lookupUse}, o.lookup.parametersRead()
	} else if st.process {
		reads = st.reads
	}
	for _, i := range reads {
		for _, read := range in[i].viewed {
			read.copied = false
			l.viewed = append(l.viewed, read)
		}
		if !in[i].masked {
			l.sources = slices.Concat(l.sources, []string{st.in.Columns[i].Name}, in[i].former, in[i].sources)
			l.lookups = append(l.lookups, in[i].lookups...)
		}
	}
	slices.Sort(l.sources)
	l.sources = slices.Compact(l.sources)
	return l
}

func originOf(table *change.Table) schema.Name {
	if table.Origin == nil {
		return nameOf(table)
	}
	return table.Origin.Name
}

func nameOf(table *change.Table) schema.Name {
	return schema.Name{Schema: table.Schema, Table: table.Name}
}
