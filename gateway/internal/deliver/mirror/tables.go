package mirror

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/time/rate"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// maxStoredStale bounds the stale rows in a table's record, which is stored with each batch that changes them.
const maxStoredStale = 256

// table is a table of the target that the sink keeps, or once did.
type table struct {
	tableRecord
	layout   *layout
	prepared bool
	// subject is that of its messages, before any partition.
	subject string
	// projections are by the version of the published shape.
	projections map[int]*projection
	// candidates become witnesses once they are committed.
	candidates []string

	// untouched is set while the table is new and empty, and gone while it waits to be dropped.
	untouched, gone bool
	// changedAt is the session's clock when the table last had to be copied. A read that began before is of no use.
	changedAt uint64
	// job is its copy or verification, once that has begun.
	job        *job
	retry      retry
	refusalLog *rate.Sometimes
}

// recopy has a table copied again from its start. This one mechanism follows all that row changes do not tell.
func (s *session) recopy(t *table, cause string) {
	s.outdate(t)
	t.untouched, s.behind[t] = false, true
	if c := t.Copy; c != nil && !c.Begun && c.Sweep && !c.Final && len(t.Witnesses)+len(t.candidates)+len(t.Stale) == 0 {
		return
	}
	next := &copyRecord{ID: rand.Text(), Cause: cause, Sweep: true}
	if t.Copy != nil {
		next.SkipBefore = t.Copy.SkipBefore
	}
	t.Copy, t.Stale, t.TooStale, t.Witnesses, t.candidates, s.unsaved[t] = next, nil, false, nil, nil, true
}

// outdate makes all that was read of a table so far useless.
func (s *session) outdate(t *table) {
	s.clock++
	t.changedAt = s.clock
	s.endJob(t)
}

// recopyFrom is recopy for the tables that may have rows of a source, or without one for all.
func (s *session) recopyFrom(source, cause string) {
	for _, t := range s.byName {
		if source == "" || t.Merged || t.Origin.Source == source {
			s.recopy(t, cause)
		}
	}
}

func (s *session) endCopy(t *table) {
	s.endJob(t)
	t.Copy, s.unsaved[t] = nil, true
}

// reshape gives a table shapes that the sink can lay out. It must be copied afterwards.
func (s *session) reshape(t *table, shapes []abi.Table) {
	t.Shapes, s.unsaved[t] = shapes, true
	_ = s.layOutAgain(t)
	b, isOwn := &s.batch, func(e entry) bool { return e.table == t }
	b.wholeEntries = len(slices.DeleteFunc(slices.Clone(b.entries[:b.wholeEntries]), isOwn))
	b.entries = slices.DeleteFunc(b.entries, isOwn)
}

// layOutAgain makes the layout that a table's record describes.
func (r *rules) layOutAgain(t *table) error {
	l, err := r.layOut(t.Target, t.Shapes)
	if err != nil {
		return err
	}
	var key []abi.Column
	for _, i := range l.Key {
		key = append(key, l.Columns[i].Column)
	}
	t.Keys = slices.DeleteFunc(t.Keys, func(former []abi.Column) bool { return slices.Equal(former, key) })
	for _, former := range t.Keys {
		var columns []sink.Column
		for _, c := range former {
			columns = append(columns, sink.NewColumn(c))
		}
		l.FormerKeys = append(l.FormerKeys, columns)
	}
	if len(key) > 0 {
		t.Keys = append(t.Keys, key)
	}
	l.Dropped = slices.DeleteFunc(slices.Clone(t.Columns), func(name string) bool {
		return slices.ContainsFunc(l.Columns, func(c sink.Column) bool { return c.Name == name })
	})
	t.Columns = slices.Clone(l.Dropped)
	for _, c := range l.Columns {
		t.Columns = append(t.Columns, c.Name)
	}
	t.subject = change.TableSubject(r.settings.Output, t.Name.Schema, t.Name.Table)
	l.Name, l.Own, l.Shadow = t.Name, t.Own, t.Shadow
	t.layout, t.prepared, t.projections = l, false, map[int]*projection{}
	return nil
}

// relabel is layOutAgain after a change that leaves the columns as they are, and so the projections.
func (s *session) relabel(t *table) {
	projections := t.projections
	_ = s.layOutAgain(t)
	t.projections, s.unsaved[t] = projections, true
}

// prepare readies a table for its first use on this connection.
func (s *session) prepare(ctx context.Context, t *table) error {
	if t.prepared {
		return nil
	}
	return s.inspect(ctx, t)
}

// inspect makes the target's table fit the layout. One that is missing or had to be mended is copied again.
func (s *session) inspect(ctx context.Context, t *table) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("table %s: %w", t.Name, err)
		}
	}()
	found, err := s.look(ctx, t, &t.layout.Table)
	defer s.allow(longCallTimeout)()
	switch {
	case err != nil:
		return err
	case found.Rebuild:
		shadow := t.layout.Table
		shadow.Shadow = true
		if err := s.target.Drop(ctx, &shadow); err != nil {
			return err
		}
		t.Shadow = true
		s.fill(t, "the target's table must be made anew")
	case !found.Exists && !t.untouched:
		t.Own = true
		s.fill(t, "the target has lost the table")
	case found.Plan != "" && (t.prepared || t.Copy == nil):
		s.recopy(t, "the target's table has changed")
	case t.prepared:
		return nil
	}
	if err := s.saveTables(ctx); err != nil {
		return err
	}
	err = s.target.Prepare(ctx, &t.layout.Table)
	t.prepared = err == nil
	return err
}

var errReplaced = errors.New("another table has taken the place of the one that the sink made, so it counts as new")

// look inspects a table or its shadow. If the user has replaced it, the session ends and the next one meets it as any other.
func (s *session) look(ctx context.Context, t *table, at *sink.Table) (sink.Layout, error) {
	defer s.allow(callTimeout)()
	found, err := s.target.Inspect(ctx, at)
	if err == nil && found.Foreign {
		err = cmp.Or(s.forget(ctx, t), errReplaced)
	}
	return found, err
}

// checkOwn comes before a table is dropped or replaced.
func (s *session) checkOwn(ctx context.Context, t *table) error {
	live := t.layout.Table
	live.Shadow = false
	_, err := s.look(ctx, t, &live)
	return err
}

// fill has a table copied into one that is about to be created, and so needs no sweep.
func (s *session) fill(t *table, cause string) {
	s.recopy(t, cause)
	t.Copy.Sweep = false
	s.relabel(t)
}

// saveTables stores the records that have changed. They may run ahead of the position, which at worst repeats a copy.
func (s *session) saveTables(ctx context.Context) error {
	for t := range s.unsaved {
		record := t.tableRecord
		if record.Format = recordFormat; len(record.Stale) > maxStoredStale {
			record.Stale, record.TooStale = nil, true
		}
		if err := s.records.write(ctx, s.records.tableKey(t.Target), record); err != nil {
			return err
		}
		delete(s.unsaved, t)
	}
	return nil
}

// forget removes the record of a table that the target no longer has.
func (s *session) forget(ctx context.Context, t *table) error {
	s.release(t)
	delete(s.tables, t.Target)
	delete(s.unsaved, t)
	return s.records.remove(ctx, s.records.tableKey(t.Target))
}

// release stops keeping a table. Its rows stay, and so does the sink's right to them.
func (s *session) release(t *table) {
	if s.byName[t.Name] == t {
		delete(s.byName, t.Name)
	}
	if t.Recipe != "" {
		t.Recipe, s.unsaved[t] = "", true
	}
	s.outdate(t)
	delete(s.behind, t)
	delete(s.witnessed, t)
}
