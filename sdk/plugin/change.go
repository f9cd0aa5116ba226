package plugin

import (
	"encoding/binary"
	"iter"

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
type Change struct {
	Op  abi.Op
	Txn *Txn
	// An insert or a snapshot row has only After, and a delete only Before.
	// In an image that does not exist every column is absent, and setting one does nothing.
	Before, After Row

	number int
	edits  *abi.Writer
}

// Row is one image of a change. Reading gives the value that arrived, even after it is set.
type Row struct {
	change *Change
	data   abi.Row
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
		c.Before.data, rows = abi.CutRow(rows, width)
	}
	if c.After.exists {
		c.After.data, rows = abi.CutRow(rows, width)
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

func (c *Change) edit(tag uint8) *abi.Writer {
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
func (c *Change) Drop() { c.edit(abi.EditDrop) }

// Route sends the change to a subject in place of its table's. The subject follows the output's
// prefix; pass values through Token to make them part of it.
func (c *Change) Route(subject string) { c.edit(abi.EditRoute).Str(subject) }

// Copy sends the change, with all that is set in it, to one more subject.
func (c *Change) Copy(subject string) { c.edit(abi.EditCopy).Str(subject) }

// Emit publishes a message as it is. The empty subject is the change's own.
func (c *Change) Emit(subject string, message []byte) {
	c.edit(abi.EditEmit).Str(subject)
	c.edits.Bytes(message)
}

// Exists tells whether the change has this image.
func (r *Row) Exists() bool { return r.exists }

// Get returns a column's value.
func (r *Row) Get(c *Column) Value {
	if !r.exists || c.read < 0 {
		return Value{Kind: c.Kind, State: abi.Absent}
	}
	data, state := r.data.Value(c.read, r.width)
	return Value{Kind: c.Kind, State: state, Data: data}
}

// Set gives a column a new value, which must be of its kind.
func (r *Row) Set(c *Column, v Value) {
	if !r.exists || c.out < 0 {
		return
	}
	if v.State == abi.Present && !fits(v.Kind, c.published.Kind) {
		r.change.edit(abi.EditFail).Str("column " + c.Name + " is " + c.published.Type + ", and was set to another kind of value")
		return
	}
	// Growing the reply once for the fixed fields halves the cost of the commonest edit.
	const fixed = 15
	w := append(*r.change.edits, make([]byte, fixed)...)
	head := (*[fixed]byte)(w[len(w)-fixed:])
	head[0], head[5], head[10] = abi.EditSet, r.image, uint8(v.State)
	binary.LittleEndian.PutUint32(head[1:], uint32(r.change.number))
	binary.LittleEndian.PutUint32(head[6:], uint32(c.out))
	if v.State != abi.Present {
		*r.change.edits = w[:len(w)-4]
		return
	}
	binary.LittleEndian.PutUint32(head[11:], uint32(len(v.Data)))
	*r.change.edits = append(w, v.Data...)
}

// fits lets text stand for the kinds that are written as text, whose syntax Sluice checks.
func fits(value, column abi.Kind) bool {
	return value == column || value == abi.Text && column >= abi.Decimal && column <= abi.JSON
}
