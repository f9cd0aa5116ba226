package stream

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// edit changes a file of the stopped server.
func (f *fixture) edit(file string, change func([]byte) []byte) {
	f.Helper()
	f.rewrite(file, change, time.Now().Add(time.Minute))
}

// rot is edit, but the file looks untouched. NATS then trusts its index, as an external server always does.
func (f *fixture) rot(file string, change func([]byte) []byte) {
	f.Helper()
	f.rewrite(file, change, time.Now().Add(-time.Hour))
}

func (f *fixture) rewrite(file string, change func([]byte) []byte, changed time.Time) {
	f.Helper()
	f.stopServer()
	data, err := os.ReadFile(file)
	f.check(err)
	f.check(errors.Join(os.WriteFile(file, change(data), 0o600), os.Chtimes(file, changed, changed)))
	f.startServer()
}

// spoil overwrites two bytes inside a transaction's payload.
func spoil(n int) func([]byte) []byte {
	return func(data []byte) []byte {
		copy(data[bytes.Index(data, []byte(strconv.Itoa(n)+strings.Repeat(" ", 8-len(strconv.Itoa(n)))+"...."))+20:], "xx")
		return data
	}
}

func (f *fixture) storeInSteps(w *Writer, last int) {
	f.Helper()
	for n := int(w.Cursor(shop).Position.Offset) + 10; n < last; n += 10 {
		f.store(w, n)
	}
	f.store(w, last)
}

// requireRepaired requires that the next writer goes back, marks what follows, and leaves a whole stream that later writers accept.
func (f *fixture) requireRepaired(last int) {
	f.Helper()
	w := f.open()
	if c := w.Cursor(shop); c == nil || !c.Overrun || c.Gap != nil {
		f.Fatalf("the cursor is %+v", c)
	}
	f.store(w, last)
	f.requireUntouched()
	f.requireStored(1, last)
}

// requireUntouched requires that another writer finds nothing wrong.
func (f *fixture) requireUntouched() {
	f.Helper()
	before := f.state().Msgs
	if c := f.open().Cursor(shop); c.Gap != nil || f.state().Msgs != before+2 {
		f.Fatalf("%d messages became %d, and the cursor is %+v", before, f.state().Msgs, c)
	}
}

// requireGap requires that writers halt until the gap is accepted, and returns it.
func (f *fixture) requireGap() cursor.Gap {
	f.Helper()
	before := f.numbers()
	f.open()
	w := f.open()
	c := w.Cursor(shop)
	if c.Gap == nil || len(f.numbers()) != len(before) {
		f.Fatalf("the cursor is %+v, and %d of %d transactions are left", c, len(f.numbers()), len(before))
	}
	found := *c.Gap
	c.Gap = nil
	f.check(w.SetCursor(shop, c))
	f.requireUntouched()
	return found
}

func TestMessageThatNATSCannotReadIsPublishedAgain(t *testing.T) {
	f := newFixture(t)
	f.storeInSteps(f.open(), 50)
	f.rot(f.block(1), spoil(25))
	f.requireRepaired(51)
}

func TestAnyTwoBytesOverwrittenLoseNothing(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			f := newFixture(t)
			f.size = 40 // so that most bytes are NATS's own, or a checkpoint's
			f.storeInSteps(f.open(), 50)
			f.edit(f.block(1), func(data []byte) []byte {
				at := len(data)/10 + rand.New(rand.NewPCG(seed, 0)).IntN(len(data)*9/10-1)
				data[at], data[at+1] = ^data[at], ^data[at+1]
				return data
			})
			f.requireRepaired(51)
		})
	}
}

func TestOverwrittenSequenceNumberLosesNothing(t *testing.T) {
	f := newFixture(t)
	f.storeInSteps(f.open(), 50)
	f.edit(f.block(1), func(data []byte) []byte {
		const fifthByteOfSequence = 14 // before the subject
		data[bytes.LastIndex(data[:len(data)/2], []byte(books))-fifthByteOfSequence] = 0xff
		return data
	})
	f.requireRepaired(51)
}

func TestStartThatUnseenDamageHasKilledIsNotRepeated(t *testing.T) {
	f := newFixture(t)
	f.storeInSteps(f.open(), 50)
	f.rot(f.block(1), func(data []byte) []byte {
		f.check(os.WriteFile(filepath.Join(f.dir, "starting"), nil, 0o600))
		const firstByteOfSequence = 18 // before the subject
		at := bytes.LastIndex(data[:len(data)/2], []byte(books)) - firstByteOfSequence
		data[at], data[at+1] = data[at]^0x55, data[at+1]^0x55
		return data
	})
	f.requireRepaired(51)
}

func TestBlockCutShortInTheMiddleIsPublishedAgain(t *testing.T) {
	f := newFixture(t)
	f.size = 200_000
	f.store(f.open(), 60)
	f.rot(f.block(1), func(data []byte) []byte { return data[:len(data)-1000] })
	f.requireRepaired(61)
}

func TestDamageBeyondTheQuickScanIsFoundInTheBackground(t *testing.T) {
	f := newFixture(t)
	f.size = 900_000
	last := quickScanBytes/f.size + 10
	f.store(f.open(), last)
	f.rot(f.block(1), spoil(2))
	w := f.open()
	if w.Cursor(shop).Overrun {
		t.Fatal("the quick scan has found it")
	}
	if err := w.Run(t.Context()); err == nil || !strings.Contains(err.Error(), errGapFound.Error()) {
		t.Fatal(err)
	}
	f.requireRepaired(last + 1)
}

