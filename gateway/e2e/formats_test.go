package e2e

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/lease"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

// newerRecord also gives known fields other types, as a later format may.
const newerRecord = `{"ts":1,"stream":1,"object":1,"text":1,"epoch":"","letters":1,"format":2}`

func errorOf[T any](_ T, err error) error { return err }

func TestEachRecordOfANewerVersionIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	ctx, js := t.Context(), gateway.Connect(t, gateway.StartNATS(t, &server.Options{}).Addr().String())
	state, err := store.Open(ctx, js, 1)
	requireNoError(t, err)
	definitions := registry.Registry{JetStream: js, Replicas: 1}
	requireNoError(t, errorOf(definitions.SetText(ctx, registry.Definition{Name: "other"}, []byte("paused: true"))))
	requireNoError(t, errorOf(js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "SLUICE_canal"})))
	for _, instance := range []string{"shop", "archived", "replayed"} {
		config := jetstream.StreamConfig{Name: "SLUICE_" + instance, Subjects: []string{"_sluice." + instance + ".log.>", "cdc." + instance + ".>"}}
		requireNoError(t, errorOf(js.CreateStream(ctx, config)))
	}
	durable, err := js.CreateConsumer(ctx, "SLUICE_shop", jetstream.ConsumerConfig{Durable: "reader", AckPolicy: jetstream.AckAllPolicy})
	requireNoError(t, err)
	for _, subject := range []string{
		"$KV.SLUICE_state.shop.value", "$KV.SLUICE_state.lease.shop", "$KV.SLUICE_state._plugins.mask", "$KV.SLUICE_instances.shop",
		"$KV.SLUICE_canal.shop.reader", "_sluice.shop.log.dead", "_sluice.archived.log.dead", "_sluice.replayed.log.replayed",
	} {
		requireNoError(t, errorOf(js.Publish(ctx, subject, []byte(newerRecord))))
	}
	requireNoError(t, errorOf(deadletter.Archive(ctx, js, "archived", 2)))
	letter := func(instance string) error {
		box, err := deadletter.Open(ctx, js, instance, 0)
		if err != nil {
			return err
		}
		return errorOf(box.Next(ctx, 0))
	}
	candidate := lease.Candidate{KV: state.KV, Instance: "shop", Gateway: "old", Alone: true}
	lastSequences := func() map[string]uint64 {
		last, streams := map[string]uint64{}, js.ListStreams(ctx)
		for s := range streams.Info() {
			last[s.Config.Name] = s.State.LastSeq
		}
		requireNoError(t, streams.Err())
		return last
	}

	before := lastSequences()
	for action, err := range map[string]error{
		"read a value":            state.Get(ctx, "shop.value", new(any)),
		"replace a value":         state.Put(ctx, "shop.value", 1),
		"replace an object":       state.Put(ctx, "shop.value", strings.Repeat("large", 1<<16)),
		"delete a value":          state.Delete(ctx, "shop.value"),
		"roll a plugin back":      state.RollBackPlugin(ctx, "mask", "", func(_, _ string) error { return nil }),
		"take a lease":            candidate.Lead(ctx, 0, func(context.Context, uint64) error { return nil }),
		"read a definition":       errorOf(definitions.Get(ctx, "shop", 0)),
		"replace a definition":    errorOf(definitions.SetText(ctx, registry.Definition{Name: "shop"}, []byte("paused: true"))),
		"delete a definition":     definitions.Delete(ctx, "shop"),
		"open a bookmark":         errorOf(reader.Output(js, "shop", "cdc.shop").OpenBookmark(ctx, "reader")),
		"read a letter":           letter("shop"),
		"read an archived letter": letter("archived"),
		"read a receipt":          letter("replayed"),
	} {
		if err == nil || !strings.Contains(err.Error(), "upgrade Sluice") {
			t.Errorf("%s: %v", action, err)
		}
	}
	now, err := js.Consumer(ctx, "SLUICE_shop", "reader")
	requireNoError(t, err)
	if diff := cmp.Diff(before, lastSequences()) + cmp.Diff(durable.CachedInfo().Config, now.CachedInfo().Config); diff != "" {
		t.Error(diff)
	}
}

func TestEmbeddedFilesOfANewerVersionAreRefusedUntouched(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	requireNoError(t, os.WriteFile(filepath.Join(dir, "format"), []byte("2\n"), 0o600))
	embedded, err := broker.Embed("127.0.0.1:0", dir, slog.New(slog.DiscardHandler))
	if err == nil {
		embedded.Close()
	}
	if files, _ := os.ReadDir(dir); !fault.IsHalt(err) || !strings.Contains(err.Error(), "upgrade Sluice") || len(files) != 1 {
		t.Errorf("got %v, and the files %v", err, files)
	}
}

// The frozen data directories have no Canal client that stands inside a message.
func TestABookmarkOfFormat1Opens(t *testing.T) {
	t.Parallel()
	ctx, js := t.Context(), gateway.Connect(t, gateway.StartNATS(t, &server.Options{}).Addr().String())
	shop, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "SLUICE_shop", Subjects: []string{"cdc.shop.>"}})
	requireNoError(t, err)
	records, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: "SLUICE_canal"})
	requireNoError(t, err)
	for range 7 {
		requireNoError(t, errorOf(js.Publish(ctx, "cdc.shop.shop.book", nil)))
	}
	created := shop.CachedInfo().Created.Format(time.RFC3339Nano)
	requireNoError(t, errorOf(records.PutString(ctx, "shop.reader", `{"format":1,"stream":"`+created+`","sequence":7,"entry":2,"filter":"shop.book"}`)))

	bookmark, err := reader.Output(js, "shop", "cdc.shop").OpenBookmark(ctx, "reader")
	requireNoError(t, err)
	if position, filter, _ := bookmark.State(); position != (reader.Position{Sequence: 7, Entry: 2}) || filter != "shop.book" {
		t.Errorf("got %+v with the filter %q", position, filter)
	}
}
