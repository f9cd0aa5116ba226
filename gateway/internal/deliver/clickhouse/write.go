package clickhouse

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// insert is one table's part of a Write.
type insert struct {
	table   *sink.Table
	fields  []*field
	version uint64
	changes []sink.Change
}

func (c *target) Write(ctx context.Context, version uint64, changes []sink.Change) (refusals []sink.Refusal, err error) {
	if err := c.checkClaim(ctx); err != nil {
		return nil, err
	}
	c.latest = version
	tables, places := sink.ByTable(changes)
	for _, t := range tables {
		fields, err := c.fields(ctx, t)
		if err != nil {
			return nil, err
		}
		refused, err := c.send(ctx, &insert{t, fields, c.offsets[tableName(t)] + version, changes}, places[t])
		if err != nil {
			return nil, err
		}
		refusals = append(refusals, refused...)
	}
	return refusals, nil
}

// send inserts the changes at these places. The server refuses a whole insert for one row that breaks a constraint,
// so that row is found by halves.
func (c *target) send(ctx context.Context, in *insert, places []int) ([]sink.Refusal, error) {
	body, refusals := in.encode(places)
	if body == nil {
		return refusals, nil
	}
	_, err := c.post(ctx, body)
	switch {
	case code(err) != violatedConstraint:
		return refusals, err
	case len(places) == 1:
		return []sink.Refusal{{Index: places[0], Reason: err}}, nil
	}
	first, err := c.send(ctx, in, places[:len(places)/2])
	if err != nil {
		return nil, err
	}
	second, err := c.send(ctx, in, places[len(places)/2:])
	return append(first, second...), err
}

// encode returns the statement with its rows, or nil if it would have none.
func (in *insert) encode(places []int) (body []byte, refusals []sink.Refusal) {
	// With _deleted first, the rows never begin with bytes that the server could take for more of the statement.
	head := fmt.Sprintf("INSERT INTO %s (_deleted, _version, %s) FORMAT RowBinary\n", quoteTable(tableName(in.table)), columnList(in.fields))
	size := len(head)
	for _, i := range places {
		size += 9 + 4*len(in.fields)
		for _, v := range in.changes[i].Row {
			size += len(v.Text)
		}
	}
	body = append(make([]byte, 0, size), head...)
	for _, i := range places {
		row, deleted := in.changes[i].Row, byte(0)
		if row == nil {
			row, deleted = keyRow(in.table, in.changes[i].ID), 1
		}
		longer, unfit := in.appendRow(binary.LittleEndian.AppendUint64(append(body, deleted), in.version), row)
		// A key that the table cannot hold is not in it, so its delete has nothing to do.
		if unfit < 0 && row != nil {
			body = longer
		} else if deleted == 0 {
			refusals = append(refusals, sink.Refusal{Index: i, Column: in.table.Columns[unfit].Name, Reason: in.fields[unfit].refusal(row[unfit])})
		}
	}
	if len(body) == len(head) {
		return nil, refusals
	}
	return body, refusals
}

// appendRow also returns the place of the first value that does not fit, or else -1.
func (in *insert) appendRow(dst []byte, row sink.Row) (_ []byte, unfit int) {
	for i, v := range row {
		var held bool
		if v.State == abi.Absent {
			dst = in.fields[i].appendBlank(dst)
		} else if dst, held = in.fields[i].append(dst, v); !held {
			return nil, i
		}
	}
	return dst, -1
}

// keyRow returns a row that has only its key, or nil if the ID is not of this table.
func keyRow(t *sink.Table, id string) sink.Row {
	values := sink.SplitKey(id)
	if len(values) != len(t.Key) {
		return nil
	}
	row := sink.NewRow(len(t.Columns))
	for n, i := range t.Key {
		row[i] = values[n]
	}
	return row
}

func (f *field) refusal(v sink.Value) error {
	switch {
	case v.State != abi.Present:
		return errors.New("the value is NULL; make the column Nullable in ClickHouse")
	case f.lossy():
		return fmt.Errorf("the type %s does not have this value; add the String column %s%s in ClickHouse, which then keeps its text", f.spelling, exactPrefix, f.name)
	}
	return fmt.Errorf("the type %s does not have this value; give the column a wider type in ClickHouse", f.spelling)
}
