package plugintest

import (
	"bytes"
	"cmp"
	"maps"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

type plan struct {
	process bool
	reads   []abi.Column
	out     abi.Table
	// from maps the output's columns to the input's, unless they were added.
	from      map[string]abi.Column
	replaced  []string
	constants Row
}

func readPlan(r *codec.Reader, in abi.Table) *plan {
	flags := r.U8()
	p := &plan{process: flags&codec.PlanProcess != 0, out: in, from: map[string]abi.Column{}, constants: Row{}}
	for _, i := range r.Indexes(len(in.Columns)) {
		p.reads = append(p.reads, in.Columns[i])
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

// apply returns what the edits make of one change.
func (p *plan) apply(in Change, edits *codec.Reader) []Change {
	images := []Row{p.reshape(in.Before, in.Op.Has(abi.Before)), p.reshape(in.After, in.Op.Has(abi.After))}
	out, dropped := []Change{{Op: in.Op}}, 0
	for len(edits.Rest) > 0 {
		tag := edits.U8()
		edits.U32()
		switch tag {
		case codec.EditDrop:
			dropped = 1
		case codec.EditSet:
			image := images[edits.U8()]
			image.read(p.out.Columns[edits.U32()], edits)
		case codec.EditRoute:
			out[0].Subject = edits.Str()
		case codec.EditOp:
			out[0].Op = abi.Op(edits.U8())
		case codec.EditCopy:
			out = append(out, Change{Subject: edits.Str()})
		case codec.EditCopyAs:
			out = append(out, Change{Subject: edits.Str(), Op: abi.Op(edits.U8())})
		case codec.EditEmit:
			out = append(out, Change{Subject: edits.Str(), Message: bytes.Clone(edits.Bytes())})
		case codec.EditFail:
			return []Change{{Failure: string(edits.Bytes())}}
		}
	}
	for i := dropped; i < len(out); i++ {
		if change := &out[i]; change.Message == nil {
			change.Op = cmp.Or(change.Op, out[0].Op)
			if failure := p.fill(change, in.Op, images[abi.Before], images[abi.After]); failure != "" {
				return []Change{{Failure: failure}}
			}
		}
	}
	return out[dropped:]
}

// fill gives a result the images that its operation needs, or says why it fails.
func (p *plan) fill(change *Change, arrived abi.Op, before, after Row) (failure string) {
	for _, name := range p.replaced {
		if before[name] == (unset{}) || after[name] == (unset{}) {
			return "column " + name + " is replaced, but a value of it was not set"
		}
	}
	if !arrived.MayBecome(change.Op) {
		return "only insert, update and delete can become each other"
	}
	if change.Op != arrived {
		latest := Row{}
		maps.Copy(latest, before)
		maps.Copy(latest, after)
		if after = latest; before == nil {
			before = latest
		}
	}
	if change.Op.Has(abi.Before) {
		change.Before = before
	}
	if change.Op.Has(abi.After) {
		change.After = after
	}
	return ""
}
