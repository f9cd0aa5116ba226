package pipeline

import (
	"context"
	"encoding/json"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// step ends the open transaction, if there is one, and only then moves the cursor.
func (e *emitter) step(ctx context.Context, it *item) error {
	var id string
	if it.txn != nil {
		id = it.txn.ID
		if err := e.commit(ctx, it.first); err != nil {
			return err
		}
		e.Stats.Transactions.Add(1)
	}
	if !it.step.Time.IsZero() {
		e.Stats.Reached.Store(it.step.Time.UnixNano())
	}
	e.Writer.Advance(e.Name, id, it.step, it.schema)
	return nil
}

func (e *emitter) commit(ctx context.Context, rows uint64) error {
	final := -1
	for i := range e.lanes {
		if err := e.addCommitRecord(ctx, i, rows); err != nil {
			return err
		}
		if e.lanes[i].holding {
			final = i
		}
	}
	for i := range e.lanes {
		if err := e.release(ctx, i, true, i == final); err != nil {
			return err
		}
	}
	e.txn, e.lanes = nil, e.lanes[:0]
	return nil
}

type commitRecord struct {
	Format int            `json:"format"`
	Source string         `json:"source"`
	Txn    string         `json:"txn"`
	Time   time.Time      `json:"ts"`
	Rows   map[string]int `json:"rows"`
}

// addCommitRecord queues the record as one more unit, after the transaction's last row.
func (e *emitter) addCommitRecord(ctx context.Context, output int, rows uint64) error {
	l, o := &e.lanes[output], e.txn.plan.Outputs[output]
	if len(l.rows) == 0 || e.txn.cut.Holds(o.Prefix, rows+1) {
		return nil
	}
	data, err := json.Marshal(commitRecord{Format: 1, Source: e.Name, Txn: e.txn.ID, Time: e.txn.Time.UTC(), Rows: l.rows})
	if err != nil {
		return err
	}
	return e.offer(ctx, output, &pending{
		Message: format.Message{Subject: stream.LogSubject(e.Instance, "commit."+o.Prefix), Data: data, Raw: true},
		part:    cursor.Part{First: rows, End: rows + 1, Number: 1, Of: 1},
		replay:  e.txn.replay,
	})
}
