package codec

import (
	"encoding/binary"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Writer builds a message by appending fields to itself.
type Writer []byte

// U8 appends a byte.
func (w *Writer) U8(v uint8) { *w = append(*w, v) }

// Bool appends 1 or 0.
func (w *Writer) Bool(v bool) {
	if v {
		w.U8(1)
	} else {
		w.U8(0)
	}
}

// U32 appends a count, a length or an index.
func (w *Writer) U32(v int) { *w = binary.LittleEndian.AppendUint32(*w, uint32(v)) }

// I64 appends a signed number.
func (w *Writer) I64(v int64) { *w = binary.LittleEndian.AppendUint64(*w, uint64(v)) }

// Bytes appends v after its length.
func (w *Writer) Bytes(v []byte) {
	w.U32(len(v))
	*w = append(*w, v...)
}

// Str appends v after its length.
func (w *Writer) Str(v string) {
	w.U32(len(v))
	*w = append(*w, v...)
}

// Name appends a table's name.
func (w *Writer) Name(schema, table string) {
	w.Str(schema)
	w.Str(table)
}

// Value appends a state and, if that is Present, the data.
func (w *Writer) Value(data []byte, state abi.State) {
	w.U8(uint8(state))
	if state == abi.Present {
		w.Bytes(data)
	}
}

// Indexes appends a list of column numbers.
func (w *Writer) Indexes(indexes []int) {
	w.U32(len(indexes))
	for _, i := range indexes {
		w.U32(i)
	}
}

// Column appends a column's description.
func (w *Writer) Column(c abi.Column) {
	w.Str(c.Name)
	w.Str(c.Type)
	w.U8(uint8(c.Kind))
	w.Bool(c.Nullable)
}

// Columns appends a list of columns.
func (w *Writer) Columns(columns []abi.Column) {
	w.U32(len(columns))
	for _, c := range columns {
		w.Column(c)
	}
}

// Table appends a table's description.
func (w *Writer) Table(t abi.Table) {
	w.Name(t.Schema, t.Name)
	w.Columns(t.Columns)
	w.Indexes(t.Key)
}
