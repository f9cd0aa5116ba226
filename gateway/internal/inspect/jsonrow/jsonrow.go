// Package jsonrow reads the rows of the json format's messages.
package jsonrow

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"strconv"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Row keeps a row's columns in the table's order, which a map would lose.
type Row []Cell

// Cell is one column of a row.
type Cell struct {
	Name  string
	Value json.RawMessage
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Row) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if opening, _ := decoder.Token(); opening != json.Delim('{') {
		return errors.New("a row must be an object")
	}
	for decoder.More() {
		name, err := decoder.Token()
		if err != nil {
			return err
		}
		var c Cell
		c.Name, _ = name.(string)
		if err := decoder.Decode(&c.Value); err != nil {
			return err
		}
		*r = append(*r, c)
	}
	return nil
}

// Get returns nil for an absent column.
func (r Row) Get(name string) json.RawMessage {
	for _, c := range r {
		if c.Name == name {
			return c.Value
		}
	}
	return nil
}

// AppendValue turns a value back into the form that plugins read.
func AppendValue(buf []byte, kind abi.Kind, value json.RawMessage) ([]byte, error) {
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
		buf, err = AppendValue(buf, abi.Float, numbers[i])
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
