package plan

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

func TestACandidatesModuleIsKeptUntilItIsReplaced(t *testing.T) {
	ctx := t.Context()
	server, err := broker.Embed("127.0.0.1:0", t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	s, err := store.Open(ctx, gateway.Connect(t, server.Address()), 1)
	if err != nil {
		t.Fatal(err)
	}
	replaced, waiting := []byte("replaced"), []byte("waiting")
	err = errors.Join(s.PutCandidate(ctx, "tidy", replaced), s.PutCandidate(ctx, "tidy", waiting),
		ForgetModules(ctx, s, time.Now().Add(time.Hour)), s.PromoteCandidate(ctx, "tidy", store.Digest(waiting), func(_, _ string) error { return nil }))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Module(ctx, store.Digest(replaced)); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the replaced candidate: %v", err)
	}
}
