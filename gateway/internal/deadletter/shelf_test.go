package deadletter

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/testbed/gateway"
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
		must(0, Shelve(ctx, js, "shop", before, time.Hour))
		must(0, log.Purge(ctx, jetstream.WithPurgeSequence(before)))
	}
	expect := func(want string) {
		t.Helper()
		box, got := must(Open(ctx, js, "shop", 0)), ""
		for l := must(box.Next(ctx, 0)); l != nil; l = must(box.Next(ctx, l.ID+1)) {
			got += fmt.Sprint(l.ID, must(box.Get(ctx, l.ID)).Reason)
		}
		if got != want {
			t.Fatalf("%q are waiting, want %q", got, want)
		}
	}

	write("a", "b", "c", "d")
	replay(2)
	must(0, Shelve(ctx, js, "shop", 2, time.Hour)) // as when the trimming fails
	expect("1a3c4d")
	trim(4)
	expect("1a3c4d")
	replay(1)
	expect("3c4d")
	trim(7)
	expect("3c4d")
	if age := must(must(js.ObjectStore(ctx, shelfBucket("shop"))).Status(ctx)).TTL(); age != time.Hour {
		t.Errorf("they stay for %s", age)
	}

	write("e", "f")
	if err := must(Open(ctx, js, "shop", 0)).shelve(ctx, 7, 9, 1); !errors.Is(err, ErrShelfFull) {
		t.Errorf("with room for one: %v", err)
	}
	must(0, js.DeleteStream(ctx, config.Name))
	must(js.CreateStream(ctx, config))
	write("g")
	expect("1g")
}
