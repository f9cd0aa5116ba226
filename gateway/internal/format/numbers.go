package format

import (
	"encoding/binary"
	"math"
	"strconv"
)

// AppendInt appends the JSON for a signed integer.
func AppendInt(dst, value []byte) []byte {
	return strconv.AppendInt(dst, int64(binary.LittleEndian.Uint64(value)), 10)
}

// AppendUint appends the JSON for an unsigned integer.
func AppendUint(dst, value []byte) []byte {
	return strconv.AppendUint(dst, binary.LittleEndian.Uint64(value), 10)
}

// AppendFloat appends the JSON for a FLOAT.
func AppendFloat(dst, value []byte) []byte {
	return appendShortest(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32)
}

// AppendDouble appends the JSON for a DOUBLE.
func AppendDouble(dst, value []byte) []byte {
	return appendShortest(dst, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64)
}

// appendShortest writes a number as JavaScript does. What JSON has no number for becomes a string.
func appendShortest(dst []byte, number float64, bits int) []byte {
	switch size := math.Abs(number); {
	case math.IsNaN(number):
		return append(dst, `"NaN"`...)
	case math.IsInf(number, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(number, -1):
		return append(dst, `"-Infinity"`...)
	case size == 0 || size >= 1e-6 && size < 1e21:
		return strconv.AppendFloat(dst, number, 'f', -1, bits)
	}
	dst = strconv.AppendFloat(dst, number, 'e', -1, bits)
	if n := len(dst); string(dst[n-3:n-1]) == "-0" { // 1e-07
		dst = append(dst[:n-2], dst[n-1])
	}
	return dst
}
