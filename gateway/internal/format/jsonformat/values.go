package jsonformat

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// writer appends the JSON for one flat value.
type writer func(dst, value []byte) []byte

func (f *jsonFormat) writerFor(column abi.Column) writer {
	switch column.Kind {
	case abi.Int, abi.Uint:
		write := appendInt
		if column.Kind == abi.Uint {
			write = appendUint
		}
		if f.output.BigintAsString && exceedsDouble(column.Type) {
			return func(dst, value []byte) []byte { return append(write(append(dst, '"'), value), '"') }
		}
		return write
	case abi.Float:
		return appendFloat
	case abi.Double:
		return appendDouble
	case abi.Bytes:
		return appendBase64
	case abi.Vector:
		return appendVector
	case abi.JSON:
		if f.output.NestedJSON {
			return appendNested
		}
	default:
	}
	return sqltext.AppendJSON
}

// exceedsDouble reports whether an integer type has values that JavaScript's numbers cannot hold.
func exceedsDouble(sqlType string) bool {
	sqlType = strings.ToLower(sqlType)
	var bits int
	_, err := fmt.Sscanf(sqlType, "bit(%d)", &bits)
	return strings.HasPrefix(sqlType, "bigint") || err == nil && bits > 53
}

func appendInt(dst, value []byte) []byte {
	return strconv.AppendInt(dst, int64(binary.LittleEndian.Uint64(value)), 10)
}

func appendUint(dst, value []byte) []byte {
	return strconv.AppendUint(dst, binary.LittleEndian.Uint64(value), 10)
}

func appendFloat(dst, value []byte) []byte {
	return appendShortest(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32)
}

func appendDouble(dst, value []byte) []byte {
	return appendShortest(dst, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64)
}

// appendShortest spells a number as JavaScript does. What JSON has no number for becomes a string.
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

func appendBase64(dst, value []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), value), '"')
}

func appendVector(dst, value []byte) []byte {
	dst = append(dst, '[')
	for i := 0; i+4 <= len(value); i += 4 {
		dst = appendFloat(comma(dst, i), value[i:])
	}
	return append(dst, ']')
}

// appendNested appends a document as it is, but on one line. Text that is not JSON, which
// only a plugin can make, stays a string so that it cannot break the message around it.
func appendNested(dst, document []byte) []byte {
	start := len(dst)
	if bytes.ContainsAny(document, "\r\n") {
		dst = appendOneLine(dst, document)
	} else {
		dst = append(dst, document...)
	}
	if !json.Valid(dst[start:]) {
		return sqltext.AppendJSON(dst[:start], document)
	}
	return dst
}

// appendOneLine also escapes the bare line breaks that MySQL 5.7 puts in a long binary string.
func appendOneLine(dst, document []byte) []byte {
	var inString, escaped bool
	for _, b := range document {
		switch {
		case b == '\n' && inString:
			dst = append(dst, `\n`...)
		case (b == '\n' || b == '\r') && !inString:
			dst = append(dst, ' ')
		default:
			dst = append(dst, b)
		}
		inString = inString != (b == '"' && !escaped)
		escaped = b == '\\' && !escaped
	}
	return dst
}
