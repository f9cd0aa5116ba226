package mirror

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

const (
	// A batch ends when the stream has no more, or at batchBytes. Each message adds messageOverhead to its size.
	// So the batch that follows a crash holds all that the interrupted one did, and no row goes back in time.
	batchBytes, messageOverhead = 4 << 20, 256
	// loggedRefusals is how many of a table's refused rows are logged, before that slows to one a minute.
	loggedRefusals = 20
	// gatherTime is how long changes wait for more, in a target that wants few writes.
	gatherTime = 500 * time.Millisecond
)

// batch is what was read since the last commit.
type batch struct {
	entries []entry
	bytes   int
	// read follows the last message. Gap is the first sequence that was passed over since the stream's beginning was looked at.
	read reader.Position
	gap  uint64

	// open has each source's transaction that is only partly read, if the target is to get it whole.
	open map[string]string
	// The first wholeEntries and wholeBytes hold only whole transactions, and end at wholeAt.
	wholeEntries, wholeBytes int
	wholeAt                  reader.Position
	// written is set once the target was given something, and partly while that includes a part of an open transaction.
	written, partly bool
}

func (b *batch) passed(m *reader.Message) {
	b.bytes, b.read = b.bytes+m.Size+messageOverhead, m.After()
	if len(b.open) == 0 {
		b.wholeEntries, b.wholeBytes, b.wholeAt, b.partly = len(b.entries), b.bytes, b.read, false
	}
}

// full waits a while for a transaction to end, since a copy can go on only between transactions.
func (b *batch) full() bool {
	return b.bytes >= batchBytes && len(b.open) == 0 || b.bytes >= batchBytes*3/2
}

// settled reports whether the target has committed all that was read.
func (b *batch) settled() bool { return len(b.entries) == 0 && len(b.open) == 0 && !b.written }

// flush commits the batch's whole transactions. Of one that is too large to keep, it writes what has come.
func (s *session) flush(ctx context.Context) error {
	b := &s.batch
	large := b.bytes >= change.LargeRow
	err := s.commit(ctx)
	if err == nil && b.bytes >= batchBytes {
		err = s.writeAll(ctx)
		b.bytes, b.wholeBytes = 0, 0
	}
	if large {
		debug.FreeOSMemory()
	}
	return err
}

// writeAll gives the target every entry, and commits nothing.
func (s *session) writeAll(ctx context.Context) error {
	s.batch.partly = true
	return s.writeFirst(ctx, len(s.batch.entries))
}

func (s *session) writeFirst(ctx context.Context, count int) error {
	b := &s.batch
	entries, err := s.complete(ctx, b.entries[:count])
	if err == nil {
		err = s.write(ctx, entries)
	}
	if err == nil {
		s.count(func(c *Counters) { c.Changes += uint64(len(entries)) })
	}
	b.entries, b.wholeEntries = slices.Delete(b.entries, 0, count), 0
	return err
}

// commit stores the batch's whole transactions, and then the position after them.
func (s *session) commit(ctx context.Context) error {
	b := &s.batch
	if err := s.checkGap(ctx); err != nil {
		return err
	}
	defer s.hold.Move(b.read)
	if b.partly {
		return nil
	}
	if err := s.writeFirst(ctx, b.wholeEntries); err != nil {
		return err
	}
	b.bytes, b.wholeBytes = b.bytes-b.wholeBytes, 0
	if err := s.saveTables(ctx); err != nil || !b.written && b.wholeAt == s.progress.Position {
		return err
	}
	s.progress.Position = b.wholeAt
	if b.written {
		if err := s.commitMarker(ctx); err != nil {
			return err
		}
		b.written, s.lastWrite = false, time.Now()
		s.adoptWitnesses()
	}
	return s.saveProgress(ctx)
}

// checkGap notices that the stream was trimmed past what the sink had read.
func (s *session) checkGap(ctx context.Context) error {
	if s.batch.gap == 0 {
		return nil
	}
	info, err := s.stream.Info(ctx)
	if err != nil {
		return fmt.Errorf("read the stream's state: %w", err)
	}
	if info.State.FirstSeq > s.batch.gap {
		s.recopyFrom("", "the stream no longer has changes that the sink had not read")
	}
	s.batch.gap = 0
	return nil
}

// write gives the target whole rows, and deals with those that it refuses.
func (s *session) write(ctx context.Context, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	changes := make([]sink.Change, len(entries))
	for i, e := range entries {
		if err := s.prepare(ctx, e.table); err != nil {
			return err
		}
		if changes[i] = (sink.Change{Table: &e.table.layout.Table, ID: e.id}); !e.deletes {
			changes[i].Row = e.row
		}
	}
	if _, inOrder := s.target.(sink.Transactional); !inOrder {
		latest := sink.Latest(changes)
		entries, changes = pick(entries, latest), pick(changes, latest)
	}
	if err := s.guardWitnesses(ctx, entries); err != nil {
		return err
	}
	if err := s.saveTables(ctx); err != nil {
		return err
	}
	s.progress.Version++
	s.batch.written = true
	done := s.allow(callTimeout)
	refusals, err := s.target.Write(ctx, s.progress.Version, changes)
	done()
	for i := 0; i < len(refusals) && err == nil; i++ {
		err = s.refuse(ctx, &entries[refusals[i].Index], refusals[i])
	}
	return err
}

func pick[T any](all []T, places []int) []T {
	if len(places) == len(all) {
		return all
	}
	picked := make([]T, len(places))
	for n, i := range places {
		picked[n] = all[i]
	}
	return picked
}

func (s *session) get(ctx context.Context, t *table, ids []string) ([]sink.Row, error) {
	if err := s.prepare(ctx, t); err != nil {
		return nil, err
	}
	defer s.allow(callTimeout)()
	return s.target.Get(ctx, &t.layout.Table, ids)
}

// refuse follows on_error.
func (s *session) refuse(ctx context.Context, e *entry, r sink.Refusal) error {
	t := e.table
	t.candidates = slices.DeleteFunc(t.candidates, func(id string) bool { return id == e.id })
	// A unique index may refuse a row because of an old one, which the sweep is going to delete.
	if c := t.Copy; c != nil && c.Sweep && !c.Final && !t.gone {
		c.Again, s.unsaved[t] = c.Again || c.Begun, true
		return nil
	}
	what := fmt.Sprintf("the row %s of %s", t.layout.describe(e.id, e.row), t.Name)
	if r.Column != "" {
		what += ", column " + r.Column
	}
	if s.settings.OnError == "halt" {
		return fault.Haltf("the target refuses %s: %w; change the target, or mend the row and run `sluice sink recopy %s %s`, or set the sink's on_error",
			what, r.Reason, s.name, t.Name)
	}
	s.count(func(c *Counters) { c.Refused++ })
	if t.refusalLog == nil {
		t.refusalLog = &rate.Sometimes{First: loggedRefusals, Interval: time.Minute}
	}
	t.refusalLog.Do(func() { s.log.Warn("the target refuses "+what, "on_error", s.settings.OnError, "reason", r.Reason) })
	if s.settings.OnError == "skip" {
		return nil
	}
	return s.storeLetter(ctx, e, fmt.Sprintf("the target refuses %s: %v", what, r.Reason))
}
