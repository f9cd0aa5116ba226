package decode

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

var errShortRow = errors.New("a rows event ends inside a row")

// image is one logged row: a NULL bit for each column that it has, and then their values.
type image struct {
	has   []byte // a bit for each column of the table
	nulls int    // the bytes of NULL bits
	data  []byte
	// diffs has a bit for each JSON column of the table, set if its value is a partial update.
	diffs []byte
}

// walker finds the changes in a rows event.
type walker struct {
	before, after image
	rest          []byte
	op            abi.Op
	partial       bool
}

func (d *Decoder) start(w *walker, r *Rows) error {
	if r.columns != len(d.columns) {
		return fmt.Errorf("a rows event has %d columns and its table map has %d", r.columns, len(d.columns))
	}
	size := bitmapSize(r.columns)
	w.rest, w.op, w.partial = r.Data, r.Op, r.partial
	w.before.setColumns(r.Bitmaps[:size], r.columns)
	w.after.setColumns(r.Bitmaps[len(r.Bitmaps)-size:], r.columns)
	if r.blank {
		w.after.nulls = len(blankRow)
	}
	return nil
}

func (m *image) setColumns(has []byte, columns int) {
	m.has, m.nulls = has, bitmapSize(presentColumns(has, columns))
}

func presentColumns(has []byte, columns int) (count int) {
	for i, b := range has {
		count += bits.OnesCount8(b & byte(1<<min(columns-8*i, 8)-1)) // spare bits may be set
	}
	return count
}

// next moves to the following change and checks that all of it is there.
func (d *Decoder) next(w *walker) error {
	left := len(w.rest)
	if w.op != abi.Insert && !d.cut(w, &w.before) {
		return errShortRow
	}
	if w.partial {
		const partialJSON = 1
		r := reader{rest: w.rest}
		w.after.diffs = nil
		if r.number()&partialJSON != 0 {
			w.after.diffs = r.bytes(uint64(bitmapSize(d.jsonColumns)))
		}
		if w.rest = r.rest; r.short {
			return errShortRow
		}
	}
	if w.op != abi.Delete && !d.cut(w, &w.after) {
		return errShortRow
	}
	if len(w.rest) == left {
		return errRowsEvent
	}
	return nil
}

// cut takes one image off the walker.
func (d *Decoder) cut(w *walker, m *image) bool {
	data, end, seen := w.rest, m.nulls, 0
	if end > len(data) {
		return false
	}
	for i := range d.columns {
		if !bit(m.has, i) {
			continue
		}
		if seen++; bit(data, seen-1) {
			continue
		}
		_, size := d.columns[i].span(data[end:])
		if size > len(data)-end {
			return false
		}
		end += size
	}
	m.data, w.rest = data[:end], data[end:]
	return true
}

// cursor reads the values of an image that has been cut, each column in turn.
type cursor struct{ offset, seen int }

func (c *cursor) next(m *image, i int, col *column) ([]byte, abi.State) {
	if !bit(m.has, i) {
		return nil, abi.Absent
	}
	if c.seen++; bit(m.data, c.seen-1) {
		return nil, abi.Null
	}
	rest := m.data[m.nulls+c.offset:]
	start, end := col.span(rest)
	c.offset += end
	return rest[start:end], abi.Present
}

// value returns the logged bytes of one column.
func (d *Decoder) value(m *image, column int) (raw []byte, state abi.State) {
	var c cursor
	for i := range column + 1 {
		raw, state = c.next(m, i, &d.columns[i])
	}
	return raw, state
}
