package stream

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/highwayhash"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
)

// A small stream holds about 830 of the fixture's messages.
const small = 1 << 20

func (f *fixture) awaitBlockedBy(consumer string) {
	gateway.Eventually(f, "the alarm to name "+consumer, func() bool { return f.blockedBy.Load() == consumer })
}

func (f *fixture) await(done <-chan error) {
	f.Helper()
	select {
	case err := <-done:
		f.check(err)
	case <-time.After(gateway.Patience):
		f.Fatal("the writer is stuck")
	}
}

// requireTrimmed stops the writer, and checks that the stream is within its limit, no emptier than need be, and begins with a checkpoint.
func (f *fixture) requireTrimmed(stop func() error, last int) {
	f.Helper()
	f.check(stop())
	state := f.state()
	if state.Bytes > small+small/32 || state.Bytes < small*3/4 {
		f.Errorf("the stream holds %d bytes", state.Bytes)
	}
	oldest, err := f.stream().GetMsg(f.Context(), state.FirstSeq)
	f.check(err)
	if oldest.Subject != LogSubject(shop, checkpointKind) {
		f.Errorf("the oldest message is on %s", oldest.Subject)
	}
	f.requireStored(f.numbers()[0], last)
}

func TestOldestGoAtTheSizeLimit(t *testing.T) {
	for name, prepare := range map[string]func(*fixture){
		"no consumer":            func(*fixture) {},
		"idle filtered consumer": func(f *fixture) { f.durable("idle", "cdc.shop.shop.author") },
		"ephemeral consumer": func(f *fixture) {
			_, err := f.stream().CreateConsumer(f.Context(), jetstream.ConsumerConfig{InactiveThreshold: time.Hour})
			f.check(err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.limits.MaxBytes = small
			w := f.open()
			prepare(f)
			stop := f.run(w)
			f.await(f.storeAside(w, 1200))
			f.requireTrimmed(stop, 1200)
		})
	}
}

func TestDropTrimsPastAStoppedConsumer(t *testing.T) {
	f := newFixture(t)
	f.limits.MaxBytes, f.limits.WhenFull = small, "drop"
	w := f.open()
	f.durable("stopped", books)
	stop := f.run(w)
	f.await(f.storeAside(w, 1200))
	f.requireTrimmed(stop, 1200)
}

// What a writer sent after its last checkpoint is in no checkpoint's count of bytes.
func TestStreamFilledByCrashingWritersIsTrimmed(t *testing.T) {
	f := newFixture(t)
	f.limits.MaxBytes = small
	w := f.open()
	stop := f.run(w)
	f.await(f.storeAside(w, 1200))
	f.check(stop())
	f.limits.MaxBytes = 2 * small
	for last := 1220; last <= 1500; last += 20 {
		w := f.open()
		f.check(f.feed(w, last))
		f.crash(w)
	}
	f.limits.MaxBytes = small
	w = f.open()
	stop = f.run(w)
	f.await(f.storeAside(w, 1600))
	f.requireTrimmed(stop, 1600)
}

func TestStoppedConsumerPausesTheWriterAndMissesNothing(t *testing.T) {
	const last = 1200
	f := newFixture(t)
	f.limits.MaxBytes = small
	w := f.open()
	consumer := f.durable("billing", books)
	f.run(w)
	done := f.storeAside(w, last)
	f.awaitBlockedBy("billing")
	if state := f.state(); state.FirstSeq > 2 || state.Bytes > small+small/32 {
		t.Fatalf("the stream begins at %d and holds %d bytes", state.FirstSeq, state.Bytes)
	}

	// A full stream must still take a successor's fence and checkpoint.
	successor := f.open()
	f.run(successor)
	succeeded := f.storeAside(successor, last)
	messages, err := consumer.Messages()
	f.check(err)
	defer messages.Stop()
	for n := 1; n <= last; n++ {
		msg, err := messages.Next(jetstream.NextMaxWait(gateway.Patience))
		f.check(err)
		if got := f.number(msg.Data()); got != n {
			t.Fatalf("got transaction %d, want %d", got, n)
		}
		f.check(msg.Ack())
	}
	f.await(succeeded)
	if told := f.removed.Load(); told != nil {
		t.Errorf("all was read, and yet: %s", told)
	}
	if <-done == nil {
		t.Error("the fenced writer went on")
	}
}

