package jsonformat

import (
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// tableEncoder holds all that can be worked out once for a shape.
type tableEncoder struct {
	*jsonFormat
	head   []byte // the keys from schema to version
	fields []field
	router *format.Router
}

type field struct {
	label []byte // ,"name":
	write writer
}

func (f *jsonFormat) Table(table *change.Table, version int) (format.TableEncoder, error) {
	router, err := format.NewRouter(f.output, table)
	if err != nil {
		return nil, err
	}
	e := &tableEncoder{jsonFormat: f, head: appendTable(nil, nameOf(table), originOf(table), table, version), router: router}
	for _, column := range table.Columns {
		e.fields = append(e.fields, field{append(appendText([]byte{','}, column.Name), ':'), f.writerFor(column)})
	}
	return e, nil
}

func (e *tableEncoder) Rows(out *format.Buffer, txn *change.Txn, rows *change.Routed) error {
	w := messageWriter{tableEncoder: e, out: out, txn: txn, notes: e.appendSQL(appendCause(nil, rows.Cause), rows.SQL)}
	return e.router.Rows(out, rows, func(run format.Run) {
		w.op = run.Op
		for i := range run.Changes {
			c := &run.Changes[i]
			w.add(c.Index, c.Before, c.After)
		}
		w.finish()
	})
}

// appendChange appends one item of rows.
func (e *tableEncoder) appendChange(dst []byte, op abi.Op, before, after codec.Row) []byte {
	switch op {
	case abi.Update:
		dst = e.appendRow(append(dst, `{"before":`...), before)
		dst = e.appendRow(append(dst, `,"after":`...), after)
	case abi.Delete:
		dst = e.appendRow(append(dst, `{"before":`...), before)
	default:
		dst = e.appendRow(append(dst, `{"after":`...), after)
	}
	return append(dst, '}')
}

func (e *tableEncoder) appendRow(dst []byte, row codec.Row) []byte {
	start := len(dst)
	for i := range e.fields {
		value, state := row.Value(i, len(e.fields))
		switch f := &e.fields[i]; state {
		case abi.Present:
			dst = f.write(append(dst, f.label...), value)
		case abi.Null:
			dst = append(append(dst, f.label...), "null"...)
		case abi.Absent:
		}
	}
	if len(dst) == start {
		return append(dst, "{}"...)
	}
	dst[start] = '{' // in place of the first comma
	return append(dst, '}')
}
