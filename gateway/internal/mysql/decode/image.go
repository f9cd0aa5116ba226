package decode

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var errShortRow = errors.New("a rows event ends inside a row")

// image is one logged row: a NULL bit for each column that it has, and then their values.
type image struct {
	has   []byte // a bit for each column of the table
	nulls int    // the bytes of NULL bits
	data  []byte
	// A complete image has every column. A dense one has, besides, no NULL.
	complete, dense bool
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
	count := presentColumns(has, columns)
	m.has, m.nulls, m.complete = has, bitmapSize(count), count == columns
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
		r := binlog.Fields{Rest: w.rest}
		w.after.diffs = nil
		if r.Packed()&partialJSON != 0 {
			w.after.diffs = r.Bytes(bitmapSize(d.jsonColumns))
		}
		if w.rest = r.Rest; r.Short {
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
	data, end := w.rest, m.nulls
	if end > len(data) {
		return false
	}
	if m.dense = m.complete && noneSet(data, len(d.columns)); m.dense {
		for _, e := range d.denseExtents {
			end = e.skip(data, end)
		}
	} else {
		seen := 0
		for i := range d.columns {
			if !bit(m.has, i) {
				continue
			}
			if seen++; !bit(data, seen-1) {
				end = d.columns[i].skip(data, end)
			}
		}
	}
	if end > len(data) {
		return false
	}
	m.data, w.rest = data[:end], data[end:]
	return true
}

func noneSet(bitmap []byte, count int) bool {
	for ; count > 8; count, bitmap = count-8, bitmap[1:] {
		if bitmap[0] != 0 {
			return false
		}
	}
	return bitmap[0]<<uint(8-count) == 0
}

// extent measures logged values: size bytes, and then a string with a length of prefix bytes.
// A column has one or the other.
type extent struct{ size, prefix int }

// skip returns the end of what starts at data[at]. If that is cut short, the end is past that of data.
func (e extent) skip(data []byte, at int) int {
	at += e.size
	end := at + e.prefix
	if end <= len(data) {
		for i, b := range data[at:end] {
			end += int(b) << (8 * uint(i) & 31)
		}
	}
	return end
}

// joinExtents measures a whole row in one step for each string.
func joinExtents(columns []column) []extent {
	joined := []extent{{}}
	for i := range columns {
		if joined[len(joined)-1].prefix > 0 {
			joined = append(joined, extent{})
		}
		last := &joined[len(joined)-1]
		last.size, last.prefix = last.size+columns[i].size, columns[i].prefix
	}
	return joined
}

// cursor reads the values of an image that has been cut, each column in turn.
type cursor struct{ offset, seen int }

func (c *cursor) state(m *image, i int) abi.State {
	if m.dense {
		return abi.Present
	}
	if !bit(m.has, i) {
		return abi.Absent
	}
	if c.seen++; bit(m.data, c.seen-1) {
		return abi.Null
	}
	return abi.Present
}

// take returns the value of a column whose state is Present.
func (c *cursor) take(m *image, e extent) []byte {
	start := c.offset + e.prefix
	c.offset = e.skip(m.data, c.offset)
	return m.data[start:c.offset]
}

// value returns the logged bytes of one column.
func (d *Decoder) value(m *image, column int) (raw []byte, state abi.State) {
	c := cursor{offset: m.nulls}
	for i := range column + 1 {
		if raw, state = nil, c.state(m, i); state == abi.Present {
			raw = c.take(m, d.columns[i].extent)
		}
	}
	return raw, state
}

func littleEndian(data []byte) (n uint64) {
	for i := len(data) - 1; i >= 0; i-- {
		n = n<<8 | uint64(data[i])
	}
	return n
}

func bigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

func bit(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }

func bitmapSize(bits int) int { return (bits + 7) >> 3 }
