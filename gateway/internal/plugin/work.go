package plugin

import (
	"cmp"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// flow is a batch between two plugins. It stays one list, whatever the subjects, so
// that changes keep their order even if a later plugin brings their subjects together.
type flow struct {
	items []item
	data  []byte
}

// item is a change, a copy of one or an emitted message.
type item struct {
	index      uint64
	start, end int // of its bytes in data; a copy shares its change's
	subject    int // in work.subjects
	op         abi.Op
	raw        bool
	// part orders the items once the last plugin is done.
	part int32
}

// itemCost is what an item counts for against the limit on output.
const itemCost = 40

func (f *flow) size() int { return len(f.data) + itemCost*len(f.items) }

func (f *flow) rows() (n int) {
	for i := range f.items {
		if !f.items[i].raw {
			n++
		}
	}
	return n
}

func (f *flow) truncate(items, data int) { f.items, f.data = f.items[:items], f.data[:data] }

// cutRun splits off the leading items whose changes have one operation, which one call can take.
func cutRun(items []item) (run, rest []item) {
	var op abi.Op
	for i := range items {
		if it := &items[i]; !it.raw {
			if op != 0 && it.op != op {
				return items[:i], items[i:]
			}
			op = it.op
		}
	}
	return items, nil
}

// add appends it with a copy of data as its bytes.
func (f *flow) add(it item, data []byte) {
	it.start, it.end = len(f.data), len(f.data)+len(data)
	f.items, f.data = append(f.items, it), append(f.data, data...)
}

// room returns data, grown at once for an edited copy of a long item.
func (f *flow) room(it item) []byte {
	if size := it.end - it.start; size >= change.MeasuredRow {
		return slices.Grow(f.data, size+size/64)
	}
	return f.data
}

func (f *flow) carry(from *flow, it item) { f.add(it, from.data[it.start:it.end]) }

// list appends an item for each change of a batch whose data is at f.data[start].
func (f *flow) list(batch *change.Batch, start, subject, width int) {
	for _, index := range batch.Index {
		before, after, _ := codec.CutChange(f.data[start:], batch.Op, width)
		end := start + len(before) + len(after)
		f.items = append(f.items, item{index: index, start: start, end: end, subject: subject, op: batch.Op})
		start = end
	}
}

// work is the scratch space for one batch's way through a chain.
type work struct {
	txn       *change.Txn
	now, next flow
	// edited is false while now.data is still the caller's, and spare is then the buffer that it displaced.
	edited bool
	spare  []byte
	failed []Failure
	// halted means that the error on its way up is final, so no change is to be blamed for it.
	halted bool
	// timeouts counts the changes on which the plugin at hand ran out of time.
	timeouts int

	subjects   []string
	subjectIDs map[string]int

	request codec.Writer
	cells   []cell // for each output column of the before image, then of the after image
	extras  []extra
	split   split
}

func (w *work) begin(txn *change.Txn, in *change.Routed, width int) {
	if w.edited {
		w.spare = w.now.data
	}
	w.txn, w.edited, w.halted, w.failed = txn, false, false, w.failed[:0]
	w.subjects = append(w.subjects[:0], in.Subject)
	clear(w.subjectIDs)
	w.now = flow{items: w.now.items[:0], data: in.Data}
	w.now.list(&in.Batch, 0, 0, width)
}

// join begins with the parts of one batch, in the order of their changes.
func (w *work) join(txn *change.Txn, parts []change.Routed, width int) {
	w.begin(txn, &change.Routed{}, width)
	w.now.data, w.spare, w.edited = w.spare[:0], nil, true
	for i := range parts {
		part := &parts[i]
		subject, known := w.subjectIDs[part.Subject]
		if !known && part.Subject != "" {
			subject = w.addSubject(part.Subject)
		}
		if start := len(w.now.data); part.Raw == nil {
			w.now.data = append(w.now.data, part.Data...)
			w.now.list(&part.Batch, start, subject, width)
		} else {
			w.now.add(item{index: part.Index[0], subject: subject, raw: true}, part.Raw)
		}
	}
	slices.SortStableFunc(w.now.items, func(a, b item) int { return cmp.Compare(a.index, b.index) })
}

func (w *work) addSubject(subject string) (id int) {
	if w.subjectIDs == nil {
		w.subjectIDs = map[string]int{}
	}
	id = len(w.subjects)
	w.subjects, w.subjectIDs[subject] = append(w.subjects, subject), id
	return id
}

func (w *work) prepare(st *step) {
	w.next.truncate(0, 0)
	w.timeouts = 0
	cells := 2 * len(st.out.Columns)
	w.cells = slices.Grow(w.cells[:0], cells)[:cells]
}

// advance makes a plugin's output the next one's input. A failed change takes with it all
// that earlier plugins made of it, so that replaying its dead letter repeats nothing.
func (w *work) advance(failed []Failure) {
	w.now, w.next = w.next, w.now
	if !w.edited {
		w.next.data, w.spare, w.edited = w.spare, nil, true
	}
	if len(failed) == 0 {
		return
	}
	gone := make(map[uint64]bool, len(failed))
	w.failed = w.failed[:len(w.failed)-len(failed)]
	for _, f := range failed {
		if !gone[f.Index] {
			gone[f.Index] = true
			w.failed = append(w.failed, f)
		}
	}
	w.now.items = slices.DeleteFunc(w.now.items, func(it item) bool { return gone[it.index] })
}
