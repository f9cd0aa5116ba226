package change

import (
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// IsWhole reports whether the binlog left no column out of a row.
func IsWhole(row codec.Row, columns int) bool {
	for i := range columns {
		if _, state := row.Value(i, columns); state == abi.Absent {
			return false
		}
	}
	return true
}

// AppendUpdated appends a row as an update leaves it: the columns of its after image, and the others as they were.
func AppendUpdated(dst []byte, row, after codec.Row, columns int) []byte {
	dst, start := codec.StartRow(dst, columns)
	for i := range columns {
		value, state := after.Value(i, columns)
		if state == abi.Absent {
			value, state = row.Value(i, columns)
		}
		dst = append(dst, value...)
		codec.EndValue(dst, start, i, state)
	}
	return dst
}
