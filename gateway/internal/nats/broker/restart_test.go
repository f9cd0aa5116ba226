package broker

import (
	"context"
	"errors"
	"log/slog"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// It lowers a limit of the whole process, and so runs alone.
func TestMessageThatCannotBeOpenedDoesNotPassForLost(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	open := func() (*Embedded, jetstream.JetStream) {
		e := sure(Embed("127.0.0.1:0", dir, slog.New(slog.DiscardHandler)))
		nc := sure(Connect(ctx, conf.NATS{Listen: e.Address()}, e.InProcess()))
		t.Cleanup(nc.Close)
		return e, sure(jetstream.New(nc, jetstream.WithDefaultTimeout(patience)))
	}
	e, js := open()
	sure(js.CreateStream(ctx, jetstream.StreamConfig{Name: "blocks"}))
	for range 20 {
		sure(js.Publish(ctx, "blocks", make([]byte, 1000<<10)))
	}
	e.Close()
	e, js = open() // which has no block in memory
	defer e.Close()
	stream := sure(js.Stream(ctx, "blocks"))
	get := func() error {
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_, err := stream.GetMsg(ctx, 10)
		return err
	}

	var limit syscall.Rlimit
	sure(0, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	sure(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	err := get()
	sure(0, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	if err == nil || errors.Is(err, jetstream.ErrMsgNotFound) {
		t.Errorf("with no file descriptor: %v", err)
	}
	gateway.Eventually(t, "the message", func() bool { return get() == nil && e.Fault() == nil })
}
