package plugindev

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// appendRow turns a row of a json message back into the form that plugins read.
func appendRow(buf []byte, columns []abi.Column, image object) ([]byte, error) {
	values := make([]json.RawMessage, len(columns))
	for _, m := range image {
		i := indexOf(columns, m.name)
		if i < 0 {
			return nil, fmt.Errorf("column %s is not among the columns of the ddl message before it", m.name)
		}
		values[i] = m.value
	}
	buf, start := codec.StartRow(buf, len(columns))
	for i, value := range values {
		state := abi.Present
		var err error
		switch {
		case value == nil:
			state = abi.Absent
		case string(value) == "null":
			state = abi.Null
		default:
			if buf, err = appendValue(buf, columns[i].Kind, value); err != nil {
				return nil, fmt.Errorf("the value of column %s is not a valid %s", columns[i].Name, columns[i].Type)
			}
		}
		codec.EndValue(buf, start, i, state)
	}
	return buf, nil
}

func indexOf(columns []abi.Column, name string) int {
	return slices.IndexFunc(columns, func(c abi.Column) bool { return c.Name == name })
}

func appendValue(buf []byte, kind abi.Kind, value json.RawMessage) ([]byte, error) {
	text := unquote(value) // with bigint_as_string, a number is quoted too
	switch kind {
	case abi.Int:
		n, err := strconv.ParseInt(text, 10, 64)
		return binary.LittleEndian.AppendUint64(buf, uint64(n)), err
	case abi.Uint:
		n, err := strconv.ParseUint(text, 10, 64)
		return binary.LittleEndian.AppendUint64(buf, n), err
	case abi.Float:
		n, err := strconv.ParseFloat(text, 32)
		return binary.LittleEndian.AppendUint32(buf, math.Float32bits(float32(n))), err
	case abi.Double:
		n, err := strconv.ParseFloat(text, 64)
		return binary.LittleEndian.AppendUint64(buf, math.Float64bits(n)), err
	case abi.Bytes:
		return base64.StdEncoding.AppendDecode(buf, []byte(text))
	case abi.Vector:
		return appendVector(buf, value)
	case abi.JSON:
		if !json.Valid([]byte(text)) { // with nested_json, the document is this string
			return append(buf, value...), nil
		}
	default:
	}
	return append(buf, text...), nil
}

func appendVector(buf []byte, value json.RawMessage) ([]byte, error) {
	var numbers []json.RawMessage
	err := json.Unmarshal(value, &numbers)
	for i := 0; i < len(numbers) && err == nil; i++ {
		buf, err = appendValue(buf, abi.Float, numbers[i])
	}
	return buf, err
}

// unquote returns the text of a JSON string, and any other value as it is written.
func unquote(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
