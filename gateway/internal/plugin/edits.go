package plugin

import (
	"errors"

	"github.com/sluice-cdc/sluice/gateway/internal/subject"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var (
	errEditOrder = errors.New("an edit is out of order, or for a change that is not in the batch")
	errEditTag   = errors.New("an edit has an unknown tag")
	errEditImage = errors.New("an edit sets a value in an image that the change does not have")
)

// cell is a value that an edit has set in the change at hand.
type cell struct {
	data  []byte
	state abi.State
	set   bool
}

// extra is a copy of the change at hand, or a message emitted for it.
type extra struct {
	subject int
	raw     bool
	message []byte
}

// verdict sums up the edits of one change.
type verdict struct {
	subject          int
	dropped, touched bool
	failure          error
	// room is how much more the batch may grow.
	room int
}

// apply appends items to w.next, with the edits made and in the step's output shape.
// It returns an error when the whole reply is at fault, or the instance must halt.
func (w *work) apply(st *step, items []item, edits *abi.Reader) error {
	clear(w.cells)
	room, number := int(st.stage.limits.Output), uint32(0)
	for _, it := range items {
		if it.raw {
			w.next.carry(&w.now, it)
			continue
		}
		v := verdict{subject: it.subject, room: room}
		if w.readEdits(st, it, number, edits, &v); edits.Err != nil {
			return malformed(edits.Err)
		}
		number++
		before := w.next.size()
		if v.failure == nil && v.room >= 0 {
			v.failure = w.write(st, it, &v)
		}
		if room = v.room - (w.next.size() - before) + (it.end - it.start + itemCost); room < 0 || v.room < 0 {
			return st.stage.tooMuchOutput()
		}
		if v.touched {
			clear(w.cells)
		}
		if v.failure != nil {
			if err := w.fail(st, it, v.failure.Error()); err != nil {
				return err
			}
		}
	}
	if len(edits.Rest) > 0 {
		return malformed(errEditOrder)
	}
	return nil
}

// readEdits takes the edits of one change off the front of r.
func (w *work) readEdits(st *step, it item, number uint32, r *abi.Reader, v *verdict) {
	w.extras = w.extras[:0]
	for len(r.Rest) > 0 && v.room >= 0 {
		rest := r.Rest
		tag := r.U8()
		if r.U32() != number {
			if r.Err == nil {
				r.Rest = rest
			}
			return
		}
		switch tag {
		case abi.EditSet:
			w.readSet(st, r, v)
		case abi.EditDrop:
			v.dropped = true
		case abi.EditRoute:
			v.subject = w.readSubject(it, r, v)
		case abi.EditCopy:
			w.extras = append(w.extras, extra{subject: w.readSubject(it, r, v)})
			v.room -= it.end - it.start // later, each copy has its own bytes
		case abi.EditEmit:
			w.extras = append(w.extras, extra{subject: w.readSubject(it, r, v), raw: true, message: r.Bytes()})
		case abi.EditFail:
			v.failure = &fault{reason: printable(r.Bytes())}
		default:
			r.Fail(errEditTag)
		}
		if len(w.extras)*itemCost > v.room {
			v.room = -1
		}
	}
}

func (w *work) readSet(st *step, r *abi.Reader, v *verdict) {
	columns := st.out.Columns
	image, i := r.U8(), r.Index(len(columns))
	data, state := r.Value()
	if !w.op.Has(image) {
		r.Fail(errEditImage)
	}
	if r.Err != nil || v.failure != nil {
		return
	}
	if state == abi.Present && !validValue(columns[i].Kind, data) {
		v.failure = unfit(columns[i])
	}
	w.cells[int(image)*len(columns)+i] = cell{data: data, state: state, set: true}
	v.touched = true
}

func (w *work) readSubject(it item, r *abi.Reader, v *verdict) int {
	text := r.Bytes()
	if len(text) == 0 || v.failure != nil {
		return it.subject
	}
	if id, ok := w.subjectIDs[string(text)]; ok {
		return id
	}
	if len(text) > subject.MaxSuffix || !subject.Valid(string(text)) {
		// The subject may hold row data, so it is not quoted.
		v.failure = faultf("it gave a subject that is not valid under the output's prefix: "+
			"use up to %d bytes of tokens joined by dots, without *, > or white space", subject.MaxSuffix)
		return it.subject
	}
	v.room -= len(text) + itemCost
	return w.addSubject(string(text))
}

// write appends a change, its copies and its messages to w.next.
func (w *work) write(st *step, it item, v *verdict) error {
	needed := !v.dropped
	for _, e := range w.extras {
		needed = needed || !e.raw
	}
	out := item{index: it.index, start: len(w.next.data), subject: v.subject}
	if needed {
		data, err := w.appendChange(w.next.data, st, w.now.data[it.start:it.end], v.touched)
		if err != nil {
			return err
		}
		w.next.data, out.end = data, len(data)
	}
	if !v.dropped {
		w.next.items = append(w.next.items, out)
	}
	for _, e := range w.extras {
		if out.subject = e.subject; e.raw {
			w.next.add(item{index: it.index, subject: e.subject, raw: true}, e.message)
		} else {
			w.next.items = append(w.next.items, out)
		}
	}
	return nil
}

func (w *work) appendChange(buf []byte, st *step, data []byte, touched bool) (_ []byte, err error) {
	if !touched && st.outputs == nil {
		return append(buf, data...), nil
	}
	width := len(st.out.Columns)
	before, after, _ := abi.CutChange(data, w.op, len(st.in.Columns))
	if before != nil {
		buf, err = st.appendRow(buf, before, w.cells[:width])
	}
	if after != nil && err == nil {
		buf, err = st.appendRow(buf, after, w.cells[width:])
	}
	return buf, err
}

// appendRow appends one image in the output's shape.
func (p *plan) appendRow(buf []byte, in abi.Row, cells []cell) ([]byte, error) {
	width := len(p.in.Columns)
	buf, start := abi.StartRow(buf, len(cells))
	for i := range cells {
		data, state := cells[i].data, cells[i].state
		carried := false
		switch {
		case cells[i].set:
		case p.outputs == nil:
			data, state = in.Value(i, width)
			carried = true
		case p.outputs[i].source == abi.SourceAdded:
			data, state = p.outputs[i].constant, p.outputs[i].state
		default:
			data, state = in.Value(p.outputs[i].from, width)
			carried = true
			if state == abi.Present && p.outputs[i].source == abi.SourceReplaced {
				return nil, faultf("it replaces column %q, but did not set a value of it", p.out.Columns[i].Name)
			}
		}
		if state == abi.Null && !carried && !p.out.Columns[i].Nullable {
			return nil, faultf("it left NULL in column %q, which is not nullable", p.out.Columns[i].Name)
		}
		if buf = append(buf, data...); len(buf)-start > abi.MaxRowSize {
			return nil, faultf("it made a row of more than 1 GiB")
		}
		abi.EndValue(buf, start, i, state)
	}
	return buf, nil
}
