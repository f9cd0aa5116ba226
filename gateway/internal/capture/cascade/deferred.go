package cascade

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// Putting each key in its place costs Pebble more than all else that happens to a row. So until something is read,
// a commit only appends its writes to entries to a file, and stores that file's length. Once there are many, they are ingested.

const (
	// Deferred writes are carried out at this size or age, or at twice the size while the last are not done.
	// Less than minIngestBytes goes through a batch.
	maxDeferredBytes, minIngestBytes = 4 << 20, 256 << 10
	maxDeferredAge                   = time.Second
)

// deferred is the writes to entries that reads do not see yet.
type deferred struct {
	// writes has them all. The first size bytes are committed: they are in the file of this number, which was made at since.
	writes   *pebble.Batch
	size     int
	checksum uint32
	number   uint64
	file     *os.File
	since    time.Time
	// ingested, if set, gives the outcome for the file before.
	ingested chan error
	// spent has the files that the next commit makes needless.
	spent []uint64
}

func (d *deferred) records() batchrepr.Reader { return batchrepr.Read(d.writes.Repr()) }
func (d *deferred) uncommitted() []byte       { return d.records()[d.size:] }

func deferredRecord(number uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte{deferredKey}, number)
}

func (s *store) deferredPath(number uint64) string {
	return filepath.Join(s.dir, fmt.Sprint("deferred-", number))
}

// recoverDeferred carries out what the last run has left. Some of it may have been, and doing so again changes nothing.
func (s *store) recoverDeferred() {
	for key, value := range s.each([]byte{deferredKey}, nil) {
		number, size, checksum := binary.BigEndian.Uint64(key), binary.BigEndian.Uint32(value), binary.BigEndian.Uint32(value[4:])
		data, err := os.ReadFile(s.deferredPath(number))
		if err == nil && (len(data) < int(size) || crc32.ChecksumIEEE(data[:size]) != checksum) {
			err = errors.New("its newest writes are damaged")
		}
		if s.check(err); err == nil {
			s.check(s.ingest(data[:size]))
			s.forgetDeferred(number)
		}
	}
	if s.commit() == nil {
		leftovers, err := fs.Glob(os.DirFS(s.dir), "deferred-*")
		s.check(err)
		for _, name := range leftovers {
			s.check(os.Remove(filepath.Join(s.dir, name)))
		}
	}
}

// commitDeferred comes right before the batch is committed.
func (s *store) commitDeferred() {
	d := &s.deferred
	busy, old := d.ingested != nil && len(d.ingested) == 0, d.size > 0 && time.Since(d.since) > maxDeferredAge
	switch {
	case busy && d.size < 2*maxDeferredBytes:
	case d.size >= maxDeferredBytes, old && d.size >= minIngestBytes:
		s.startIngest()
	case old:
		s.settle()
	}
	fresh := d.uncommitted()
	if len(fresh) == 0 || s.err != nil {
		return
	}
	var err error
	if d.file == nil {
		d.file, err = os.Create(s.deferredPath(d.number))
		d.since = time.Now()
	}
	if err == nil {
		_, err = d.file.Write(fresh)
	}
	s.check(err)
	d.size, d.checksum = d.size+len(fresh), crc32.Update(d.checksum, crc32.IEEETable, fresh)
	s.set(deferredRecord(d.number), binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(d.size)), d.checksum))
}

// removeSpent comes right after the batch is committed.
func (s *store) removeSpent() {
	for _, number := range s.deferred.spent {
		s.check(errors.Join(s.flush(), os.Remove(s.deferredPath(number))))
	}
	s.deferred.spent = nil
}

// settle makes all deferred writes take effect, some through the batch.
func (s *store) settle() {
	d := &s.deferred
	if d.size >= minIngestBytes {
		s.startIngest()
	}
	s.awaitIngest()
	s.check(s.batch.Apply(d.writes, nil))
	if d.writes.Reset(); d.file != nil {
		s.forgetDeferred(d.number)
		s.nextFile()
	}
}

func (s *store) nextFile() {
	d := &s.deferred
	s.check(d.file.Close())
	d.file, d.number, d.size, d.checksum = nil, d.number+1, 0, 0
}

func (s *store) forgetDeferred(number uint64) {
	s.remove(deferredRecord(number))
	s.deferred.spent = append(s.deferred.spent, number)
}

// startIngest sets the committed writes on their way, and keeps the others.
func (s *store) startIngest() {
	if s.awaitIngest(); s.err != nil {
		return
	}
	d := &s.deferred
	committed, outcome := d.records()[:d.size], make(chan error, 1)
	go func() { outcome <- fault.Contain(func() error { return s.ingest(committed) }) }()
	rest := batchrepr.Reader(d.uncommitted())
	d.writes, d.ingested = s.db.NewBatchWithSize(d.size+maxBatchBytes), outcome
	for len(rest) > 0 {
		if kind, key, value, _, _ := rest.Next(); kind == pebble.InternalKeyKindDelete {
			s.check(d.writes.Delete(key, nil))
		} else {
			s.check(d.writes.Set(key, value, nil))
		}
	}
	s.nextFile()
}

func (s *store) awaitIngest() {
	if d := &s.deferred; d.ingested != nil {
		s.check(<-d.ingested)
		s.forgetDeferred(d.number - 1)
		d.ingested = nil
	}
}
