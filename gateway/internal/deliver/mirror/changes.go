package mirror

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// maxStale bounds the rows of a table that wait to be read from the source. Past it, the whole table is copied.
const maxStale = 100_000

// entry stores or deletes one row.
type entry struct {
	table  *table
	origin *origin
	id     string
	// row has Absent columns if the binlog left them out. A delete's, if it has one, serves only to name the row.
	row     sink.Row
	deletes bool
	// base is the ID under which the target has the columns that row lacks, if hasBase is set.
	base    string
	hasBase bool
}

var errNullKey = errors.New("a column of the sink's key is NULL")

// add turns a change of the stream into entries of the batch.
func (s *session) add(ctx context.Context, t *table, from *origin, before, after sink.Row) error {
	l, keyless := t.layout, len(t.layout.Key) == 0
	if after != nil {
		after = patch(before, after)
	}
	if lacksKey(l, before) || lacksKey(l, after) {
		s.missed(t, "a change lacks a column that identifies its row")
		return nil
	}
	t.untouched = false
	put := entry{table: t, origin: from, row: after, deletes: s.traits.Invalidates}
	stores := after != nil && l.hasKey(after)
	if stores && (!keyless || t.job != nil) {
		put.id = s.target.ID(&l.Table, after)
	}
	if before != nil && l.hasKey(before) {
		put.base, put.hasBase = put.id, true
		if !stores || keyless || slices.ContainsFunc(l.Key, func(i int) bool { return before[i] != after[i] }) {
			put.base = s.target.ID(&l.Table, before)
			s.addEntry(entry{table: t, origin: from, id: put.base, row: before, deletes: true})
		}
	}
	if stores {
		s.addEntry(put)
	} else if after != nil {
		return s.refuse(ctx, &put, sink.Refusal{Reason: errNullKey})
	}
	return nil
}

// lacksKey reports whether the binlog left out a column of an image's key.
func lacksKey(l *layout, image sink.Row) bool {
	if len(l.Key) == 0 || image == nil {
		return !image.Whole()
	}
	return slices.ContainsFunc(l.Key, func(i int) bool { return image[i].State == abi.Absent })
}

func (s *session) addEntry(e entry) {
	s.batch.entries = append(s.batch.entries, e)
	if t := e.table; t.job != nil {
		t.job.saw(&e)
	} else if t.Copy != nil && s.seen[t.Copy.ID] != nil && !e.deletes { // a copy that has yet to go on
		s.seen[t.Copy.ID].Add(e.id, inSource)
	}
	if r := s.reading; r != nil && r.table == e.table {
		r.window.note(&e)
	}
}

// rowID is a row of the target.
type rowID struct {
	table *table
	id    string
}

// complete fills in the columns that the binlog left out, from the target. It leaves out the rows that only the source has whole,
// and notes them as stale.
func (s *session) complete(ctx context.Context, entries []entry) ([]entry, error) {
	if !slices.ContainsFunc(entries, func(e entry) bool { return len(e.table.Stale) > 0 || !e.deletes && !e.row.Whole() }) {
		return entries, nil
	}
	current, err := s.readBases(ctx, entries)
	if err != nil {
		return nil, err
	}
	// A key change is a delete and then a put, so the put finds its base in the row that was deleted last.
	var deleted sink.Row
	whole := make([]entry, 0, len(entries))
	for _, e := range entries {
		t, at := e.table, rowID{e.table, e.id}
		if len(t.layout.Key) == 0 {
			whole = append(whole, e)
			continue
		}
		key, base := sink.JoinKey(&t.layout.Table, e.row), current[at]
		if _, stale := t.Stale[key]; stale {
			base = nil
		}
		switch {
		case e.deletes:
			deleted, current[at] = base, nil
		case s.trustsBase(&e) && e.base == e.id:
			e.row = patch(base, e.row)
		case s.trustsBase(&e):
			e.row = patch(deleted, e.row)
		}
		if !e.deletes && !e.row.Whole() {
			current[at] = nil
			if !e.hasBase || e.base != e.id || t.Copy == nil { // or else the copy has yet to come to the row
				s.markStale(t, key, *e.origin)
			}
			continue
		}
		if whole = append(whole, e); !e.deletes {
			current[at] = e.row
		}
		s.clearStale(t, key)
	}
	return whole, nil
}

// trustsBase reports whether the target's row under an entry's base is the one that the change was made to.
// After a crash, a target without transactions may have moved that row already. During a copy, it may be out of date.
func (s *session) trustsBase(e *entry) bool {
	_, transactional := s.target.(sink.Transactional)
	return e.hasBase && (e.base == e.id || transactional && e.table.Copy == nil)
}

func (s *session) readBases(ctx context.Context, entries []entry) (map[rowID]sink.Row, error) {
	current, wanted := map[rowID]sink.Row{}, map[*table][]string{}
	for i := range entries {
		e := &entries[i]
		if _, asked := current[rowID{e.table, e.base}]; !asked && !e.deletes && !e.row.Whole() && s.trustsBase(e) {
			current[rowID{e.table, e.base}], wanted[e.table] = nil, append(wanted[e.table], e.base)
		}
	}
	for t, ids := range wanted {
		rows, err := s.get(ctx, t, ids)
		if err != nil {
			return nil, err
		}
		for i, row := range rows {
			current[rowID{t, ids[i]}] = row
		}
	}
	return current, nil
}

func (s *session) markStale(t *table, key string, from origin) {
	if t.Copy != nil && !t.Copy.Begun {
		return
	}
	if t.Stale == nil {
		t.Stale = map[string]origin{}
	}
	t.Stale[key], s.unsaved[t], s.behind[t] = from, true, true
	if len(t.Stale) > maxStale {
		s.missed(t, "the binlog left columns out of too many rows")
	}
}

func (s *session) clearStale(t *table, key string) {
	if _, stale := t.Stale[key]; stale {
		delete(t.Stale, key)
		s.unsaved[t] = true
	}
}

// missed has a table copied because some of its changes cannot be applied. A copy that is under way ends first, or none might ever end.
func (s *session) missed(t *table, cause string) {
	switch c := t.Copy; {
	case c != nil && c.Begun:
		c.Again, t.Stale, s.unsaved[t] = true, nil, true
	case c == nil || !c.Sweep:
		s.recopy(t, cause)
	}
}
