package plugin

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	maxName    = 256
	maxColumns = 8192
)

// plan is a plugin's reply to bind, checked.
type plan struct {
	in, out          *change.Table
	process, exposes bool
	// splits means that a change's output is the rows that its row edits list.
	splits bool
	reads  []int
	// spare lists the reads that the plugin can do without.
	spare []int
	// outputs says where each column of out comes from. It is nil if rows keep their layout.
	outputs []output
}

type output struct {
	source   uint8
	from     int
	constant []byte
	state    abi.State // of the constant
	// lookup is set on an added column that a lookup fills.
	lookup *lookedUp
	// converted is set on a replaced column that still holds the input's values.
	converted bool
}

// shows tells whether the input column's values can be read from the output's.
func (o output) shows() bool { return o.source == codec.SourceCarried || o.converted }

func (p *plan) output(i int) output {
	if p.outputs == nil {
		return output{source: codec.SourceCarried, from: i}
	}
	return p.outputs[i]
}

func readPlan(r *codec.Reader, in *change.Table) (plan, error) {
	flags := r.Enum(codec.PlanProcess | codec.PlanShape | codec.PlanExposes | codec.PlanSpares | codec.PlanSplits)
	p := plan{in: in, out: in, process: flags&codec.PlanProcess != 0, exposes: flags&codec.PlanExposes != 0, splits: flags&codec.PlanSplits != 0}
	p.reads = r.Indexes(len(in.Columns))
	if flags&codec.PlanSpares != 0 {
		p.spare = r.Indexes(len(in.Columns))
	}
	shape := in.Table
	if flags&codec.PlanShape != 0 {
		shape = p.readShape(r)
	}
	if err := finish(r); err != nil {
		return p, err
	}
	if repeats(p.reads) || repeats(shape.Key) {
		return p, guestErrorf("its plan lists a column twice")
	}
	if flags&codec.PlanShape != 0 {
		if err := p.check(shape); err != nil {
			return p, err
		}
		p.adopt(shape)
	}
	return p, p.checkSplit()
}

func (p *plan) readShape(r *codec.Reader) abi.Table {
	shape := abi.Table{Schema: r.Str(), Name: r.Str()}
	for n := r.Index(maxColumns + 1); n > 0 && r.Err == nil; n-- {
		shape.Columns = append(shape.Columns, r.Column())
		o := output{source: r.Enum(codec.SourceConverted)}
		switch o.source {
		case codec.SourceLookedUp:
			o = output{source: codec.SourceAdded, state: abi.Absent, lookup: readLookedUp(r, len(p.in.Columns))}
		case codec.SourceConverted:
			o = output{source: codec.SourceReplaced, from: r.Index(len(p.in.Columns)), converted: true}
		case codec.SourceAdded:
			o.constant, o.state = r.Value()
			o.constant = bytes.Clone(o.constant)
		default:
			o.from = r.Index(len(p.in.Columns))
		}
		p.outputs = append(p.outputs, o)
	}
	shape.Key = r.Indexes(len(shape.Columns))
	return shape
}

func (p *plan) check(shape abi.Table) error {
	if !validName(shape.Schema) || !validName(shape.Name) {
		return guestErrorf("the names of a schema and a table must have 1 to %d bytes", maxName)
	}
	if len(shape.Columns) == 0 {
		return guestErrorf("it leaves the table with no columns")
	}
	seen := make(map[string]bool, len(shape.Columns))
	for i, c := range shape.Columns {
		if !validName(c.Name) {
			return guestErrorf("a column's name must have 1 to %d bytes", maxName)
		}
		folded := strings.ToLower(c.Name)
		if seen[folded] {
			return guestErrorf("it gives the table two columns named %q", c.Name)
		}
		seen[folded] = true
		if err := p.checkOutput(p.outputs[i], c); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) checkOutput(o output, c abi.Column) error {
	switch {
	case o.source == codec.SourceAdded:
		if o.state == abi.Present && !validValue(c.Kind, o.constant) {
			return unfit(c)
		}
	case p.in.Columns[o.from].Nullable && !c.Nullable:
		return guestErrorf("column %q may hold NULL, so it must stay nullable", c.Name)
	case o.source == codec.SourceCarried && p.in.Columns[o.from].Kind != c.Kind:
		return guestErrorf("column %q changes its kind, so it must be replaced", c.Name)
	}
	return nil
}

// adopt makes shape the output, keeping the input's table and layout where they are the same.
func (p *plan) adopt(shape abi.Table) {
	in := p.in
	from := make([]int, len(shape.Columns))
	inPlace, sameLayout := len(from) == len(in.Columns), true
	for i, o := range p.outputs {
		from[i] = -1
		// A part of a value does not find its row at the source.
		isPart := p.splits && o.source == codec.SourceReplaced
		if o.source != codec.SourceAdded && !isPart && o.from < len(in.From) {
			if was, is := in.Columns[o.from], shape.Columns[i]; was.Type == is.Type && was.Kind == is.Kind {
				from[i] = in.From[o.from]
			}
		}
		inPlace = inPlace && o.source != codec.SourceAdded && o.from == i
		sameLayout = sameLayout && o.source == codec.SourceCarried
	}
	if !inPlace || shape.Schema != in.Schema || shape.Name != in.Name || !slices.Equal(shape.Columns, in.Columns) || !slices.Equal(shape.Key, in.Key) {
		p.out = &change.Table{Table: shape, Origin: in.Origin, From: from, Computed: p.computed()}
	}
	if inPlace && sameLayout {
		p.outputs = nil
	}
}

func validName(name string) bool { return name != "" && len(name) <= maxName }

func repeats(indexes []int) bool {
	return len(slices.Compact(slices.Sorted(slices.Values(indexes)))) != len(indexes)
}
