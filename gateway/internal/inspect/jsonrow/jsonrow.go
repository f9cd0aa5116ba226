// Package jsonrow reads the rows of the json format's messages.
package jsonrow

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"

	"github.com/sluice-cdc/sluice/gateway/internal/format"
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
	switch {
	case kind == abi.Bytes:
		return base64.StdEncoding.AppendDecode(buf, []byte(text))
	case kind == abi.JSON && !json.Valid([]byte(text)): // with nested_json, the document is this string
		return append(buf, value...), nil
	}
	return format.AppendFlat(buf, kind, text)
}

// unquote returns the text of a JSON string, and any other value as it is written.
func unquote(value json.RawMessage) (text string) {
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}
