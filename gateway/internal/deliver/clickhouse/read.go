package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// valuesInQuery keeps a query well under the server's max_ast_elements.
const valuesInQuery = 4000

func (c *target) Get(ctx context.Context, t *sink.Table, ids []string) ([]sink.Row, error) {
	fields, err := c.fields(ctx, t)
	if err != nil {
		return nil, err
	}
	found := make(map[string]sink.Row, len(ids))
	for some := range slices.Chunk(ids, max(valuesInQuery/len(t.Key), 1)) {
		condition := among(keyFields(t, fields), some)
		err := c.rows(ctx, t, fields, condition, func(row sink.Row) error {
			found[sink.JoinKey(t, row)] = row
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	rows := make([]sink.Row, len(ids))
	for i, id := range ids {
		rows[i] = found[id]
	}
	return rows, nil
}

// among returns a condition that holds for the rows with these IDs. It holds for others too, if only their exact values differ.
func among(key []*field, ids []string) string {
	var names, tuples []string
	for _, f := range key {
		names = append(names, quoteName(f.name))
	}
	for _, id := range ids {
		values := sink.SplitKey(id)
		var literals []string
		for n := 0; n < len(values) && len(values) == len(key); n++ {
			if _, held := key[n].append(nil, values[n]); held && values[n].State == abi.Present {
				literals = append(literals, key[n].literal(values[n].Text))
			}
		}
		if len(literals) == len(key) {
			tuples = append(tuples, "("+strings.Join(literals, ", ")+")")
		}
	}
	if len(tuples) == 0 {
		return "0"
	}
	return fmt.Sprintf("(%s) IN (%s)", strings.Join(names, ", "), strings.Join(tuples, ", "))
}

func (c *target) Scan(ctx context.Context, t *sink.Table, visit func(id string) error) error {
	fields, err := c.fields(ctx, t)
	if err != nil {
		return err
	}
	onlyKey := &sink.Table{} // without a Key, all values of a row are joined
	return c.rows(ctx, t, keyFields(t, fields), "1", func(key sink.Row) error { return visit(sink.JoinKey(onlyKey, key)) })
}

func (c *target) rows(ctx context.Context, t *sink.Table, fields []*field, condition string, visit func(sink.Row) error) error {
	sql := fmt.Sprintf("SELECT %s FROM %s FINAL WHERE _deleted = 0 AND %s", columnList(fields), quoteTable(tableName(t)), condition)
	return c.query(ctx, sql, func(r *reader) error {
		row := make(sink.Row, len(fields))
		for i, f := range fields {
			row[i] = f.read(r)
		}
		if r.err != nil {
			return r.err
		}
		return visit(row)
	})
}
