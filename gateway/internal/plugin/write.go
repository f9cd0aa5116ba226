package plugin

import (
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// write appends a change, its copies and its messages to w.next.
func (w *work) write(st *step, it item, v *outcome) error {
	if st.splits {
		return w.writeSplit(st, it, v)
	}
	edited := item{index: it.index, start: len(w.next.data), op: it.op}
	if v.publishes(w.extras) {
		data, err := w.appendChange(w.next.room(it), st, it, v.touched)
		if err != nil {
			return err
		}
		w.next.data, edited.end = data, len(data)
	}
	width := len(st.out.Columns)
	if !v.dropped {
		w.next.addAs(edited, v.op, v.subject, width)
	}
	for _, e := range w.extras {
		if e.raw {
			w.next.add(item{index: it.index, subject: e.subject, raw: true}, e.message)
		} else {
			w.next.addAs(edited, e.as(v.op), e.subject, width)
		}
	}
	return nil
}

// addAs appends a change whose bytes are already in f.data, with the images that op needs.
func (f *flow) addAs(it item, op abi.Op, subject, width int) {
	op, published := it.op.As(op)
	if !published {
		return
	}
	if op != it.op {
		before, after, _ := codec.CutChange(f.data[it.start:it.end], it.op, width)
		if before == nil {
			before = after
		} else if after == nil {
			after = before
		}
		it.start = len(f.data)
		if op.Has(abi.Before) {
			f.data = append(f.data, before...)
		}
		if op.Has(abi.After) {
			f.data = change.AppendUpdated(f.data, before, after, width)
		}
		it.end = len(f.data)
	}
	it.op, it.subject = op, subject
	f.items = append(f.items, it)
}

func (w *work) appendChange(buf []byte, st *step, it item, touched bool) (_ []byte, err error) {
	data := w.now.data[it.start:it.end]
	if !touched && st.outputs == nil {
		return append(buf, data...), nil
	}
	width := len(st.out.Columns)
	before, after, _ := codec.CutChange(data, it.op, len(st.in.Columns))
	if before != nil {
		buf, err = st.appendRow(buf, before, w.cells[:width])
	}
	if after != nil && err == nil {
		buf, err = st.appendRow(buf, after, w.cells[width:])
	}
	return buf, err
}

// appendRow appends one image in the output's shape.
func (p *plan) appendRow(buf []byte, in codec.Row, cells []cell) ([]byte, error) {
	width := len(p.in.Columns)
	buf, start := codec.StartRow(buf, len(cells))
	for i := range cells {
		data, state := cells[i].data, cells[i].state
		carried := false
		switch {
		case cells[i].set:
		case p.outputs == nil:
			data, state = in.Value(i, width)
			carried = true
		case p.outputs[i].source == codec.SourceAdded:
			data, state = p.outputs[i].constant, p.outputs[i].state
		default:
			data, state = in.Value(p.outputs[i].from, width)
			carried = true
			if state == abi.Present && p.outputs[i].source == codec.SourceReplaced {
				return nil, guestErrorf("it replaces column %q, but did not set a value of it", p.out.Columns[i].Name)
			}
		}
		if state == abi.Null && !carried && !p.out.Columns[i].Nullable {
			return nil, guestErrorf("it left NULL in column %q, which is not nullable", p.out.Columns[i].Name)
		}
		if buf = append(buf, data...); len(buf)-start > codec.MaxRowSize {
			return nil, guestErrorf("it made a row of more than 1 GiB")
		}
		codec.EndValue(buf, start, i, state)
	}
	return buf, nil
}
