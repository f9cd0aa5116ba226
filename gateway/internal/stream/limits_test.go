package stream

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

func TestStatusIsReadWhileAPublishIsStuck(t *testing.T) {
	f := newFixture(t)
	w := f.open()
	f.check(f.js.DeleteStream(t.Context(), Name(shop)))
	silent, err := f.js.Conn().SubscribeSync(books)
	f.check(err)
	f.check(f.js.Conn().Flush())
	done := f.storeAside(w, 1)
	stuck, err := silent.NextMsg(gateway.Patience)
	f.check(err)

	if used, _ := w.Usage(); used == 0 || w.Cursor(shop) == nil || len(w.Sources()) != 1 || w.StoredSchema(shop) != 0 {
		t.Error("the status is wrong")
	}
	f.check(stuck.Respond([]byte(`{"error":{"code":503,"description":"released"}}`)))
	if err := <-done; err == nil || !strings.Contains(err.Error(), "released") {
		t.Errorf("the status waited for the publish, which ended with: %v", err)
	}
}

func TestPackOfScatteredGTIDsFitsAMessage(t *testing.T) {
	f := newFixture(t)
	f.size = 200
	w := f.open()
	var want []int
	for n := 1_000_000; n < 1_012_000; n += 2 {
		m := f.message(n)
		m.PackUpTo, want = w.maxPayload, append(want, n)
		f.check(w.Publish(t.Context(), m))
	}
	f.check(w.Sync())
	if got := f.numbers(); !slices.Equal(got, want) {
		t.Errorf("the stream holds %d of %d transactions", len(got), len(want))
	}
}

func TestTrimmedObjectsLeaveNothingBehind(t *testing.T) {
	f := newFixture(t)
	f.size = 3 << 19
	w := f.open()
	f.store(w, 2)
	_, err := w.log.trimObjects(t.Context(), func(string, uint64) (bool, error) { return false, nil })
	f.check(err)
	objects, err := f.js.Stream(t.Context(), "OBJ_"+RowsBucket(shop))
	f.check(err)
	if left := objects.CachedInfo().State.Msgs; left != 0 {
		t.Errorf("%d messages are left", left)
	}
}

func TestStreamOfANewerVersionKeepsItsSettings(t *testing.T) {
	for _, kind := range []string{fenceKind, checkpointKind} {
		t.Run(kind, func(t *testing.T) {
			f := newFixture(t)
			f.open()
			_, err := f.js.Publish(t.Context(), LogSubject(shop, kind), []byte(`{"epoch":"new","format":3}`))
			f.check(err)
			before, other := f.stream().CachedInfo(), f.options()
			other.Prefixes, other.Limits.MaxBytes = []string{"cdc.other"}, small
			if _, err := Open(t.Context(), other); !fault.IsHalt(err) || !strings.Contains(err.Error(), "upgrade Sluice") {
				t.Errorf("got %v", err)
			}
			after := f.stream().CachedInfo()
			if diff := cmp.Diff(before.Config, after.Config) + cmp.Diff(before.State, after.State); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestReplicasOnOneServerAreExplained(t *testing.T) {
	f := newFixture(t)
	_, err := Open(t.Context(), Options{
		Instance: shop, Settings: Settings{Limits: conf.Stream{MaxBytes: small}}, Replicas: 3, JetStream: f.js, Log: slog.New(slog.DiscardHandler),
	})
	if !fault.IsHalt(err) || !strings.Contains(err.Error(), "nats.replicas") {
		t.Errorf("got %v", err)
	}
}

func TestConsumerOnALostServerHoldsTheStream(t *testing.T) {
	t.Parallel()
	f, servers := &fixture{T: t}, gateway.StartCluster(t)
	f.js = gateway.Connect(t, servers[0].Addr().String())
	_, err := f.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: Name(shop), Subjects: []string{books}, Replicas: 3})
	f.check(err)
	_, err = f.js.Publish(t.Context(), books, nil)
	f.check(err)
	f.durable("idle", "cdc.shop.shop.author")
	billing, err := f.stream().CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "billing", Replicas: 1})
	f.check(err)
	lost := slices.IndexFunc(servers, func(s *server.Server) bool { return s.Name() == billing.CachedInfo().Cluster.Leader })
	f.js = gateway.Connect(t, servers[(lost+1)%len(servers)].Addr().String())
	l := log{f.js, f.stream(), shop}
	servers[lost].Shutdown()

	gateway.Eventually(t, "the consumers to be listed", func() bool {
		// A request that went to the lost server is never answered.
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		readers, err := l.readers(ctx, 1)
		if err == nil && readers.floor != 0 {
			t.Fatalf("the stream may be trimmed up to %d", readers.floor)
		}
		return readers.slowest == "billing"
	})
}

// NATS leaves out of its list a consumer that has no leader just then.
func TestConsumerLeftOutOfTheListHoldsTheStream(t *testing.T) {
	f := newFixture(t)
	f.store(f.open(), 1)
	f.durable("billing", books)
	readers, err := log{f.js, forgetful{f.stream()}, shop}.readers(t.Context(), f.state().LastSeq)
	if readers.floor != 0 || readers.slowest != "billing" || err != nil {
		t.Errorf("got %+v, %v", readers, err)
	}
}

// forgetful is a stream whose list of consumers is empty.
type forgetful struct{ jetstream.Stream }

func (forgetful) ListConsumers(context.Context) jetstream.ConsumerInfoLister { return noConsumers{} }

type noConsumers struct{}

func (noConsumers) Err() error { return nil }

func (noConsumers) Info() <-chan *jetstream.ConsumerInfo {
	none := make(chan *jetstream.ConsumerInfo)
	close(none)
	return none
}

func TestPayloadMayTakeLongerThanARequest(t *testing.T) {
	f := newFixture(t)
	f.size = 3 << 19
	f.store(f.open(), 1)
	hasty, err := jetstream.New(f.js.Conn(), jetstream.WithDefaultTimeout(time.Nanosecond))
	f.check(err)
	if data, err := Payload(t.Context(), hasty, shop, f.messages()[0].Header.Get(ObjectHeader)); err != nil || len(data) != f.size {
		t.Errorf("got %d bytes, %v", len(data), err)
	}
}
