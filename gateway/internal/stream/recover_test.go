package stream

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// crash ends a writer without a last checkpoint.
func (f *fixture) crash(w *Writer) {
	f.awaitSent(w)
	w.conn.Close()
}

func (f *fixture) block(number int) string {
	return filepath.Join(f.dir, "jetstream", "$G", "streams", Name(shop), "msgs", strconv.Itoa(number)+".blk")
}

func TestRecoveryReadsPastTheCheckpoint(t *testing.T) {
	f := newFixture(t)
	for last := 5; last <= 20; last += 5 {
		w := f.open()
		f.check(f.feed(w, last))
		f.crash(w)
	}
	f.requireStored(1, 20)
}

func TestLostTailRewindsTheCursor(t *testing.T) {
	for _, kept := range []int64{45_000, 29_999, 1000} {
		t.Run(strconv.FormatInt(kept, 10), func(t *testing.T) {
			f := newFixture(t)
			w := f.open()
			f.store(w, 25)
			f.store(w, 50)
			f.stopServer()
			f.check(os.Truncate(f.block(1), kept))
			f.startServer()
			f.store(f.open(), 60)
			f.store(f.open(), 70)
			f.requireStored(1, 70)
		})
	}
}

func TestLostMiddleBlockRewindsToBeforeIt(t *testing.T) {
	f := newFixture(t)
	f.size = 200_000
	f.store(f.open(), 100)
	f.stopServer()
	_, err := os.Stat(f.block(3))
	f.check(err)
	f.check(os.Truncate(f.block(2), 0))
	f.startServer()
	f.store(f.open(), 101)
	repaired := f.state().Msgs

	// The gap stays in the stream, but a fence follows it now.
	f.open()
	if got := f.state().Msgs; got != repaired+2 {
		t.Errorf("%d messages became %d, not 2 more", repaired, got)
	}
	f.requireStored(1, 101)
}

func TestLossRightBeforeAnEarlierFenceIsRepaired(t *testing.T) {
	f := newFixture(t)
	f.store(f.open(), 5)
	end := f.state().LastSeq
	f.store(f.open(), 10)
	for sequence := end - 2; sequence <= end; sequence++ {
		f.check(f.stream().DeleteMsg(t.Context(), sequence))
	}
	f.store(f.open(), 11)
	f.store(f.open(), 12)
	f.requireStored(1, 12)
}

func TestEmptiedStreamIsToldFromANewOne(t *testing.T) {
	for name, empty := range map[string]func(*fixture){
		"purged": func(f *fixture) { f.check(f.stream().Purge(f.Context())) },
		"truncated": func(f *fixture) {
			f.stopServer()
			f.check(os.Truncate(f.block(1), 0))
			f.startServer()
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			unused, err := Open(t.Context(), f.options())
			f.check(err)
			unused.conn.Close()
			w := f.open()
			if w.Emptied() {
				t.Fatal("a stream that only ever held fences counts as emptied")
			}
			f.store(w, 5)
			empty(f)
			for range 2 {
				if w := f.open(); !w.Emptied() || w.Cursor(shop) != nil {
					t.Fatalf("emptied: %v, cursor: %v", w.Emptied(), w.Cursor(shop))
				}
			}
		})
	}
}

func TestGroupStaysEmptiedUntilEachSourceHasACursor(t *testing.T) {
	f := newFixture(t)
	f.store(f.open(), 5)
	f.check(f.stream().Purge(t.Context()))
	sources := []string{shop, "west"}
	for _, source := range sources {
		options := f.options()
		options.Sources = sources
		w, err := Open(t.Context(), options)
		f.check(err)
		t.Cleanup(w.conn.Close)
		if !w.Emptied() {
			t.Fatalf("%s has lost its cursor, and would pass for a new source", source)
		}
		f.check(w.SetCursor(source, &cursor.Cursor{}))
	}
	if f.open().Emptied() {
		t.Fatal("each source has a cursor, yet a new one would be halted")
	}
}
