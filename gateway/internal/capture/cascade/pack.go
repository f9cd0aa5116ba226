package cascade

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// A packed value begins with a number: one of these, or else its length plus packedValue.
const (
	packedNull = iota
	packedAbsent
	packedValue
)

// pack appends some columns of a row. No packed list of values is the beginning of another,
// and positive integers keep their order, so that rows with growing keys are stored one after another.
func pack(dst []byte, shape *change.Table, row codec.Row, columns []int) []byte {
	for _, i := range columns {
		value, state := row.Value(i, len(shape.Columns))
		dst = packValue(dst, shape.Columns[i].Kind, value, state)
	}
	return dst
}

func packValue(dst []byte, kind abi.Kind, value []byte, state abi.State) []byte {
	switch {
	case state == abi.Null:
		return append(dst, packedNull)
	case state == abi.Absent:
		return append(dst, packedAbsent)
	case kind != abi.Int && kind != abi.Uint:
		return append(binary.AppendUvarint(dst, uint64(len(value)+packedValue)), value...)
	}
	size := (bits.Len64(binary.LittleEndian.Uint64(value)) + 7) / 8
	dst = append(dst, byte(size+packedValue))
	for i := size - 1; i >= 0; i-- {
		dst = append(dst, value[i])
	}
	return dst
}

// unpack makes a row from all of its columns, which were packed in the given order.
func unpack(shape *change.Table, packed []byte, order []int) codec.Row {
	values := make([]value, len(order))
	for _, i := range order {
		var tag uint64
		switch tag, packed = cutNumber(packed); tag {
		case packedNull:
			values[i].state = abi.Null
		case packedAbsent:
			values[i].state = abi.Absent
		default:
			data := packed[:tag-packedValue]
			if packed = packed[len(data):]; shape.Columns[i].Kind == abi.Int || shape.Columns[i].Kind == abi.Uint {
				data = append(make([]byte, 8-len(data), 8), data...)
				slices.Reverse(data)
			}
			values[i] = value{data, abi.Present}
		}
	}
	return appendRow(nil, len(values), func(i int) value { return values[i] })
}

func cutNumber(data []byte) (uint64, []byte) {
	number, size := binary.Uvarint(data)
	return number, data[size:]
}

// value is one column of a row.
type value struct {
	data  []byte
	state abi.State
}

var absent = value{state: abi.Absent}

func valueOf(shape *change.Table, row codec.Row, column int) value {
	data, state := row.Value(column, len(shape.Columns))
	return value{data, state}
}

func (v value) equal(other value) bool {
	return v.state == other.state && bytes.Equal(v.data, other.data)
}

// has reports whether any of some columns of a row is in a state.
func has(shape *change.Table, row codec.Row, columns []int, state abi.State) bool {
	return slices.ContainsFunc(columns, func(i int) bool { return valueOf(shape, row, i).state == state })
}

// isBlank reports whether an image has none of a shape's columns.
func isBlank(shape *change.Table, row codec.Row) bool {
	for i := range shape.Columns {
		if valueOf(shape, row, i).state != abi.Absent {
			return false
		}
	}
	return true
}

func appendRow(dst []byte, columns int, column func(int) value) []byte {
	dst, start := codec.StartRow(dst, columns)
	for i := range columns {
		v := column(i)
		dst = append(dst, v.data...)
		codec.EndValue(dst, start, i, v.state)
	}
	return dst
}

// widen appends a row that has some of a table's columns as one of the whole table, with the others absent.
func widen(dst []byte, row codec.Row, from []int, wide *change.Table) []byte {
	next := 0
	return appendRow(dst, len(wide.Columns), func(i int) (v value) {
		if next == len(from) || from[next] != wide.From[i] {
			return absent
		}
		v.data, v.state = row.Value(next, len(from))
		next++
		return v
	})
}
