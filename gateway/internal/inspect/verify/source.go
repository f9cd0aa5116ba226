package verify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var errRawMessages = errors.New("a plugin publishes messages of its own for this table, which cannot be folded into rows")

// readSource publishes the table's rows, as a snapshot would, but to the spool.
func (r *run) readSource(ctx context.Context) error {
	txn, all := &change.Txn{Source: r.Source, ID: "verify", Time: time.Now()}, r.layoutOf(&r.shape.Table)
	var shared, own plugin.Result
	var out format.Buffer
	err := r.Conn.ReadAll(r.route.Shape, func(data []byte, count int) error {
		input := change.Batch{Table: r.route.Shape, Op: abi.Snapshot, Data: data, Index: make([]uint64, count)}
		for i := range input.Index {
			input.Index[i] = uint64(i)
		}
		shared.Reset()
		own.Reset()
		out.Reset()
		if err := r.route.Shared.ProcessParts(ctx, txn, []change.Routed{{Batch: input}}, &shared); err != nil {
			return err
		}
		if err := r.leg.Binding.ProcessParts(ctx, txn, shared.Routed, &own); err != nil {
			return err
		}
		for i := range own.Routed {
			part := &own.Routed[i]
			if part.Raw != nil {
				return errRawMessages
			}
			r.keyRewritten = r.keyRewritten || r.hasPlugins() && !sameKeys(&input, &part.Batch)
			if err := r.leg.Encoder.Rows(&out, txn, part); err != nil {
				return err
			}
		}
		r.Progress.Source.Add(uint64(count))
		return r.addSourceRows(out.Messages, all)
	})
	if err != nil {
		return err
	}
	return r.Conn.CloseView()
}

func (r *run) addSourceRows(messages []format.Message, all layout) error {
	for _, m := range messages {
		var d document
		if err := json.Unmarshal(m.Data, &d); err != nil {
			return err
		}
		for _, row := range d.Rows {
			key, _ := r.keyOf(row.After, nil)
			r.add(record{kind: selected, key: key, values: all.hash(row.After)})
		}
	}
	return r.records.Err
}

// sameKeys reports whether rows have come out of the plugins with the keys that they went in with.
func sameKeys(in, out *change.Batch) bool {
	if len(in.Table.Key) != len(out.Table.Key) {
		return false
	}
	rows := make([]codec.Row, len(in.Index))
	for i, rest := 0, in.Data; i < len(rows); i++ {
		rows[i], rest = codec.CutRow(rest, len(in.Table.Columns))
	}
	rest := out.Data
	for _, index := range out.Index {
		var row codec.Row
		row, rest = codec.CutRow(rest, len(out.Table.Columns))
		for k, column := range out.Table.Key {
			is, _ := row.Value(column, len(out.Table.Columns))
			was, _ := rows[index].Value(in.Table.Key[k], len(in.Table.Columns))
			if !bytes.Equal(is, was) {
				return false
			}
		}
	}
	return true
}
