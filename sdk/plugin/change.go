package plugin

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// The operations.
const (
	Insert   = abi.Insert
	Update   = abi.Update
	Delete   = abi.Delete
	Snapshot = abi.Snapshot
)

// Change is one changed row. It and the bytes read from it are valid only during the call that is given it.
// Its fields are for reading: assigning one fails the change. Edit it with its methods and with Row.Set.
type Change struct {
	Op  abi.Op
	Txn *Txn
	// An insert or a snapshot row has only After, and a delete only Before.
	// In an image that does not exist every column is absent, and setting one does nothing.
	Before, After Row

	number int
	edits  *codec.Writer
}

// Row is one image of a change. Reading gives the value that arrived, even after it is set.
type Row struct {
	change *Change
	data   []byte // the row, and all that follow it
	width  int
	image  uint8
	exists bool
}

// load points the images at the first change in rows, and returns the rest.
func (c *Change) load(rows []byte) []byte {
	width := c.After.width
	if width == 0 {
		return nil
	}
	if c.Before.exists {
		c.Before.data, rows = rows, rows[wordAt(rows, width-1)&codec.MaxRowSize:]
	}
	if c.After.exists {
		c.After.data, rows = rows, rows[wordAt(rows, width-1)&codec.MaxRowSize:]
	}
	return rows
}

func (c *Change) all(rows []byte, count int) iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		rest := rows
		for range count {
			if rest = c.load(rest); !yield(c) {
				return
			}
		}
	}
}

func (c *Change) edit(tag uint8) *codec.Writer {
	c.edits.U8(tag)
	c.edits.U32(c.number)
	return c.edits
}

// Latest returns a column's value after the change or, where that is absent, before it.
func (c *Change) Latest(column *Column) Value {
	if v := c.After.Get(column); v.State != abi.Absent {
		return v
	}
	return c.Before.Get(column)
}

// Drop leaves the change out. Its copies and emitted messages still go.
func (c *Change) Drop() { c.edit(codec.EditDrop) }

// SetOp publishes the change as an Insert, an Update or a Delete. An image that the new operation needs and the
// change lacks is a copy of the other. Op and the images still read as they arrived.
// A snapshot's row stays one, but Delete leaves it out.
func (c *Change) SetOp(op abi.Op) { c.edit(codec.EditOp).U8(uint8(op)) }

// Route sends the change to a subject in place of its table's. The subject follows the output's
// prefix; pass values through Token to make them part of it.
func (c *Change) Route(subject string) { c.edit(codec.EditRoute).Str(subject) }

// Copy sends the change, with all that is set in it, to one more subject.
func (c *Change) Copy(subject string) { c.edit(codec.EditCopy).Str(subject) }

// CopyAs is Copy with another operation for the copy alone, as by SetOp.
func (c *Change) CopyAs(subject string, op abi.Op) {
	c.edit(codec.EditCopyAs).Str(subject)
	c.edits.U8(uint8(op))
}

// Emit publishes a message as it is. The empty subject is the change's own.
func (c *Change) Emit(subject string, message []byte) {
	c.edit(codec.EditEmit).Str(subject)
	c.edits.Bytes(message)
}

// Exists tells whether the change has this image.
func (r *Row) Exists() bool { return r.exists }

// Get returns a column's value.
func (r *Row) Get(c *Column) Value {
	if !r.exists || c.read < 0 {
		return Value{Kind: c.Kind, State: abi.Absent}
	}
	// A value that is present is found as by codec.Row.Value, without the call.
	word, start := wordAt(r.data, c.read), uint32(4*r.width)
	if word > codec.MaxRowSize {
		_, state := codec.Row(r.data).Value(c.read, r.width)
		return Value{Kind: c.Kind, State: state}
	}
	if c.read > 0 {
		start = wordAt(r.data, c.read-1) & codec.MaxRowSize
	}
	return Value{Kind: c.Kind, Data: r.data[start:word:word]}
}

// Set gives a column a new value, which must be of its kind.
func (r *Row) Set(c *Column, v Value) {
	if !r.exists || c.out < 0 {
		return
	}
	if v.State != abi.Present || !fits(v.Kind, c.published.Kind) {
		r.setOther(c, v)
		return
	}
	// In WebAssembly a call costs more than all of this, so the commonest edit is written in place.
	const fixed = 15
	edits := r.change.edits
	start, size := len(*edits), fixed+len(v.Data)
	if size > cap(*edits)-start {
		*edits = slices.Grow(*edits, size)
	}
	*edits = (*edits)[:start+size]
	edit := (*edits)[start:]
	head := (*[fixed]byte)(edit)
	head[0], head[5], head[10] = codec.EditSet, r.image, uint8(abi.Present)
	binary.LittleEndian.PutUint32(head[1:], uint32(r.change.number))
	binary.LittleEndian.PutUint32(head[6:], uint32(c.out))
	binary.LittleEndian.PutUint32(head[11:], uint32(len(v.Data)))
	copy(edit[fixed:], v.Data)
}

// setOther sets NULL or absent, and fails the change for a value of the wrong kind.
func (r *Row) setOther(c *Column, v Value) {
	if v.State == abi.Present {
		r.change.edit(codec.EditFail).Str("column " + c.Name + " is " + c.published.Type + ", and was set to another kind of value")
		return
	}
	w := r.change.edit(codec.EditSet)
	w.U8(r.image)
	w.U32(c.out)
	w.Value(nil, v.State)
}

// fits lets text stand for the kinds that are written as text, whose syntax Sluice checks.
func fits(value, column abi.Kind) bool {
	return value == column || value == abi.Text && column >= abi.Decimal && column <= abi.JSON
}

func wordAt(row []byte, i int) uint32 { return binary.LittleEndian.Uint32(row[4*i:]) }
