package plugin

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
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
	op      abi.Op // of a copy, unless it has the change's
	raw     bool
	message []byte
}

// as gives the operation of a copy of a change that is published as op.
func (e *extra) as(op abi.Op) abi.Op { return cmp.Or(e.op, op) }

// outcome sums up the edits of one change.
type outcome struct {
	subject          int
	op               abi.Op
	dropped, touched bool
	failure          error
	// room is how much more the batch may grow.
	room int
}

// publishes tells whether the change goes anywhere, itself or as a copy.
func (v *outcome) publishes(extras []extra) bool {
	return !v.dropped || slices.ContainsFunc(extras, func(e extra) bool { return !e.raw })
}

// apply appends items to w.next, with the edits made and in the step's output shape.
// It returns an error when the whole reply is at fault, or the instance must halt.
func (w *work) apply(st *step, items []item, edits *codec.Reader) error {
	clear(w.cells)
	room, number := int(st.stage.limits.Output), uint32(0)
	for _, it := range items {
		if it.raw {
			w.next.carry(&w.now, it)
			continue
		}
		v := outcome{subject: it.subject, op: it.op, room: room}
		if w.readEdits(st, it, number, edits, &v); edits.Err != nil {
			return malformed(edits.Err)
		}
		number++
		before := w.next.size()
		if st.splits {
			// This comes before the plugin's own failure, which it probably explains.
			v.failure = cmp.Or(st.requireReads(w.now.data[it.start:it.end]), v.failure)
		}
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
			if err := w.fail(st, it, v.failure); err != nil {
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
func (w *work) readEdits(st *step, it item, number uint32, r *codec.Reader, v *outcome) {
	w.extras, w.split.edits[abi.Before], w.split.edits[abi.After] = w.extras[:0], w.split.edits[abi.Before][:0], w.split.edits[abi.After][:0]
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
		case codec.EditSet:
			w.readSet(st, it, r, v)
		case codec.EditRow:
			w.readRow(st, it, r, v)
		case codec.EditDrop:
			v.dropped = true
		case codec.EditRoute:
			v.subject = w.readSubject(it, r, v)
		case codec.EditOp:
			v.op = readOp(it, r, v)
		case codec.EditCopy, codec.EditCopyAs:
			copied := extra{subject: w.readSubject(it, r, v)}
			if tag == codec.EditCopyAs {
				copied.op = readOp(it, r, v)
			}
			w.extras = append(w.extras, copied)
			v.room -= it.end - it.start // later, each copy has its own bytes
		case codec.EditEmit:
			w.extras = append(w.extras, extra{subject: w.readSubject(it, r, v), raw: true, message: r.Bytes()})
		case codec.EditFail:
			v.failure = st.stage.reported(r.Bytes())
		default:
			r.Fail(errEditTag)
		}
		if len(w.extras)*itemCost > v.room {
			v.room = -1
		}
	}
}

func (w *work) readSet(st *step, it item, r *codec.Reader, v *outcome) {
	image := r.U8()
	i, c := st.readCell(r, v)
	if !it.op.Has(image) {
		r.Fail(errEditImage)
	}
	if r.Err == nil {
		w.cells[int(image)*len(st.out.Columns)+i], v.touched = c, true
	}
}

// readCell reads an output column and a value for it.
func (p *plan) readCell(r *codec.Reader, v *outcome) (int, cell) {
	i := r.Index(len(p.out.Columns))
	data, state := r.Value()
	if column := &p.out.Columns[i]; r.Err == nil && v.failure == nil && state == abi.Present && !validValue(column.Kind, data) {
		v.failure = unfit(*column)
	}
	return i, cell{data: data, state: state, set: true}
}

func readOp(it item, r *codec.Reader, v *outcome) abi.Op {
	op := abi.Op(r.U8())
	if !it.op.MayBecome(op) && v.failure == nil {
		v.failure = guestErrorf("it turned the operation %s into %s, but a change can become only an insert, an update or a delete", it.op, op)
	}
	return op
}

func (w *work) readSubject(it item, r *codec.Reader, v *outcome) int {
	text := r.Bytes()
	if len(text) == 0 || v.failure != nil {
		return it.subject
	}
	if id, ok := w.subjectIDs[string(text)]; ok {
		return id
	}
	if len(text) > change.MaxSubjectSuffix || !change.ValidSubject(string(text)) {
		// The subject may hold row data, so it is not quoted.
		v.failure = guestErrorf("it gave a subject that is not valid under the output's prefix: "+
			"use up to %d bytes of tokens joined by dots, without *, > or white space", change.MaxSubjectSuffix)
		return it.subject
	}
	v.room -= len(text) + itemCost
	return w.addSubject(string(text))
}
