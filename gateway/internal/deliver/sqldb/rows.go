package sqldb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func (s *target) prepared(shape *sink.Table) (*table, error) {
	if t := s.tables[shape]; t != nil {
		return t, nil
	}
	return nil, fmt.Errorf("%s was not prepared on this connection", shape.Target)
}

func (s *target) Write(ctx context.Context, _ uint64, changes []sink.Change) ([]sink.Refusal, error) {
	if err := s.begin(ctx); err != nil {
		return nil, err
	}
	return s.sift(ctx, changes, 0)
}

// sift applies changes in bulk. If the server refuses that, it undoes them and tries each half, down to single changes.
// So a refusal is always what the change meets in its own turn, and never the result of the order that apply chose.
func (s *target) sift(ctx context.Context, changes []sink.Change, first int) ([]sink.Refusal, error) {
	if _, err := s.db.exec(ctx, "SAVEPOINT batch"); err != nil {
		return nil, err
	}
	err := s.apply(ctx, changes)
	refused, isRefusal := errors.AsType[*refusal](err)
	if isRefusal {
		_, err = s.db.exec(ctx, "ROLLBACK TO SAVEPOINT batch")
	}
	if err == nil {
		_, err = s.db.exec(ctx, "RELEASE SAVEPOINT batch")
	}
	switch {
	case err != nil || !isRefusal:
		return nil, err
	case len(changes) == 1:
		return []sink.Refusal{{Index: first, Column: refused.column, Reason: refused.error}}, nil
	}
	half := len(changes) / 2
	early, err := s.sift(ctx, changes[:half], first)
	if err != nil {
		return nil, err
	}
	late, err := s.sift(ctx, changes[half:], first+half)
	return append(early, late...), err
}

// step is changes to one table that can go in bulk: first the deletes, then the puts.
type step struct {
	table   *table
	deletes []string
	puts    []sink.Change
	// ids is kept only where a row may be put twice.
	ids map[string]bool
}

// ordered reports whether each change must be applied, and in its turn.
func (t *table) ordered() bool { return len(t.Key) == 0 || t.found != nil && t.found.linked }

func (s *target) apply(ctx context.Context, changes []sink.Change) error {
	var steps []*step
	latest := sink.Latest(changes)
	last := map[schema.Name]*step{} // linked tables share the empty name
	for i, change := range changes {
		t, err := s.prepared(change.Table)
		if err != nil {
			return err
		}
		if len(latest) > 0 && latest[0] == i {
			latest = latest[1:]
		} else if !t.ordered() {
			continue
		}
		lane := t.name
		if t.found != nil && t.found.linked {
			lane = schema.Name{}
		}
		next := last[lane]
		if next == nil || next.table != t || t.ordered() && len(next.puts) > 0 && (change.Row == nil || next.ids[change.ID]) {
			next = &step{table: t, ids: map[string]bool{}}
			steps, last[lane], s.written[t.name] = append(steps, next), next, true
		}
		if change.Row == nil || !t.unique && len(t.Key) > 0 {
			next.deletes = append(next.deletes, change.ID)
		}
		if change.Row != nil {
			next.puts = append(next.puts, change)
		}
		if change.Row != nil && t.ordered() && len(t.Key) > 0 {
			next.ids[change.ID] = true
		}
	}
	for _, next := range steps {
		if err := s.run(ctx, next); err != nil {
			return err
		}
	}
	return nil
}

func (s *target) run(ctx context.Context, next *step) error {
	t := next.table
	if keys := s.keys(t, next.deletes); len(keys) > 0 {
		if err := s.db.remove(ctx, t, keys); err != nil {
			return err
		}
	}
	if len(next.puts) == 0 {
		return nil
	}
	width := len(t.columns)
	rows, values := make([]sink.Row, len(next.puts)), make(sink.Row, len(next.puts)*width)
	for i, change := range next.puts {
		rows[i] = values[i*width:][:width]
		if err := s.encode(rows[i], t.columns, change.Row); err != nil {
			return err
		}
	}
	return s.db.put(ctx, t, rows)
}

// keys encodes IDs, and leaves out those that no row of the table can have.
func (s *target) keys(t *table, ids []string) (keys []sink.Row) {
	for _, id := range ids {
		if key := sink.SplitKey(id); len(key) == len(t.key) && s.encode(key, t.key, key) == nil {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *target) Clear(ctx context.Context, shape *sink.Table) error {
	t := s.locate(shape)
	err := s.begin(ctx)
	if s.written[t.name] = true; err == nil {
		_, err = s.db.exec(ctx, "DELETE FROM "+t.quoted)
	}
	return err
}

// decode gives the values of a stored row the spelling of a message. It returns the places of those that Write does not store.
func (s *target) decode(columns []*column, row sink.Row) (foreign []int) {
	for i, c := range columns {
		if row[i].State != abi.Present {
			continue
		}
		var ok bool
		if row[i].Text, ok = c.restore(s.db.load(c, row[i].Text)); !ok {
			foreign = append(foreign, i)
		}
	}
	return foreign
}

func (s *target) Get(ctx context.Context, shape *sink.Table, ids []string) ([]sink.Row, error) {
	t, err := s.prepared(shape)
	if err != nil {
		return nil, err
	}
	found := make(map[string]sink.Row, len(ids))
	if keys := s.keys(t, ids); len(keys) > 0 {
		if s.written != nil {
			s.written[t.name] = true
		}
		err = s.db.read(ctx, t, t.columns, keys, func(row sink.Row) error {
			row = slices.Clone(row)
			foreign := s.decode(t.columns, row)
			found[sink.JoinKey(shape, row)] = row
			for _, i := range foreign {
				row[i] = sink.Absent
			}
			return nil
		})
	}
	rows := make([]sink.Row, len(ids))
	for i, id := range ids {
		rows[i] = found[id]
	}
	return rows, err
}

func (s *target) Scan(ctx context.Context, shape *sink.Table, visit func(id string) error) error {
	t, err := s.prepared(shape)
	if err != nil {
		return err
	}
	return s.db.read(ctx, t, t.key, nil, func(key sink.Row) error {
		s.decode(t.key, key)
		return visit(sink.JoinKey(&sink.Table{}, key)) // without a key, it joins all values
	})
}
