package deadletter

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWaitingLettersOutliveTrimming(t *testing.T) {
	ctx := t.Context()
	server := must(broker.Embed("127.0.0.1:0", t.TempDir(), slog.New(slog.DiscardHandler)))
	t.Cleanup(server.Close)
	js := gateway.Connect(t, server.Address())
	config := jetstream.StreamConfig{Name: stream.Name("shop"), Subjects: []string{stream.LogSubject("shop", ">")}}
	log := must(js.CreateStream(ctx, config))
	write := func(reasons ...string) {
		for _, reason := range reasons {
			must(js.Publish(ctx, Subject("shop"), fmt.Appendf(nil, `{"format":1,"reason":%q}`, reason)))
		}
	}
	replay := func(id uint64) {
		receipt := must(Receipt("shop", []uint64{id}))
		must(js.Publish(ctx, receipt.Subject, receipt.Data))
	}
	trim := func(before uint64) {
		must(Archive(ctx, js, "shop", before))
		must(0, log.Purge(ctx, jetstream.WithPurgeSequence(before)))
	}
	var counter Counter
	expect := func(want string) {
		t.Helper()
		box, got := must(Open(ctx, js, "shop", 0)), ""
		for l := must(box.Next(ctx, 0)); l != nil; l = must(box.Next(ctx, l.ID+1)) {
			got += fmt.Sprint(l.ID, must(box.Get(ctx, l.ID)).Reason)
		}
		if count := must(counter.Count(ctx, js, "shop")); got != want || int(count) != len(want)/2 {
			t.Fatalf("%q are waiting, counted as %d; want %q", got, count, want)
		}
	}

	write("a", "b", "c", "d")
	replay(2)
	must(Archive(ctx, js, "shop", 2)) // as when the trimming fails
	expect("1a3c4d")
	trim(4)
	expect("1a3c4d")
	replay(1)
	expect("3c4d")
	trim(7)
	expect("3c4d")
	expiry := func() time.Duration { return must(must(js.ObjectStore(ctx, ArchiveBucket("shop"))).Status(ctx)).TTL() }
	if expiry() != 0 {
		t.Errorf("they expire after %s", expiry())
	}
	must(js.UpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: ArchiveBucket("shop"), TTL: time.Hour}))
	if must(0, StopExpiry(ctx, js, "shop")); expiry() != 0 {
		t.Errorf("those of the first release expire after %s", expiry())
	}

	write("e", "f")
	if allowed, err := must(Open(ctx, js, "shop", 0)).archiveBefore(ctx, 9, 3); allowed != 8 || !errors.Is(err, errArchiveFull) {
		t.Errorf("with room for one more, all before %d may go: %v", allowed, err)
	}
	must(0, js.DeleteStream(ctx, config.Name))
	must(js.CreateStream(ctx, config))
	counter = Counter{}
	write("g")
	expect("1g")
}