func TestRaisingTheLimitEndsAPause(t *testing.T) {
	f := newFixture(t)
	f.limits.MaxBytes = small
	w := f.open()
	f.durable("billing", books)
	f.run(w)
	done := f.storeAside(w, 1200)
	f.awaitBlockedBy("billing")
	f.limits.MaxBytes *= 2
	f.check(w.Reconfigure(t.Context(), f.options().Settings))
	f.await(done)
	f.awaitBlockedBy("")
	f.requireStored(1, 1200)
}

func TestExpiredMessagesGoOnceAcknowledged(t *testing.T) {
	f := newFixture(t)
	f.limits.MaxAge = time.Millisecond
	w := f.open()
	consumer := f.durable("billing", books)
	f.store(w, 2)
	f.store(w, 4)
	stop := f.run(w)
	acknowledge := func(count int) {
		for range count {
			msg, err := consumer.Next(jetstream.FetchMaxWait(gateway.Patience))
			f.check(err)
			f.check(msg.DoubleAck(t.Context()))
		}
	}
	acknowledge(3)
	gateway.Eventually(t, "the first two to go", func() bool { return f.state().FirstSeq > 2 })
	oldest, err := f.stream().GetMsg(t.Context(), f.state().FirstSeq)
	f.check(err)
	if age := time.Since(oldest.Time); age < broker.SyncInterval {
		t.Errorf("trimmed up to a checkpoint of %v ago, which a power cut could still take", age)
	}
	f.requireStored(3, 4)

	acknowledge(1)
	gateway.Eventually(t, "all but checkpoints to go", func() bool { return f.state().NumSubjects == 1 })
	f.check(stop())
	if at := f.open().Cursor(shop).Position.Offset; at != 4 {
		t.Errorf("the cursor is at %d", at)
	}
}

func TestTrimmingGoesOnAfterTheClockStepsBack(t *testing.T) {
	f := newFixture(t)
	f.limits.MaxBytes = small
	f.store(f.open(), 750)
	f.edit(f.block(1), func(block []byte) []byte { return postdate(f, block, time.Hour) })
	w := f.open()
	stop := f.run(w)
	f.await(f.storeAside(w, 1200))
	f.requireTrimmed(stop, 1200)
}

// postdate rewrites the first block of a stream as if the clock had been ahead while it was stored.
func postdate(f *fixture, block []byte, ahead time.Duration) []byte {
	const headerSize, checksumSize, hasHeaders = 22, 8, 1 << 31
	key, le := sha256.Sum256([]byte(Name(shop)+"-1")), binary.LittleEndian
	for rest := block; len(rest) > 0; {
		length := le.Uint32(rest)
		record := rest[:length&^hasHeaders]
		le.PutUint64(record[12:], le.Uint64(record[12:])+uint64(ahead))
		subjectEnd := headerSize + int(le.Uint16(record[20:]))
		body := record[subjectEnd+int(length/hasHeaders)*4 : len(record)-checksumSize]
		le.PutUint64(record[len(record)-checksumSize:], highwayhash.Sum64(slices.Concat(record[4:20], record[headerSize:subjectEnd], body), key[:]))
		rest = rest[len(record):]
	}
	return block
}

func TestTrimmingWhatNobodyHasReadIsTold(t *testing.T) {
	for consumer, want := range map[string]string{"": "no durable consumer", "stopped": "consumer stopped had not acknowledged"} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.limits.MaxBytes, f.limits.WhenFull = small, "drop"
			w := f.open()
			if f.store(w, 10); !TrimmedSince(f.stream().CachedInfo()).IsZero() || !w.UnreadBefore().IsZero() {
				t.Fatal("a whole stream passes for trimmed")
			}
			if consumer != "" {
				f.durable(consumer, books)
			}
			stop := f.run(w)
			f.await(f.storeAside(w, 1200))
			f.check(stop())
			told, _ := f.removed.Load().(string)
			if !strings.Contains(told, want) || TrimmedSince(f.stream().CachedInfo()).IsZero() || f.open().UnreadBefore().IsZero() {
				t.Errorf("told %q, with the metadata %v", told, f.stream().CachedInfo().Config.Metadata)
			}
		})
	}
}
