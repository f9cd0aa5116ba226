package plugintest

import (
	"bytes"
	"cmp"
	"maps"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

type plan struct {
	process, splits bool
	reads           []abi.Column
	spare           []string
	in, out         abi.Table
	// from maps the output's columns to the input's, unless they were added.
	from      map[string]abi.Column
	replaced  []string
	constants Row
}

func readPlan(r *codec.Reader, in abi.Table) *plan {
	flags := r.U8()
	p := &plan{process: flags&codec.PlanProcess != 0, splits: flags&codec.PlanSplits != 0, in: in, out: in, from: map[string]abi.Column{}, constants: Row{}}
	for _, i := range r.Indexes(len(in.Columns)) {
		p.reads = append(p.reads, in.Columns[i])
	}
	if flags&codec.PlanSpares != 0 {
		for _, i := range r.Indexes(len(in.Columns)) {
			p.spare = append(p.spare, in.Columns[i].Name)
		}
	}
	if flags&codec.PlanShape == 0 {
		for _, c := range in.Columns {
			p.from[c.Name] = c
		}
		return p
	}
	p.out = abi.Table{Schema: r.Str(), Name: r.Str()}
	for range r.Count() {
		c, source := r.Column(), r.U8()
		p.out.Columns = append(p.out.Columns, c)
		switch source {
		case codec.SourceAdded:
			p.constants.read(c, r)
		case codec.SourceLookedUp:
			r.Str()
			r.U32()
			for range r.Count() {
				r.U32()
			}
		default:
			if p.from[c.Name] = in.Columns[r.U32()]; source == codec.SourceReplaced {
				p.replaced = append(p.replaced, c.Name)
			}
		}
	}
	p.out.Key = r.Indexes(len(p.out.Columns))
	return p
}

// unset marks a value of a replaced column that no edit has set yet.
type unset struct{}

func (p *plan) reshape(in Row, exists bool) Row {
	if !exists {
		return nil
	}
	out := maps.Clone(p.constants)
	for name, c := range p.from {
		out.set(name, encode(in, c))
	}
	for _, name := range p.replaced {
		if out[name] != nil {
			out[name] = unset{}
		}
	}
	return out
}

// outcome sums up the edits of one change.
type outcome struct {
	images [2]Row
	rows   [2][]yielded
	// out is the change, and then its copies and messages. The changes have no images yet.
	out     []Change
	dropped bool
	failure string
}

func (p *plan) readEdits(in Change, edits *codec.Reader) (o outcome) {
	o.images = [2]Row{p.reshape(in.Before, in.Op.Has(abi.Before)), p.reshape(in.After, in.Op.Has(abi.After))}
	o.out = []Change{{Op: in.Op}}
	for len(edits.Rest) > 0 && o.failure == "" {
		tag := edits.U8()
		edits.U32()
		switch tag {
		case codec.EditDrop:
			o.dropped = true
		case codec.EditSet:
			image := o.images[edits.U8()]
			image.read(p.out.Columns[edits.U32()], edits)
		case codec.EditRow:
			image := edits.U8()
			if o.rows[image] = append(o.rows[image], readYielded(edits)); !p.splits {
				o.failure = "it yields a row, but does not split the table"
			}
		case codec.EditRoute:
			o.out[0].Subject = edits.Str()
		case codec.EditOp:
			o.out[0].Op = abi.Op(edits.U8())
		case codec.EditCopy:
			o.out = append(o.out, Change{Subject: edits.Str()})
		case codec.EditCopyAs:
			o.out = append(o.out, Change{Subject: edits.Str(), Op: abi.Op(edits.U8())})
		case codec.EditEmit:
			o.out = append(o.out, Change{Subject: edits.Str(), Message: bytes.Clone(edits.Bytes())})
		case codec.EditFail:
			o.failure = cmp.Or(string(edits.Bytes()), "it failed")
		}
	}
	if p.splits {
		o.failure = cmp.Or(p.requireReads(in), o.failure)
	}
	return o
}

// apply returns what the edits make of one change.
func (p *plan) apply(in Change, edits *codec.Reader) (results []Change) {
	o := p.readEdits(in, edits)
	for i, change := range o.out {
		switch {
		case o.failure != "" || i == 0 && o.dropped:
		case change.Message != nil:
			results = append(results, change)
		default:
			change.Op = cmp.Or(change.Op, o.out[0].Op)
			results = append(results, p.publish(in, change, &o)...)
		}
	}
	if o.failure != "" {
		return []Change{{Failure: o.failure}}
	}
	return results
}

// publish returns what comes of in under the operation and the subject of as. It may set o.failure.
func (p *plan) publish(in, as Change, o *outcome) []Change {
	if !in.Op.MayBecome(as.Op) {
		o.failure = "a change can become only an insert, an update or a delete"
	}
	var published bool
	if as.Op, published = in.Op.As(as.Op); !published {
		return nil
	}
	before, after := o.images[abi.Before], o.images[abi.After]
	if p.splits {
		was, first := p.split(before, o.rows[abi.Before])
		are, second := p.split(after, o.rows[abi.After])
		o.failure = cmp.Or(o.failure, first, second)
		return p.difference(in, as, was, are)
	}
	o.failure = cmp.Or(o.failure, p.requireSet(before), p.requireSet(after))
	if as.Op != in.Op {
		latest := Row{}
		maps.Copy(latest, before)
		maps.Copy(latest, after)
		if after = latest; before == nil {
			before = latest
		}
	}
	if as.Op.Has(abi.Before) {
		as.Before = before
	}
	if as.Op.Has(abi.After) {
		as.After = after
	}
	return []Change{as}
}

func (p *plan) requireSet(row Row) (failure string) {
	for _, name := range p.replaced {
		if row[name] == (unset{}) {
			return "column " + name + " is replaced, but a value of it was not set"
		}
	}
	return ""
}
