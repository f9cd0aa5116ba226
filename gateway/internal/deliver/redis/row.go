package redis

import (
	"context"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/redis/go-redis/v9"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
)

// documentWriter cuts the documents of many rows from a few blocks of memory.
type documentWriter struct {
	room  []byte
	table *sink.Table
	// labels holds what stands before each value of the table, such as ,"title":
	labels [][]byte
}

func (w *documentWriter) write(table *sink.Table, row sink.Row) []byte {
	if table != w.table {
		w.table, w.labels = table, nil
		for _, column := range table.Columns {
			w.labels = append(w.labels, append(sqltext.AppendJSON([]byte{','}, []byte(column.Name)), ':'))
		}
	}
	if cap(w.room) < 1<<10 {
		w.room = make([]byte, 0, 64<<10)
	}
	document := w.room
	for i, v := range row {
		document = v.AppendJSON(append(document, w.labels[i]...), table.Columns[i].Kind)
	}
	document = append(document, '}')
	document[0], w.room = '{', document[len(document):]
	return document
}

func (t *target) Get(ctx context.Context, table *sink.Table, ids []string) ([]sink.Row, error) {
	replies := make([]redis.Cmder, len(ids))
	err := t.pipeline(ctx, func(p redis.Pipeliner) {
		for i, id := range ids {
			if t.as == asHash {
				replies[i] = p.HGetAll(ctx, prefix(table)+id)
			} else {
				replies[i] = p.Get(ctx, prefix(table)+id)
			}
		}
	})
	if err != nil && !missing(err) && !otherType(err) {
		return nil, err
	}
	rows := make([]sink.Row, len(ids))
	for i, reply := range replies {
		switch hash, isHash := reply.(*redis.MapStringStringCmd); {
		case missing(reply.Err()):
		case otherType(reply.Err()):
			rows[i] = sink.NewRow(len(table.Columns))
		case reply.Err() != nil:
			return nil, explain(ctx, reply.Err())
		case isHash:
			rows[i] = readHash(table, hash.Val())
		default:
			rows[i] = readDocument(table, reply.(*redis.StringCmd).Val())
		}
	}
	return rows, nil
}

func missing(err error) bool {
	return err == redis.Nil //nolint:errorlint // A wrapped Nil is the answer of a Sentinel that does not know the master.
}

func otherType(err error) bool { return redis.HasErrorPrefix(err, "WRONGTYPE") }

func readDocument(table *sink.Table, document string) sink.Row {
	row := sink.NewRow(len(table.Columns))
	var members map[string]jsontext.Value
	if json.UnmarshalRead(strings.NewReader(document), &members) != nil {
		return row
	}
	for i, column := range table.Columns {
		raw := string(members[column.Name])
		if v, err := sink.ParseJSON(raw, column.Kind); err == nil && string(v.AppendJSON(nil, column.Kind)) == raw {
			row[i] = v
		}
	}
	return row
}

func readHash(table *sink.Table, fields map[string]string) sink.Row {
	if len(fields) == 0 {
		return nil
	}
	row := sink.NewRow(len(table.Columns))
	for i, column := range table.Columns {
		if text, found := fields[column.Name]; found {
			row[i] = sink.Value{Text: text}
		} else if column.Nullable {
			row[i] = sink.Null
		}
	}
	return row
}
