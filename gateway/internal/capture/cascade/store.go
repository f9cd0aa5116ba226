package cascade

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// The first byte of a key says what it holds.
const (
	progressKey = 'p'
	indexKey    = 'i'
	entryKey    = 'e'
	journalKey  = 'j'
	deferredKey = 'w'
)

// maxBatchBytes bounds the writes that wait for a commit.
const maxBatchBytes = 1 << 20

// store is ordered keys on disk. Reads see the writes that are not committed yet.
// After its first error it reads nothing and commits nothing, so callers check err only before they act on what they read.
type store struct {
	dir      string
	db       *pebble.DB
	options  *pebble.Options
	disk     disk
	batch    *pebble.Batch
	deferred deferred
	err      error
	// flushing guards closed. Unflushed is set by each commit.
	flushing           sync.Mutex
	closed             bool
	unflushed, damaged atomic.Bool
}

func openStore(dir string, log *slog.Logger) (*store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	s := &store{dir: dir, disk: newDisk(dir)}
	options := &pebble.Options{
		FS: s.disk, Logger: storeLog{log}, FormatMajorVersion: pebble.FormatMinSupported,
		// The cache also pays for up to three memory tables.
		CacheSize: 20 << 20, MemTableSize: 4 << 20, MaxOpenFiles: 256, L0CompactionThreshold: 32, L0StopWritesThreshold: 128,
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) { s.damaged.Store(true) }},
	}
	for i := range options.Levels {
		options.Levels[i].FilterPolicy = bloom.FilterPolicy(10)
		options.Levels[i].Compression = func() *sstable.CompressionProfile { return sstable.SnappyCompression }
	}
	// Most of what is first written is soon rewritten.
	options.Levels[0].Compression = func() *sstable.CompressionProfile { return sstable.NoCompression }
	options.EnsureDefaults()
	err := checkRoom(dir)
	if err == nil {
		s.db, err = pebble.Open(dir, options)
	}
	if err != nil {
		return nil, fmt.Errorf("open the index of cascades in %s: %w", dir, err)
	}
	s.options, s.batch, s.deferred.writes = options, s.db.NewBatch(), s.db.NewBatch()
	s.recoverDeferred()
	return s, nil
}

// close drops what is not committed. It deletes a store that has turned out to be damaged.
func (s *store) close() error {
	if s.awaitIngest(); s.deferred.file != nil {
		s.nextFile()
	}
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.closed = true
	err := errors.Join(s.batch.Close(), s.deferred.writes.Close(), s.db.Close())
	if s.damaged.Load() {
		return os.RemoveAll(s.dir)
	}
	return err
}

func (s *store) check(err error) {
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("the index of cascades: %w", err)
	}
}

func (s *store) set(key, value []byte)       { s.check(s.batchFor(key).Set(key, value, nil)) }
func (s *store) remove(key []byte)           { s.check(s.batchFor(key).Delete(key, nil)) }
func (s *store) removeRange(from, to []byte) { s.check(s.readable().DeleteRange(from, to, nil)) }

func (s *store) batchFor(key []byte) *pebble.Batch {
	if key[0] == entryKey && !s.batch.Indexed() {
		return s.deferred.writes
	}
	return s.batch
}

func (s *store) setJSON(key []byte, record any) {
	data, err := json.Marshal(record)
	s.check(err)
	s.set(key, data)
}

// readable makes the waiting writes readable, and those that follow until the next commit. Inserts alone never pay for that.
func (s *store) readable() *pebble.Batch {
	if plain := s.batch; !plain.Indexed() {
		s.batch = s.db.NewIndexedBatch()
		s.check(errors.Join(s.batch.Apply(plain, nil), plain.Close()))
		s.settle()
	}
	return s.batch
}

// get returns a copy of a key's value.
func (s *store) get(key []byte) (value []byte, found bool) {
	value, closer, err := s.readable().Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false
	}
	if err == nil {
		value, err = slices.Clone(value), closer.Close()
	}
	s.check(err)
	return value, s.err == nil
}

// pair is what follows the prefix of a key, and its value.
type pair struct{ suffix, value []byte }

// each yields the keys under a prefix, from a suffix on. The caller may write and commit meanwhile.
func (s *store) each(prefix, from []byte) iter.Seq2[[]byte, []byte] {
	prefix = slices.Clone(prefix)
	return func(yield func(suffix, value []byte) bool) {
		for next, more := from, true; more; {
			var page []pair
			page, more = s.page(prefix, next)
			for _, p := range page {
				if s.err != nil || !yield(p.suffix, p.value) {
					return
				}
			}
			if more {
				next = append(slices.Clip(page[len(page)-1].suffix), 0)
			}
		}
	}
}

func (s *store) page(prefix, from []byte) (page []pair, more bool) {
	const pagePairs, pageBytes = 1024, 64 << 10
	it, err := s.readable().NewIter(&pebble.IterOptions{LowerBound: slices.Concat(prefix, from), UpperBound: prefixEnd(prefix)})
	if s.check(err); err != nil {
		return nil, false
	}
	size := 0
	for valid := it.First(); valid && !more; valid = it.Next() {
		page = append(page, pair{slices.Clone(it.Key()[len(prefix):]), slices.Clone(it.Value())})
		size += len(it.Key()) + len(it.Value())
		more = len(page) == pagePairs || size >= pageBytes
	}
	s.check(it.Close())
	return page, more
}

// prefixEnd returns the first key after all that begin with a prefix.
func prefixEnd(prefix []byte) []byte {
	end := slices.Clone(prefix)
	for end[len(end)-1] == 0xFF {
		end = end[:len(end)-1]
	}
	end[len(end)-1]++
	return end
}

func (s *store) full() bool  { return s.batch.Len()+len(s.deferred.uncommitted()) >= maxBatchBytes }
func (s *store) empty() bool { return s.batch.Empty() && len(s.deferred.uncommitted()) == 0 }

// commit makes the waiting writes count, all or none. They outlast the process once they are flushed.
func (s *store) commit() error {
	s.check(checkRoom(s.dir))
	if s.commitDeferred(); s.err == nil {
		s.check(errors.Join(s.batch.Commit(pebble.NoSync), s.batch.Close()))
		s.batch = s.db.NewBatch()
		s.unflushed.Store(true)
	}
	if s.err == nil {
		s.removeSpent()
	}
	return s.err
}

// flush hands all commits to the operating system. It may be called from any goroutine, and closing does the same.
func (s *store) flush() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	if s.closed || !s.unflushed.Swap(false) {
		return nil
	}
	return s.db.LogData(nil, pebble.Sync)
}

type storeLog struct{ log *slog.Logger }

func (storeLog) Infof(string, ...any) {}

func (l storeLog) Errorf(format string, args ...any) {
	l.log.Error("the index of cascades has a fault", "reason", fmt.Sprintf(format, args...))
}

func (storeLog) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
