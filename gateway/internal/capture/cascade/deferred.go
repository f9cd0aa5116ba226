package cascade

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// Putting each key in its place costs Pebble more than all else that happens to a row. So until something is read,
// a commit stores its writes to entries as one value. Once there are many, they are sorted and written as whole files.

const (
	// Deferred writes are carried out at this size or age. Less than minIngestBytes is not worth a file.
	maxDeferredBytes, minIngestBytes = 4 << 20, 256 << 10
	maxDeferredAge                   = time.Second
)

// deferred is the writes to entries that reads do not see yet.
type deferred struct {
	// open has those since the last commit. The commits from first up to next have size bytes of them, since a time.
	open        *pebble.Batch
	first, next uint64
	size        int
	since       time.Time
	// ingested, if set, gives the outcome for the commits from ingestedFrom up to first.
	ingested     chan error
	ingestedFrom uint64
}

func deferredAt(commit uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{deferredKey}, commit)
}

// recoverDeferred finds what the last run has left. That may have been ingested, and doing so again changes nothing.
func (s *store) recoverDeferred() {
	d := &s.deferred
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{deferredKey}, UpperBound: []byte{deferredKey + 1}})
	if s.check(err); err != nil {
		return
	}
	for valid := it.First(); valid; valid = it.Next() {
		commit := binary.BigEndian.Uint64(it.Key()[1:])
		if d.size == 0 {
			d.first = commit
		}
		d.next, d.size = commit+1, d.size+len(it.Value())
	}
	s.check(it.Close())
}

// commitDeferred adds the open writes to the batch that is about to be committed.
func (s *store) commitDeferred() {
	d := &s.deferred
	if d.size > 0 && d.size < minIngestBytes && time.Since(d.since) > maxDeferredAge {
		s.settle()
	} else if d.size >= maxDeferredBytes || d.size > 0 && time.Since(d.since) > maxDeferredAge {
		s.startIngest()
	}
	if d.open.Empty() {
		return
	}
	if d.size == 0 {
		d.since = time.Now()
	}
	s.check(s.batch.Set(deferredAt(d.next), d.open.Repr(), nil))
	d.next, d.size = d.next+1, d.size+d.open.Len()
	d.open.Reset()
}

// settle makes all deferred writes take effect, some through the batch.
func (s *store) settle() {
	d := &s.deferred
	if d.size >= minIngestBytes {
		s.startIngest()
	}
	s.awaitIngest()
	s.check(s.eachDeferred(d.first, d.next, func(writes []byte) error {
		var b pebble.Batch
		return errors.Join(b.SetRepr(writes), s.batch.Apply(&b, nil))
	}))
	s.forgetDeferred(d.first, d.next)
	s.check(s.batch.Apply(d.open, nil))
	d.open.Reset()
	d.first, d.size = d.next, 0
}

func (s *store) eachDeferred(from, to uint64, visit func(writes []byte) error) error {
	for commit := from; commit < to; commit++ {
		writes, closer, err := s.db.Get(deferredAt(commit))
		if err != nil {
			return err
		}
		if err := errors.Join(visit(writes), closer.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) forgetDeferred(from, to uint64) {
	for commit := from; commit < to; commit++ {
		s.check(s.batch.Delete(deferredAt(commit), nil))
	}
}

func (s *store) startIngest() {
	if s.awaitIngest(); s.err != nil {
		return
	}
	d := &s.deferred
	from, to, size, outcome := d.first, d.next, d.size, make(chan error, 1)
	d.ingested, d.ingestedFrom, d.first, d.size = outcome, from, to, 0
	go func() { outcome <- fault.Contain(func() error { return s.ingest(from, to, size) }) }()
}

func (s *store) awaitIngest() {
	if d := &s.deferred; d.ingested != nil {
		s.check(<-d.ingested)
		s.forgetDeferred(d.ingestedFrom, d.first)
		d.ingested = nil
	}
}
