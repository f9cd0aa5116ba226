package jsonformat

import (
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// tableEncoder holds all that can be worked out once for a shape.
type tableEncoder struct {
	*jsonFormat
	table    *change.Table
	head     []byte // the keys from schema to version
	fields   []field
	subjects []string
	// hashed lists the columns that choose a row's partition. With none, all rows go to home.
	hashed []int
	home   int
}

type field struct {
	label []byte // ,"name":
	write writer
}

func (f *jsonFormat) Table(table *change.Table, version int) (format.TableEncoder, error) {
	e := &tableEncoder{
		jsonFormat: f,
		table:      table,
		head:       appendTable(nil, nameOf(table), originOf(table), table, version),
		subjects:   f.subjects(f.subjectOf(nameOf(table))),
	}
	for _, column := range table.Columns {
		e.fields = append(e.fields, field{append(appendText([]byte{','}, column.Name), ':'), f.writerFor(column)})
	}
	if err := e.choosePartitioning(); err != nil {
		return nil, err
	}
	return e, nil
}

func (e *tableEncoder) Rows(out *format.Buffer, txn *change.Txn, rows *change.Routed) error {
	w := messageWriter{tableEncoder: e, out: out, txn: txn, sql: e.sqlField(rows.SQL)}
	if len(e.hashed) > 0 {
		return e.spread(&w, rows)
	}
	w.subject, w.op = e.subject(rows, e.home), rows.Op
	data := rows.Data
	for _, index := range rows.Index {
		var before, after abi.Row
		before, after, data = abi.CutChange(data, rows.Op, len(e.fields))
		w.add(index, before, after)
	}
	w.finish()
	return nil
}

func (e *tableEncoder) subject(rows *change.Routed, partition int) string {
	switch {
	case rows.Subject == "":
		return e.subjects[partition]
	case e.output.Partition.Count == 0:
		return e.output.Prefix + "." + rows.Subject
	}
	return partitionSubject(e.output.Prefix+"."+rows.Subject, partition)
}

// appendChange appends one item of rows. An insert that has a before image is a row that has moved
// between partitions, and takes from that image the columns that the update did not log.
func (e *tableEncoder) appendChange(dst []byte, op abi.Op, before, after abi.Row) []byte {
	switch op {
	case abi.Update:
		dst = e.appendRow(append(dst, `{"before":`...), before, nil)
		dst = e.appendRow(append(dst, `,"after":`...), after, nil)
	case abi.Delete:
		dst = e.appendRow(append(dst, `{"before":`...), before, nil)
	default:
		dst = e.appendRow(append(dst, `{"after":`...), after, before)
	}
	return append(dst, '}')
}

func (e *tableEncoder) appendRow(dst []byte, row, fallback abi.Row) []byte {
	start := len(dst)
	for i := range e.fields {
		value, state := row.Value(i, len(e.fields))
		if state == abi.Absent && fallback != nil {
			value, state = fallback.Value(i, len(e.fields))
		}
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
