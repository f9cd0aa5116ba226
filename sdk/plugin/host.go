package plugin

import (
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin/internal/port"
)

// Level is the importance of a log line.
type Level uint32

// The levels.
const (
	Debug Level = iota
	Info
	Warn
	Error
)

// Log writes a line to Sluice's log. Keep row data out of it.
func Log(level Level, message string) { port.Log(uint32(level), message) }

// Count adds n to one of the plugin's counters, whose name is made of a-z, 0-9 and _.
func Count(name string, n uint64) { port.Count(name, n) }

// Lookup runs a query that the operator declared, once for each key, and returns its columns and each
// key's rows, which may be kept. A key holds the query's parameters. With no keys it gives the columns
// alone, for use in Bind. If the database does not answer, Sluice ends the call and tries again later.
func Lookup(name string, keys ...[]Value) (columns []abi.Column, rows [][][]Value) {
	var w codec.Writer
	w.Str(name)
	w.U32(len(keys))
	for _, key := range keys {
		w.U32(len(key))
		for _, v := range key {
			w.U8(uint8(v.Kind))
			w.Value(v.Data, v.State)
		}
	}
	r := codec.Reader{Rest: port.Lookup(w)}
	columns = r.Columns()
	rows = make([][][]Value, len(keys))
	for k := range rows {
		for range r.Count() {
			var row codec.Row
			row, r.Rest = codec.CutRow(r.Rest, len(columns))
			rows[k] = append(rows[k], values(append(codec.Row(nil), row...), columns))
		}
	}
	return columns, rows
}

func values(row codec.Row, columns []abi.Column) []Value {
	list := make([]Value, len(columns))
	for i, c := range columns {
		data, state := row.Value(i, len(columns))
		list[i] = Value{Kind: c.Kind, State: state, Data: data}
	}
	return list
}
