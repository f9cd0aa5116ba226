package plugintest

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func appendRow(buf []byte, row Row, columns []abi.Column) []byte {
	buf, start := codec.StartRow(buf, len(columns))
	for i, c := range columns {
		v := encode(row, c)
		buf = append(buf, v.Data...)
		codec.EndValue(buf, start, i, v.State)
	}
	return buf
}

func encode(row Row, c abi.Column) plugin.Value {
	given, ok := row[c.Name]
	if !ok {
		return plugin.Value{State: abi.Absent}
	}
	if given == nil {
		return plugin.Null()
	}
	text := fmt.Sprint(given)
	if b, ok := given.([]byte); ok {
		text = string(b)
	}
	switch c.Kind {
	case abi.Int:
		return plugin.Int(must(strconv.ParseInt(text, 10, 64)))
	case abi.Uint:
		return plugin.Uint(must(strconv.ParseUint(text, 10, 64)))
	case abi.Float:
		return plugin.Float(float32(must(strconv.ParseFloat(text, 32))))
	case abi.Double:
		return plugin.Double(must(strconv.ParseFloat(text, 64)))
	}
	return plugin.Value{Kind: c.Kind, Data: []byte(text)}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic("plugintest: a value does not suit its column: " + err.Error())
	}
	return v
}

// read sets a column to the next value in r.
func (row Row) read(c abi.Column, r *codec.Reader) {
	data, state := r.Value()
	row.set(c.Name, plugin.Value{Kind: c.Kind, State: state, Data: data})
}

func (row Row) set(name string, v plugin.Value) {
	switch {
	case v.IsAbsent():
		delete(row, name)
	case v.IsNull():
		row[name] = nil
	case v.Kind == abi.Int:
		row[name] = v.Int()
	case v.Kind == abi.Uint:
		row[name] = v.Uint()
	case v.Kind == abi.Float || v.Kind == abi.Double:
		row[name] = v.Float()
	case v.Kind == abi.Bytes || v.Kind == abi.Vector:
		row[name] = bytes.Clone(v.Data)
	default:
		row[name] = v.String()
	}
}
