package e2e

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// eventsPerRun of a kilobyte each are more than an output holds in memory.
const eventsPerRun = 3000

func TestATransactionHasOneEndHoweverManyOutboxRowsItHolds(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.outbox (id INT PRIMARY KEY, payload TEXT)")
	define := func(room string) {
		b.define("shop", "stream: {max_bytes: "+room+"}", `plugins: [{use: outbox, with: {tables: 'shop\.outbox', subject: events}}]`,
			"outputs: [{commit_records: true}, {format: canal-proto, prefix: canal}]")
	}
	// A consumer that never reads stops each gateway inside one of the three runs of events, where it is killed.
	define("2MiB")
	b.begin()
	requireNoError(t, errorOf(b.js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "idle"})))
	events := func(run int) string {
		return fmt.Sprintf(`INSERT shop.outbox WITH RECURSIVE n (i) AS (SELECT %d UNION ALL SELECT i + 1 FROM n WHERE i < %d)
			SELECT i, RPAD(i, 1000, ' ') FROM n;`, run*eventsPerRun+1, (run+1)*eventsPerRun)
	}
	b.db.Exec(t, "SET cte_max_recursion_depth = 10000; BEGIN;"+events(0)+"INSERT shop.t VALUES (1, '');"+events(1)+"INSERT shop.t VALUES (2, '');"+events(2)+"COMMIT")
	_, end := binlogEnd(t, b.db)
	for _, stop := range []struct {
		bytes    uint64
		nextRoom string
	}{{1 << 20, "10MiB"}, {9 << 20, "17MiB"}, {16 << 20, "1GiB"}} {
		b.awaitStored(stop.bytes)
		b.Kill()
		define(stop.nextRoom)
		b.Start()
	}
	b.WaitReady("")

	requireLines(t, b.outline("cdc.shop", func(data []byte) string {
		return fmt.Sprint("last:", bytes.Contains(data, []byte(`"last":true`)))
	}), "3000", "last:false", "6000", "last:true", "9000")
	requireLines(t, b.outline("canal", func(data []byte) string {
		var kinds []string
		_, entries := canaltest.Batch(t, data)
		for _, entry := range entries {
			kinds = append(kinds, fmt.Sprint(entry["entryType"]))
			const xidEventSize = 31
			if entry["entryType"] == "TRANSACTIONEND" && (canaltest.At(entry, "storeValue", "transactionId") == "0" ||
				canaltest.At(entry, "header", "logfileOffset") != float64(end-xidEventSize)) {
				t.Errorf("%v is not the commit that ends at %d", entry, end)
			}
		}
		return strings.Join(kinds, " ")
	}), "3000", "TRANSACTIONBEGIN ROWDATA", "6000", "ROWDATA TRANSACTIONEND", "9000")
}

// outline requires an output's events in order and once. It lists the last of each run of them, and describes the other messages.
func (b *pluginBench) outline(prefix string, describe func([]byte) string) (lines []string) {
	seen := 0
	gateway.ConsumeAll(b.t, b.js, b.db, "shop", prefix, func(m gateway.Message) {
		if m.Subject != prefix+".events" {
			lines = append(lines, describe(m.Data))
			return
		}
		seen++
		if got := string(bytes.TrimSpace(m.Data)); got != strconv.Itoa(seen) || m.Header.Get("Sluice-Replay") != "" {
			b.t.Fatalf("event %d of %s is %s, with the headers %v", seen, prefix, got, m.Header)
		}
		if seen%eventsPerRun == 0 {
			lines = append(lines, strconv.Itoa(seen))
		}
	})
	return lines
}
