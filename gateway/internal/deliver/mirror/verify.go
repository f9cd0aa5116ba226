package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
)

const maxListed = 1000

// verification is a job that compares each chunk with the target, at the place in the stream where both must be equal.
type verification struct {
	ctx    context.Context
	name   schema.Name
	repair bool
	rows   *atomic.Uint64

	table  *table
	report Report
	// first is the report from before a repair that took a copy.
	first *Report
	done  chan error
}

// Verify compares a table with a sink's copy of it, while both change. The table may be named as published or as a source has it.
// Rows counts those that were compared so far.
func (set *Set) Verify(ctx context.Context, name string, table schema.Name, repair bool, rows *atomic.Uint64) (*Report, error) {
	v := &verification{ctx: ctx, name: table, repair: repair, rows: rows, done: make(chan error, 1)}
	for sent := false; !sent; {
		m, err := set.find(name)
		if err != nil {
			return nil, err
		}
		if status := m.current(); status.State == Paused || status.State == Halted || status.State == Retrying {
			return nil, fmt.Errorf("the sink is %s, so it cannot be compared: see `sluice sink list`", status.State)
		}
		select {
		case m.verifications <- v:
			sent = true
		case <-time.After(tickInterval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	select {
	case err := <-v.done:
		return &v.report, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// accept queues a verification, behind any copy of its table.
func (s *session) accept(ctx context.Context, v *verification) error {
	err := s.reconcile(ctx)
	if err != nil {
		v.done <- err
		return err
	}
	if v.table, err = s.lookUp(v.name); err == nil && s.traits.Invalidates {
		err = errors.New("this sink only deletes keys, so it has no rows to compare")
	}
	if err = cmp.Or(s.unlisted, err); err != nil {
		v.done <- err
		return nil
	}
	s.verifications, s.behind[v.table] = append(s.verifications, v), true
	return nil
}

// lookUp finds a table that an operator has named.
func (s *session) lookUp(name schema.Name) (*table, error) {
	same := func(other schema.Name) bool { return strings.EqualFold(other.String(), name.String()) }
	found := s.byName[name]
	for _, t := range s.byName {
		if found == nil && (same(t.Name) || same(t.Origin.Table) ||
			s.listing != nil && slices.ContainsFunc(s.listing.tables[t.Name], func(p *part) bool { return same(p.Table) })) {
			found = t
		}
	}
	if found != nil && !found.gone {
		return found, nil
	}
	if i := slices.IndexFunc(s.leftOut, func(l LeftOut) bool { return same(l.Table) }); i >= 0 {
		return nil, fmt.Errorf("the sink %s leaves %s out: %s", s.name, name, s.leftOut[i].Reason)
	}
	return nil, fault.NotFound.Errorf("the sink %s does not keep %s: see its tables and its output", s.name, name)
}

// verifying returns the first verification of a table that is still wanted.
func (s *session) verifying(t *table) *verification {
	for _, v := range s.verifications {
		if v.table == t && v.ctx.Err() == nil {
			return v
		}
	}
	return nil
}

// pruneVerifications ends those that nobody waits for, and those whose table is gone.
func (s *session) pruneVerifications() {
	s.verifications = slices.DeleteFunc(s.verifications, func(v *verification) bool {
		over := v.ctx.Err() != nil || s.byName[v.table.Name] != v.table
		if over {
			v.done <- fmt.Errorf("the sink no longer keeps %s", v.table.Name)
		}
		return over
	})
}

func (v *verification) restart() {
	v.report = Report{Table: v.table.Name, Repaired: v.repair}
	v.rows.Store(0)
}

func (v *verification) differ(key string, extra bool, columns []string) {
	d := Difference{Key: key, Kind: "missing", Columns: columns}
	if extra {
		d.Kind = "extra"
	} else if len(columns) > 0 {
		d.Kind = "different"
	}
	if v.report.Differing++; len(v.report.Differences) < maxListed {
		v.report.Differences = append(v.report.Differences, d)
	}
}

func (s *session) compare(ctx context.Context, t *table, v *verification, entries []entry) error {
	l := t.layout
	v.report.Rows = v.rows.Add(uint64(len(entries)))
	if len(l.Key) == 0 { // the sweep compares them
		return nil
	}
	if len(t.Stale) > 0 { // they are about to be written
		entries = slices.DeleteFunc(entries, func(e entry) bool { return t.Stale[sink.JoinKey(&l.Table, e.row)] != origin{} })
	}
	var wrong []entry
	err := s.eachDifferent(ctx, t, entries, func(e entry, columns []string) {
		v.differ(l.describe(e.id, e.row), false, columns)
		wrong = append(wrong, e)
	})
	if err != nil || !v.repair {
		return err
	}
	if err := s.write(ctx, wrong); err != nil {
		return err
	}
	// The target may refuse a row, or compute a column itself.
	return s.eachDifferent(ctx, t, wrong, func(entry, []string) { v.report.Repaired = false })
}

// eachDifferent visits the rows that the target lacks, and those of which it has other values in some columns.
func (s *session) eachDifferent(ctx context.Context, t *table, entries []entry, visit func(e entry, columns []string)) error {
	for part := range slices.Chunk(entries, rowsAtOnce) {
		ids := make([]string, len(part))
		for i, e := range part {
			ids[i] = e.id
		}
		stored, err := s.get(ctx, t, ids)
		if err != nil {
			return err
		}
		for n, e := range part {
			var columns []string
			for i, value := range stored[n] {
				if !sink.Equal(t.layout.Columns[i].Kind, value, e.row[i]) {
					columns = append(columns, t.layout.names[i])
				}
			}
			if len(columns) > 0 || stored[n] == nil && !s.traits.Expires {
				visit(e, columns)
			}
		}
	}
	return nil
}

// conclude hands over the report. A table without a key is repaired by a copy, which a second verification waits for.
func (s *session) conclude(t *table, j *job) {
	v := j.verification
	s.endJob(t)
	if v.first == nil && v.repair && len(t.layout.Key) == 0 && v.report.Differing > 0 {
		v.first = new(v.report)
		s.recopy(t, "a verification found differences")
		return
	}
	v.report = *cmp.Or(v.first, &v.report)
	v.report.Position = s.Writer.Cursor(t.Origin.Source).Position.Point.String()
	slices.SortFunc(v.report.Differences, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(len(a.Key), len(b.Key)), cmp.Compare(a.Key, b.Key)) // numbers come out in order
	})
	s.verifications = slices.DeleteFunc(s.verifications, func(other *verification) bool { return other == v })
	v.done <- nil
}
