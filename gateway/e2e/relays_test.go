package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// relayedRows is the table shop.t as a reader of relayed documents has it.
type relayedRows map[string]string

// apply takes a document of the json or the canal-json format.
func (n relayedRows) apply(t *testing.T, document []byte) {
	type row struct {
		ID   json.Number
		Note string
	}
	var m struct {
		Rows []struct{ Before, After *row }
		Type string
		Data []row
	}
	requireNoError(t, json.Unmarshal(document, &m))
	for _, change := range m.Rows {
		if change.Before != nil {
			delete(n, change.Before.ID.String())
		}
		if change.After != nil {
			n[change.After.ID.String()] = change.After.Note
		}
	}
	for _, r := range m.Data {
		if n[r.ID.String()] = r.Note; m.Type == "DELETE" {
			delete(n, r.ID.String())
		}
	}
}

// compacted reads a topic up to a last row, and folds only the newest record of each key, as Kafka's cleaner leaves them.
func compacted(t *testing.T, cluster *kfake.Cluster, topic string, want relayedRows) relayedRows {
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ConsumeTopics(topic))
	requireNoError(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), gateway.Patience)
	defer cancel()
	newest, got := map[string][]byte{}, relayedRows{}
	for !maps.Equal(got, want) && ctx.Err() == nil {
		for _, r := range client.PollFetches(ctx).Records() {
			if r.Key == nil {
				t.Fatalf("a compacted topic would refuse %s", r.Value)
			}
			newest[fmt.Sprint(r.Partition, " ", string(r.Key))] = r.Value
		}
		clear(got)
		for _, value := range newest {
			if one := (relayedRows{}); value != nil {
				one.apply(t, value)
				maps.Copy(got, one)
			}
		}
	}
	return got
}

func TestARelayThatIsRefusedHoldsOnlyItself(t *testing.T) {
	b := newPluginBench(t)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(3, "own", "flat"))
	requireNoError(t, err)
	t.Cleanup(cluster.Close)
	var willing atomic.Bool
	var mu sync.Mutex
	posted := relayedRows{}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var documents []json.RawMessage
		if body, _ := io.ReadAll(r.Body); !willing.Load() || json.Unmarshal(body, &documents) != nil {
			http.Error(w, r.URL.String(), http.StatusBadRequest)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, document := range documents {
			posted.apply(t, document)
		}
	}))
	t.Cleanup(receiver.Close)
	kafka := "partition: {count: 3}, kafka: {tombstones: true, brokers: ['" + cluster.ListenAddrs()[0] + "'], topic: "
	b.define("shop", "outputs:",
		"  - {prefix: hooks, pack: true, webhook: {url: '"+receiver.URL+"/hush', secret: hush, headers: {Authorization: Bearer hush}}}",
		"  - {prefix: own, "+kafka+"own}}",
		"  - {prefix: flat, format: canal-json, "+kafka+"flat}}")
	b.begin()
	b.insert(1, 2000, "id")
	b.db.Exec(t, "ALTER TABLE shop.t ADD extra INT; UPDATE shop.t SET id = id + 5000 WHERE id % 3 = 0; DELETE FROM shop.t WHERE id % 5 = 0")
	b.Kill()
	b.Start()
	b.db.Exec(t, "UPDATE shop.t SET note = CONCAT(note, ' 书') WHERE id % 2 = 0; INSERT shop.t VALUES (5, 'again', 1)")

	var selected string
	requireNoError(t, b.db.DB().QueryRowContext(t.Context(), "SELECT JSON_OBJECTAGG(id, note) FROM shop.t").Scan(&selected))
	want := relayedRows{}
	requireNoError(t, json.Unmarshal([]byte(selected), &want))
	for _, topic := range []string{"own", "flat"} {
		if got := compacted(t, cluster, topic, want); !maps.Equal(got, want) {
			t.Errorf("the compacted topic %s has %d rows, and differs from the %d of the table", topic, len(got), len(want))
		}
	}

	b.WaitLog("kind=relay_failing")
	shown, err := b.Run("status")
	if err == nil || !strings.Contains(shown, "it answers 400") || !strings.Contains(shown, "needs attention: relay webhook of hooks\n") {
		t.Errorf("status ended with %v, and printed %s", err, shown)
	}
	_, metrics := b.Get("/metrics")
	if !strings.Contains(metrics, `sluice_relay_failing{output="hooks",relay="webhook",sluice_instance="shop"} 1`) {
		t.Errorf("the metrics show no relay that fails:\n%s", metrics)
	}
	checked, err := b.Run("check")
	if err != nil || !strings.Contains(checked, receiver.URL+" answers") {
		t.Errorf("check ended with %v, and printed %s", err, checked)
	}
	definition, err := b.Run("instance", "get", "shop")
	if requireNoError(t, err); strings.Contains(shown+metrics+checked+definition+b.Log(), "hush") {
		t.Errorf("a secret is shown:\n%s%s%s", shown, checked, definition)
	}

	willing.Store(true)
	b.Await("the webhook's copy to equal the table", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return maps.Equal(posted, want)
	})
}

func TestCompactionLeavesNoRowThatWasStoredBeforeTombstones(t *testing.T) {
	b := newPluginBench(t)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "shop"))
	requireNoError(t, err)
	t.Cleanup(cluster.Close)
	b.define("shop")
	b.begin()
	b.db.Exec(t, "INSERT shop.t VALUES (1, 'deleted'), (2, 'kept')")
	snapshot := func() {
		if shown, err := b.Run("snapshot", "start", "--all", "--wait"); err != nil {
			t.Fatal(shown, err)
		}
	}
	expect := func(want relayedRows) {
		if got := compacted(t, cluster, "shop", want); !maps.Equal(got, want) {
			t.Fatalf("the compacted topic has %v, want %v", got, want)
		}
	}
	snapshot() // so the rows are stored
	// After a kill, the snapshot might be taken again, with keys.
	b.Stop()
	b.define("shop", "outputs: {kafka: {tombstones: true, brokers: '"+cluster.ListenAddrs()[0]+"'}}")
	b.Start()
	b.db.Exec(t, "DELETE FROM shop.t WHERE id = 1; INSERT shop.t VALUES (3, 'new')")
	expect(relayedRows{"3": "new"})
	snapshot()
	expect(relayedRows{"2": "kept", "3": "new"})
}
