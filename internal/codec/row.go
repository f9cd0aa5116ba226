package codec

import (
	"encoding/binary"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Row is one image of a row, read in place: a 32-bit word for each column, then the values
// back to back. A word holds where its value ends, counted from the row's first byte, and two flags.
type Row []byte

const (
	wordSize   = 4
	nullFlag   = 1 << 31
	absentFlag = 1 << 30
	offsetMask = absentFlag - 1

	// MaxRowSize is the size of the largest Row.
	MaxRowSize = offsetMask
)

// Value returns column i of a row that has the given number of columns.
func (r Row) Value(i, columns int) ([]byte, abi.State) {
	word := binary.LittleEndian.Uint32(r[i*wordSize:])
	if word&nullFlag != 0 {
		return nil, abi.Null
	}
	if word&absentFlag != 0 {
		return nil, abi.Absent
	}
	start := uint32(columns * wordSize)
	if i > 0 {
		start = binary.LittleEndian.Uint32(r[(i-1)*wordSize:]) & offsetMask
	}
	return r[start:word:word], abi.Present
}

// CutRow splits the first row off data, which must be well formed.
func CutRow(data []byte, columns int) (row Row, rest []byte) {
	size := binary.LittleEndian.Uint32(data[(columns-1)*wordSize:]) & offsetMask
	return Row(data[:size:size]), data[size:]
}

// CutChange splits the first change off data. An update is two rows and any other change is one.
func CutChange(data []byte, op abi.Op, columns int) (before, after Row, rest []byte) {
	if op == abi.Update || op == abi.Delete {
		before, data = CutRow(data, columns)
	}
	if op != abi.Delete {
		after, data = CutRow(data, columns)
	}
	return before, after, data
}

// StartRow makes room for a new row at the end of buf. For each column in turn,
// append its value, if it has one, and call EndValue.
func StartRow(buf []byte, columns int) (grown []byte, start int) {
	return append(buf, make([]byte, columns*wordSize)...), len(buf)
}

// EndValue closes column i of the row that begins at buf[start].
func EndValue(buf []byte, start, i int, state abi.State) {
	word := uint32(len(buf) - start)
	switch state {
	case abi.Null:
		word |= nullFlag
	case abi.Absent:
		word |= absentFlag
	case abi.Present:
	}
	binary.LittleEndian.PutUint32(buf[start+i*wordSize:], word)
}
