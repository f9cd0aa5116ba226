package plugin

import (
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// maxRetained is the most memory that a Result keeps after one large batch.
const maxRetained = 8 << 20

// Result collects what Process makes. Its parts are valid until Reset, and
// while the batches given to Process are, whose memory they may share. The zero value is ready.
type Result struct {
	Routed []change.Routed
	Failed []Failure

	// The parts point into these. They only grow, so earlier parts stay valid.
	data    []byte
	indexes []uint64
	work    work
}

// Failure is a change that a plugin failed on. Nothing made from it is in Routed.
type Failure struct {
	Plugin string
	// Reason may quote the row, and the text of Err is safe to log.
	Reason string
	Err    error
	// Crash is as in Error.
	Crash bool
	// DeadLetter is true for on_error: dead_letter, and false for skip.
	DeadLetter bool
	// Index is the change's entry in the batch's Index.
	Index uint64
}

// Reset empties r and keeps its memory for reuse.
func (r *Result) Reset() {
	w := &r.work
	if !w.edited {
		w.now.data = nil
	}
	if cap(r.data)+cap(w.now.data)+cap(w.next.data)+cap(w.spare)+cap(w.request)+w.split.retained() > maxRetained {
		*r = Result{}
		return
	}
	clear(r.Routed)
	clear(w.cells[:cap(w.cells)]) // these would keep a guest's memory alive
	clear(w.extras[:cap(w.extras)])
	w.split.edits, w.split.cells = [2][][]byte{}, nil
	r.Routed, r.Failed, r.data, r.indexes, w.txn = r.Routed[:0], r.Failed[:0], r.data[:0], r.indexes[:0], nil
}

// gather cuts the finished flow into parts, which are like part but for their content and subject.
func (r *Result) gather(part change.Routed) {
	w := &r.work
	items := w.now.items
	if len(w.subjects) > 1 {
		w.groupBySubject(part.Table, part.Op)
	}
	for len(items) > 0 {
		first, n := items[0], 1
		for !first.raw && n < len(items) && !items[n].raw && items[n].subject == first.subject && items[n].op == first.op {
			n++
		}
		indexStart := len(r.indexes)
		for _, it := range items[:n] {
			r.indexes = append(r.indexes, it.index)
		}
		part.Subject, part.Index = w.subjects[first.subject], slices.Clip(r.indexes[indexStart:])
		part.Data, part.Raw = r.bytesOf(items[:n]), nil
		if !first.raw {
			part.Op = first.op
		} else if part.Data, part.Raw = nil, part.Data; part.Raw == nil {
			part.Raw = []byte{}
		}
		r.Routed = append(r.Routed, part)
		items = items[n:]
	}
	if len(w.now.data) >= change.MeasuredRow { // parts may point into it
		w.now.data = nil
	}
}

// bytesOf returns the bytes of items back to back. Those of a long flow stay where they are, if they can.
func (r *Result) bytesOf(items []item) []byte {
	data, end := r.work.now.data, items[0].start
	inPlace := len(data) >= change.MeasuredRow
	for i := 0; inPlace && i < len(items); i++ {
		inPlace, end = items[i].start == end, items[i].end
	}
	if inPlace {
		return data[items[0].start:end:end]
	}
	start := len(r.data)
	for _, it := range items {
		r.data = append(r.data, data[it.start:it.end]...)
	}
	return slices.Clip(r.data[start:])
}

// groupBySubject brings each subject's items together, in their order. A subject gets a further part where
// the operation changes, and where a row that moves would otherwise arrive before it has left its old subject.
func (w *work) groupBySubject(table *change.Table, op abi.Op) {
	// A plugin may name the subject that the batch came with.
	own := w.subjects[0]
	if own == "" {
		own = change.SubjectToken(table.Schema) + "." + change.SubjectToken(table.Name)
	}
	if alias, ok := w.subjectIDs[own]; ok {
		for i := range w.now.items {
			if it := &w.now.items[i]; it.subject == alias {
				it.subject = 0
			}
		}
	}
	type part struct {
		number int32
		op     abi.Op
	}
	latest := make([]part, len(w.subjects))
	for i := range latest {
		latest[i] = part{int32(i), op}
	}
	next := int32(len(latest))
	var deleted item // the last part that deletes the change at hand
	for i := range w.now.items {
		it := &w.now.items[i]
		p := &latest[it.subject]
		if !it.raw && (it.op != p.op || it.op == abi.Insert && it.index == deleted.index && p.number < deleted.part) {
			*p = part{next, it.op}
			next++
		}
		if it.part = p.number; it.op == abi.Delete && (it.index != deleted.index || it.part > deleted.part) {
			deleted = *it
		}
	}
	slices.SortStableFunc(w.now.items, func(a, b item) int { return int(a.part - b.part) })
}
