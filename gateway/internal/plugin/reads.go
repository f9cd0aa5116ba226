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
			if o := st.output(i); o.lookup != nil {
				for _, parameter := range o.lookup.parameters {
					out[i] = append(out[i], r.Sources[parameter]...)
				}
				r.Parameters = append(r.Parameters, out[i]...)
			} else if o.source != codec.SourceAdded {
				out[i] = r.Sources[o.from]
			}
		}
		r.Sources = out
	}
	return r
}
