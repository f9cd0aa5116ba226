package plugin

import (
	"slices"

	"github.com/sluice-cdc/sluice/internal/codec"
)

// Reads tells what a table's source columns are needed for. Each list indexes them, in no order and perhaps with repeats.
type Reads struct {
	// Deciding are those on which a plugin's edits may depend in any way. If one changes, an update may become an insert.
	Deciding []int
	// Parameters are those that fill the ? marks of lookups.
	Parameters []int
	// Sources has, for each column of the output, those that its value needs besides Deciding.
	Sources [][]int
}

// Reads follows the source's columns through the plugins, including those of an earlier chain.
func (b *Binding) Reads() (r Reads) {
	source := b.output
	if len(b.all) > 0 {
		source = b.all[0].in
	}
	for i := range source.Columns {
		r.Sources = append(r.Sources, []int{i})
	}
	for _, st := range b.all {
		for _, i := range st.reads {
			if st.process && !slices.Contains(st.spare, i) {
				r.Deciding = append(r.Deciding, r.Sources[i]...)
			}
		}
		out := make([][]int, len(st.out.Columns))
		for i := range out {
			switch o := st.output(i); {
			case o.lookup != nil:
				out[i] = r.Behind(o.lookup.parameters...)
				r.Parameters = append(r.Parameters, out[i]...)
			case o.source == codec.SourceAdded:
				out[i] = r.Behind(st.spare...)
			default:
				out[i] = r.Sources[o.from]
			}
		}
		if r.Sources = out; st.splits { // a row whose key changes is deleted and inserted
			r.Deciding = append(r.Deciding, r.Behind(st.out.Key...)...)
		}
	}
	return r
}

// Behind lists the Sources of some columns of the output.
func (r *Reads) Behind(columns ...int) (sources []int) {
	for _, i := range columns {
		sources = append(sources, r.Sources[i]...)
	}
	return sources
}
