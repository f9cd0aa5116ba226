package stream

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// The successor adds two records, so the old writer's third message expects the very sequence that the stream has.
func TestFencedWriterStoresNothingMore(t *testing.T) {
	f := newFixture(t)
	old := f.open()
	f.check(f.feed(old, 3))
	f.awaitSent(old)
	successor := f.open()
	if err := <-f.storeAside(old, 10); err == nil {
		t.Fatal("the fenced writer saw no failure")
	}
	if old.Publish(t.Context(), f.message(11)) == nil {
		t.Error("the writer went on after a failure")
	}
	f.requireStored(1, 3)
	f.store(successor, 10)
	f.requireStored(1, 10)
}

func TestLowerEpochStandsDown(t *testing.T) {
	f := newFixture(t)
	late := f.options()
	leader := f.open()
	_, err := Open(t.Context(), late)
	if superseded, _ := errors.AsType[SupersededError](err); superseded.Epoch != f.epoch {
		t.Fatalf("got %v", err)
	}
	f.store(leader, 1)
}

func TestCommitOfARefusedMessageFails(t *testing.T) {
	f := newFixture(t)
	w := f.open()
	w.batch.onFail = func(error) {} // which leaves only the commit's answer to tell
	f.check(f.feed(w, 2))
	f.awaitSent(w)
	f.open()
	if err := w.Sync(); err == nil {
		t.Fatal("a checkpoint that the stream refused passed for stored")
	}
}

func (f *fixture) awaitCheckpoint(n int) {
	gateway.Eventually(f, "a checkpoint", func() bool {
		cursors, err := Cursors(f.Context(), f.js, shop)
		f.check(err)
		return cursors[shop].Position.Offset == uint64(n)
	})
}

func TestIdleWriterClosesItsBatch(t *testing.T) {
	f := newFixture(t)
	w := f.open()
	f.run(w)
	f.check(f.feed(w, 1))
	f.awaitCheckpoint(1)
	w.Advance(shop, gtid(2), step(2), 0) // filtered out
	f.awaitCheckpoint(2)
}

func TestNearlyFullStreamStillGetsCheckpoints(t *testing.T) {
	f := newFixture(t)
	f.limits.MaxBytes = 1 << 20
	w := f.open()
	f.durable("stopped", books)
	n := 0
	for !w.crowded() {
		n++
		f.check(f.feed(w, n))
	}
	f.check(w.Sync())
	f.run(w)
	f.check(f.feed(w, n+1))
	f.awaitCheckpoint(n + 1)
}

func TestPlainSubscriberSeesOnlyChanges(t *testing.T) {
	f := newFixture(t)
	w := f.open()
	view, err := f.js.Conn().SubscribeSync("cdc.>")
	f.check(err)
	f.check(f.js.Conn().Flush())
	for n := 1; n <= 3; n++ {
		f.store(w, n)
		msg, err := view.NextMsg(gateway.Patience)
		f.check(err)
		if len(msg.Data) == 0 || f.number(msg.Data) != n {
			t.Fatalf("got %.10q, want transaction %d", msg.Data, n)
		}
	}
}

func TestStrayReplyLosesAndRepeatsNothing(t *testing.T) {
	for _, reply := range []string{"", "{}", "thanks"} {
		t.Run(reply, func(t *testing.T) {
			f := newFixture(t)
			w := f.open()
			view, err := f.js.Conn().SubscribeSync("cdc.>")
			f.check(err)
			f.check(f.js.Conn().Flush())
			f.check(f.feed(w, 1))
			msg, err := view.NextMsg(gateway.Patience)
			f.check(err)
			f.check(msg.Respond([]byte(reply)))
			gateway.Eventually(t, "the reply", func() bool { return w.failure.Err() != nil || w.batch.open.IsClosed() })
			if err := <-f.storeAside(w, 5); err == nil {
				t.Fatal("the writer saw no failure")
			}
			f.store(f.open(), 9)
			f.requireStored(1, 9)
		})
	}
}

func TestStreamsBindOnlyTheirOwnSubjects(t *testing.T) {
	f := newFixture(t)
	f.open()
	config := f.stream().CachedInfo().Config
	if !slices.Equal(config.Subjects, []string{"_sluice.shop.log.>", "cdc.shop.>"}) || config.AllowDirect {
		t.Errorf("subjects %v, direct gets %v", config.Subjects, config.AllowDirect)
	}
	other := f.options()
	other.Instance, other.Prefixes = "other", []string{"cdc.shop.eu"}
	if _, err := Open(t.Context(), other); !fault.IsHalt(err) || !strings.Contains(err.Error(), "choose another prefix") {
		t.Errorf("with an overlapping prefix: %v", err)
	}
	other.Prefixes = []string{"cdc.other"}
	w, err := Open(t.Context(), other)
	f.check(err)
	w.conn.Close()
}

func TestRecordsOfOthersHalt(t *testing.T) {
	for record, want := range map[string]string{`{"format":3}`: "upgrade Sluice", "hello": "not written by Sluice"} {
		t.Run(want, func(t *testing.T) {
			f := newFixture(t)
			f.open()
			_, err := f.js.PublishMsg(t.Context(), &nats.Msg{Subject: LogSubject(shop, checkpointKind), Data: []byte(record)})
			f.check(err)
			if _, err := Open(t.Context(), f.options()); !fault.IsHalt(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
}