func TestLostFirstBlockHalts(t *testing.T) {
	f := newFixture(t)
	f.size = 200_000
	f.store(f.open(), 60)
	f.edit(f.block(1), func([]byte) []byte { return nil })
	if found := f.requireGap(); found.First != 1 || found.Last != f.state().FirstSeq-1 {
		t.Errorf("got %+v, and the stream begins at %d", found, f.state().FirstSeq)
	}
}

func TestLostPayloadIsPublishedAgain(t *testing.T) {
	for name, change := range map[string]func([]byte) []byte{
		"cut short":   func(data []byte) []byte { return data[:len(data)*3/4] },
		"overwritten": spoil(2),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.size = 3 << 19
			f.store(f.open(), 2)
			f.rot(filepath.Join(f.dir, "jetstream", "$G", "streams", "OBJ_"+RowsBucket(shop), "msgs", "1.blk"), change)
			f.requireRepaired(3)
		})
	}
}

func TestLostEndIsMarkedThoughTheStreamLooksWhole(t *testing.T) {
	f := newFixture(t)
	f.store(f.open(), 10)
	f.stopServer()
	earlier := t.TempDir()
	f.check(os.CopyFS(earlier, os.DirFS(f.dir)))
	f.startServer()
	w := f.open()
	if f.store(w, 20); w.Cursor(shop).Overrun {
		t.Fatal("a restart passes for a loss")
	}
	f.stopServer()
	f.dir, f.highWater = earlier, &HighWater{Path: f.highWater.Path}
	f.startServer()
	f.requireRepaired(21)
}

func TestRebootOfAWritingGatewayMarksWhatFollows(t *testing.T) {
	for name, stopped := range map[string]bool{"stopped first": true, "power cut": false} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			w := f.open()
			if f.store(w, 10); stopped {
				f.check(f.run(w)())
			}
			mark, err := os.ReadFile(f.highWater.Path)
			f.check(err)
			f.check(os.WriteFile(f.highWater.Path, bytes.Replace(mark, []byte(`"boot":"`), []byte(`"boot":"earlier-`), 1), 0o600))
			f.highWater = &HighWater{Path: f.highWater.Path}
			if marked := f.open().Cursor(shop).Overrun; marked == stopped {
				t.Errorf("marked: %v", marked)
			}
		})
	}
}

func TestPurgeWhileTheWriterRunsIsAccepted(t *testing.T) {
	for name, option := range map[string]jetstream.StreamPurgeOpt{"an output": jetstream.WithPurgeSubject(books), "the beginning": jetstream.WithPurgeSequence(15)} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			w := f.open()
			f.storeInSteps(w, 30)
			stop := f.run(w)
			f.check(f.stream().Purge(t.Context(), option))
			gateway.Eventually(t, "the purge to be noticed", func() bool { _, _ = w.Inspect(t.Context()); return f.removed.Load() != nil })
			f.check(stop())
			f.requireUntouched()
			if c := f.open().Cursor(shop); c.Overrun || c.Position.Offset != 30 {
				t.Errorf("the cursor is %+v", c)
			}
		})
	}
}

func TestPurgeBehindTheWritersBackHaltsAndIsNotUndone(t *testing.T) {
	f := newFixture(t)
	f.storeInSteps(f.open(), 30)
	f.check(f.stream().DeleteMsg(t.Context(), 15))
	if found := f.requireGap(); found != (cursor.Gap{First: 15, Last: 15, Rewind: "binlog.000001:10"}) {
		t.Errorf("got %+v", found)
	}
}

func TestDamageBeforeAPurgeHalts(t *testing.T) {
	f := newFixture(t)
	w := f.open()
	f.storeInSteps(w, 30)
	if removed, err := w.Purge(t.Context(), Purge{Subjects: []string{}, Sequences: []uint64{26}}); err != nil || removed != 1 {
		t.Fatal(removed, err)
	}
	f.requireUntouched()
	f.rot(f.block(1), spoil(5))
	f.requireGap()
}

func TestRemovalAfterAGapGoesOnAfterACrash(t *testing.T) {
	f := newFixture(t)
	f.storeInSteps(f.open(), 30)
	f.rot(f.block(1), spoil(15))
	options := f.options()
	options.JetStream = undeleting{f.js}
	if _, err := Open(t.Context(), options); err == nil || !strings.Contains(err.Error(), "remove message") {
		t.Fatal(err)
	}
	f.requireRepaired(31)
}

// undeleting is a NATS whose streams refuse to delete a message.
type undeleting struct{ jetstream.JetStream }

func (u undeleting) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	s, err := u.JetStream.Stream(ctx, name)
	return undeletingStream{s}, err
}

type undeletingStream struct{ jetstream.Stream }

func (undeletingStream) DeleteMsg(context.Context, uint64) error { return context.DeadlineExceeded }

func TestDamageBeforeARepairedGapIsRepairedToo(t *testing.T) {
	f := newFixture(t)
	f.storeInSteps(f.open(), 50)
	for _, n := range []int{45, 15, 5} {
		f.rot(f.block(1), spoil(n))
		f.requireRepaired(50)
	}
}
