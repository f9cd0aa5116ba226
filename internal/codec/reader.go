package codec

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

var (
	errShort = errors.New("it ends in the middle of a field")
	errRange = errors.New("a number in it is out of range")
	errUTF8  = errors.New("it holds text that is not valid UTF-8")
)

// Reader takes the fields of a message, which need not be trusted, off the front of Rest.
// After the first fault Err is set, Rest is empty and every field is zero.
type Reader struct {
	Rest []byte
	Err  error
}

// Fail records a fault, unless there is one already.
func (r *Reader) Fail(err error) {
	if r.Err == nil {
		r.Rest, r.Err = nil, err
	}
}

// U8 reads a byte.
func (r *Reader) U8() uint8 {
	if len(r.Rest) < 1 {
		r.Fail(errShort)
		return 0
	}
	v := r.Rest[0]
	r.Rest = r.Rest[1:]
	return v
}

// Enum reads a byte that must not exceed last.
func (r *Reader) Enum(last uint8) uint8 {
	if v := r.U8(); v <= last {
		return v
	}
	r.Fail(errRange)
	return 0
}

// Bool reads a byte that must be 0 or 1.
func (r *Reader) Bool() bool { return r.Enum(1) == 1 }

// U32 reads an unsigned number.
func (r *Reader) U32() uint32 {
	if len(r.Rest) < 4 {
		r.Fail(errShort)
		return 0
	}
	v := binary.LittleEndian.Uint32(r.Rest)
	r.Rest = r.Rest[4:]
	return v
}

// I64 reads a signed number.
func (r *Reader) I64() int64 {
	low := r.U32()
	return int64(r.U32())<<32 | int64(low)
}

// Index reads a number that must be less than limit.
func (r *Reader) Index(limit int) int {
	if v := r.U32(); uint64(v) < uint64(limit) {
		return int(v)
	}
	r.Fail(errRange)
	return 0
}

// Count reads the length of a list, whose items each take at least a byte.
func (r *Reader) Count() int {
	if n := r.U32(); uint64(n) <= uint64(len(r.Rest)) {
		return int(n)
	}
	r.Fail(errShort)
	return 0
}

// Bytes reads bytes in place.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	v := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return v
}

// Str reads a copy of UTF-8 text.
func (r *Reader) Str() string {
	if v := r.Bytes(); utf8.Valid(v) {
		return string(v)
	}
	r.Fail(errUTF8)
	return ""
}

// Value reads a state and, if that is Present, the data in place.
func (r *Reader) Value() ([]byte, abi.State) {
	if state := abi.State(r.Enum(uint8(abi.Absent))); state != abi.Present {
		return nil, state
	}
	return r.Bytes(), abi.Present
}

// Indexes reads a list of numbers, each less than limit, and no more than limit of them.
func (r *Reader) Indexes(limit int) []int {
	var indexes []int
	for range r.Index(limit + 1) {
		indexes = append(indexes, r.Index(limit))
	}
	return indexes
}

// Kind reads a kind.
func (r *Reader) Kind() abi.Kind {
	kind := abi.Kind(r.Enum(uint8(abi.Vector)))
	if kind < abi.Int {
		r.Fail(errRange)
	}
	return kind
}

// Column reads a column's description.
func (r *Reader) Column() abi.Column {
	return abi.Column{Name: r.Str(), Type: r.Str(), Kind: r.Kind(), Nullable: r.Bool()}
}

// Columns reads a list of columns.
func (r *Reader) Columns() []abi.Column {
	var columns []abi.Column
	for n := r.Count(); n > 0 && r.Err == nil; n-- {
		columns = append(columns, r.Column())
	}
	return columns
}

// Table reads a table's description.
func (r *Reader) Table() abi.Table {
	t := abi.Table{Schema: r.Str(), Name: r.Str(), Columns: r.Columns()}
	t.Key = r.Indexes(len(t.Columns))
	return t
}
