package sqldb

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// The numbers of the types that arrays are sent in.
const (
	oidBytea = 17
	oidText  = 25
)

// unnest sends rows as an array for each column. It returns the relation that they make, and each column's value in it.
func unnest(columns []*column, rows []sink.Row) (from string, values []string, parameters [][]byte) {
	var arrays, aliases []string
	for i, c := range columns {
		element, oid, size := "text", uint32(oidText), 20+4*len(rows)
		if c.kind == abi.Bytes {
			element, oid = "bytea", oidBytea
		}
		for _, row := range rows {
			size += len(row[i].Text)
		}
		array := make([]byte, 0, size)
		for _, field := range []uint32{1, 1, oid, uint32(len(rows)), 1} { // one dimension, which may have NULLs and counts from 1
			array = binary.BigEndian.AppendUint32(array, field)
		}
		for _, row := range rows {
			if row[i].State != abi.Present {
				array = binary.BigEndian.AppendUint32(array, math.MaxUint32)
			} else {
				array = append(binary.BigEndian.AppendUint32(array, uint32(len(row[i].Text))), row[i].Text...)
			}
		}
		// A cast to a type with a size would cut the value.
		cast := c.base
		if c.padded {
			cast = "bpchar"
		}
		parameters, values = append(parameters, array), append(values, fmt.Sprintf("given.c%d::%s", i, cast))
		arrays, aliases = append(arrays, fmt.Sprintf("unnest($%d::%s[])", i+1, element)), append(aliases, fmt.Sprintf("c%d", i))
	}
	// In a select list the arrays are read side by side, with no copy of each in between.
	return "(SELECT " + strings.Join(arrays, ", ") + ") given (" + strings.Join(aliases, ", ") + ")", values, parameters
}

// manyRows is where it pays to ask whether COPY will do.
const manyRows = 500

// areNew reports whether no stored key lies between the lowest and the highest of some rows, as in a first copy or a run of inserts.
func (p *postgresDB) areNew(ctx context.Context, t *table, rows []sink.Row) (bool, error) {
	if !t.unique {
		return true, nil // its rows are deleted before they are put
	}
	first, keys := t.Key[0], make([]sink.Row, len(rows))
	for i, row := range rows {
		keys[i] = row[first : first+1]
	}
	from, values, parameters := unnest(t.key[:1], keys)
	statement := fmt.Sprintf(`WITH keys AS (SELECT %s AS k FROM %s) SELECT 1 FROM %s
		WHERE %s BETWEEN (SELECT k FROM keys ORDER BY 1 LIMIT 1) AND (SELECT k FROM keys ORDER BY 1 DESC LIMIT 1) ORDER BY %[4]s LIMIT 1`,
		values[0], from, t.quoted, t.key[0].quoted)
	none := true
	err := p.call(ctx, statement, parameters, func(sink.Row) error { none = false; return nil })
	return none, err
}

var copyEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// copy takes half the work of an INSERT, but cannot replace a row.
func (p *postgresDB) copy(ctx context.Context, t *table, rows []sink.Row) error {
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		text := bufio.NewWriterSize(writer, 64<<10)
		for _, row := range rows {
			for i, v := range row {
				if i > 0 {
					_ = text.WriteByte('\t')
				}
				switch {
				case v.State != abi.Present:
					_, _ = text.WriteString(`\N`)
				case t.columns[i].kind == abi.Bytes:
					_, _ = fmt.Fprintf(text, `\\x%x`, v.Text)
				default:
					_, _ = copyEscapes.WriteString(text, v.Text)
				}
			}
			_ = text.WriteByte('\n')
		}
		_ = writer.CloseWithError(text.Flush())
	}()
	_, err := p.conn.CopyFrom(ctx, reader, "COPY "+t.quoted+" ("+names(t.columns)+") FROM STDIN")
	return err
}

func (p *postgresDB) put(ctx context.Context, t *table, rows []sink.Row) error {
	// A prepared table may have what COPY does not take, such as generated columns and policies.
	if t.Own && len(rows) >= manyRows {
		if ok, err := p.areNew(ctx, t, rows); err != nil {
			return p.explain(t, err)
		} else if ok {
			return p.explain(t, p.copy(ctx, t, rows))
		}
	}
	from, values, parameters := unnest(t.columns, rows)
	var into, selected, updates []string
	for i, c := range t.columns {
		if c.generated {
			continue
		}
		if into, selected = append(into, c.quoted), append(selected, values[i]); named(t.key, c.name) < 0 {
			updates = append(updates, c.quoted+" = excluded."+c.quoted)
		}
	}
	statement := "INSERT INTO " + t.quoted + " AS stored (" + strings.Join(into, ", ") + ") OVERRIDING SYSTEM VALUE SELECT " + strings.Join(selected, ", ") + " FROM " + from
	switch {
	case t.unique && updates == nil:
		statement += " ON CONFLICT (" + names(t.key) + ") DO NOTHING"
	case t.unique:
		statement += " ON CONFLICT (" + names(t.key) + ") DO UPDATE SET " + strings.Join(updates, ", ")
	}
	return p.explain(t, p.call(ctx, statement, parameters, nil))
}

// matching returns a relation of keys, and the condition on which it joins the table.
func matching(t *table, keys []sink.Row) (from, condition string, parameters [][]byte) {
	from, values, parameters := unnest(t.key, keys)
	for i, c := range t.key {
		switch stored := "stored." + c.quoted; {
		case len(keys) == 1 && keys[0][i].State != abi.Present:
			values[i] = stored + " IS NULL"
		case c.base == "json" || len(t.Key) == 0 && (c.kind == abi.Float || c.kind == abi.Double || c.kind == abi.Vector):
			values[i] = stored + "::text = " + values[i] + "::text" // json has no =, and 0 and -0 differ
		default:
			values[i] = stored + " = " + values[i]
		}
	}
	return from, strings.Join(values, " AND "), parameters
}

func (p *postgresDB) remove(ctx context.Context, t *table, keys []sink.Row) error {
	// A row that the sink did not write may have a NULL in its key, which needs a condition of its own.
	count := len(keys)
	if len(t.Key) == 0 || slices.ContainsFunc(keys, func(key sink.Row) bool { return slices.Contains(key, sink.Null) }) {
		count = 1
	}
	for some := range slices.Chunk(keys, count) {
		from, condition, parameters := matching(t, some)
		statement := "DELETE FROM " + t.quoted + " stored USING " + from + " WHERE " + condition
		if len(t.Key) == 0 {
			statement = fmt.Sprintf("DELETE FROM %s WHERE (tableoid, ctid) = (SELECT stored.tableoid, stored.ctid FROM %[1]s stored, %s WHERE %s LIMIT 1)", t.quoted, from, condition)
		}
		if err := p.call(ctx, statement, parameters, nil); err != nil {
			return p.explain(t, err)
		}
	}
	return nil
}

func (p *postgresDB) read(ctx context.Context, t *table, columns []*column, keys []sink.Row, visit func(sink.Row) error) error {
	statement := "SELECT " + list(columns, ", ", func(c *column) string {
		switch {
		case c.base == "boolean":
			return "stored." + c.quoted + "::integer"
		case c.padded:
			return "stored." + c.quoted + "::text"
		}
		return "stored." + c.quoted
	}) + " FROM " + t.quoted + " stored"
	if keys == nil {
		return p.explain(t, p.query(ctx, statement, visit))
	}
	from, condition, parameters := matching(t, keys)
	return p.explain(t, p.call(ctx, statement+", "+from+" WHERE "+condition, parameters, visit))
}
