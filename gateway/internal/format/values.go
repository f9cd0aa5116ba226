package format

import (
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// AppendText appends a value as it is hashed and put in a key: a number's digits, or else its bytes.
func AppendText(dst []byte, kind abi.Kind, value []byte) []byte {
	switch kind {
	case abi.Int:
		return AppendInt(dst, value)
	case abi.Uint:
		return AppendUint(dst, value)
	case abi.Float:
		return AppendFloat(dst, value)
	case abi.Double:
		return AppendDouble(dst, value)
	default:
		return append(dst, value...)
	}
}

// AppendVector appends the JSON for a VECTOR.
func AppendVector(dst, value []byte) []byte {
	dst = append(dst, '[')
	for i := 0; i+4 <= len(value); i += 4 {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = AppendFloat(dst, value[i:])
	}
	return append(dst, ']')
}

// AppendFlat appends the flat form of a number's digits, a VECTOR's JSON, or any other value's bytes.
func AppendFlat(dst []byte, kind abi.Kind, text string) (_ []byte, err error) {
	switch kind {
	case abi.Int:
		n, err := strconv.ParseInt(text, 10, 64)
		return binary.LittleEndian.AppendUint64(dst, uint64(n)), err
	case abi.Uint:
		n, err := strconv.ParseUint(text, 10, 64)
		return binary.LittleEndian.AppendUint64(dst, n), err
	case abi.Float:
		n, err := strconv.ParseFloat(text, 32)
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(n))), err
	case abi.Double:
		n, err := strconv.ParseFloat(text, 64)
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(n)), err
	case abi.Vector:
		var numbers []json.RawMessage
		err = json.Unmarshal([]byte(text), &numbers)
		for i := 0; i < len(numbers) && err == nil; i++ {
			dst, err = AppendFlat(dst, abi.Float, strings.Trim(string(numbers[i]), `"`))
		}
		return dst, err
	default:
		return append(dst, text...), nil
	}
}
