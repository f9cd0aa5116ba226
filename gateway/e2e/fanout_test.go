package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func TestFanOutThroughKillsIsMaskedAndWhole(t *testing.T) {
	const count = 6000
	b := newPluginBench(t)
	b.db.Exec(t, `CREATE TABLE shop.inbox (note TEXT);
		CREATE TRIGGER shop.file AFTER INSERT ON shop.inbox FOR EACH ROW INSERT INTO shop.t VALUES (`+fmt.Sprint(count+1)+`, 'private')`)
	b.db.Exec(t, "SET GLOBAL binlog_rows_query_log_events = ON")
	define := func(room string) {
		b.define("shop", "stream: {max_bytes: "+room+"}", "original_sql: true", `plugins: [{use: mask, with: {columns: {shop.t.note: redact}}}]`, "outputs:",
			`- {rows_per_message: 1, commit_records: true, plugins: [{use: route, with: {tables: 'shop\.t', copy: ['copy.{row.note}']}}]}`,
			`- {prefix: parts, rows_per_message: 1, pack: true, partition: {count: 3}, tables: {exclude: ['shop\.inbox']}}`)
	}
	// A consumer that never reads keeps each gateway from reaching the transaction's end before it is killed.
	define("1MiB")
	b.begin()
	_, err := b.js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "idle"})
	requireNoError(t, err)
	b.insert(1, count, "'private'")
	for _, phase := range []struct {
		bytes    uint64
		nextRoom string
	}{{100 << 10, "4MiB"}, {2 << 20, "1GiB"}} {
		b.awaitStored(phase.bytes)
		b.Kill()
		define(phase.nextRoom)
		b.Start()
	}
	b.WaitReady("")
	ownSession(t, b.db)("SET binlog_rows_query_log_events = ON; INSERT INTO shop.inbox VALUES (LEFT('private', 0))")
	seen := map[string]int{}
	for _, r := range append(b.rows("shop", "cdc.shop"), b.rows("shop", "parts")...) {
		if seen[fmt.Sprint(r.subject, r.ID)]++; seen[fmt.Sprint(r.subject, r.ID)] > 1 || r.replayHeader != "" {
			t.Fatalf("%+v is a repeat", r)
		}
	}
	if want := 3*(count+1) + 1; len(seen) != want {
		t.Fatalf("got %d of %d rows", len(seen), want)
	}
	b.requireCutAndCommitted(2, map[string]int{"cdc.shop.shop.t": count, "cdc.shop.copy.%2A%2A%2A": count})
	b.db.Exec(t, "UPDATE shop.t SET note = 'private too' WHERE id = 1; DELETE FROM shop.t WHERE id = 2")
	for _, prefix := range []string{"cdc.shop", "parts"} {
		gateway.ConsumeAll(t, b.js, b.db, "shop", prefix, func(m gateway.Message) {
			if text := fmt.Sprint(m.Subject, m.Header, string(m.Data)); strings.Contains(text, "private") {
				t.Fatalf("a masked value is in %s", text)
			}
		})
	}
	if strings.Contains(b.Log(), "private") {
		t.Error("a masked value is in the log")
	}
}

func (b *pluginBench) awaitStored(bytes uint64) {
	b.Await("the stream to grow", func() bool {
		ctx, cancel := context.WithTimeout(b.t.Context(), time.Second) // a request is lost while NATS restarts
		defer cancel()
		stream, err := b.js.Stream(ctx, "SLUICE_shop")
		return err == nil && stream.CachedInfo().State.Bytes >= bytes
	})
}

// requireCutAndCommitted requires so many restarts inside the first transaction of cdc.shop, and then its one commit record.
func (b *pluginBench) requireCutAndCommitted(restarts int, want map[string]int) {
	type mark struct {
		ID, Time string
	}
	var first mark
	fences, inside, records, rows := 0, 0, 0, map[string]int{}
	gateway.Consume(b.t, b.Admin(), "shop", ">", func(m gateway.Message) bool {
		switch {
		case m.Subject == "_sluice.shop.log.fence" && len(rows) > 0:
			fences++
		case strings.HasPrefix(m.Subject, "cdc.shop.") && records == 0:
			var document struct {
				TS  string
				Txn mark
			}
			requireNoError(b.t, json.Unmarshal(m.Data, &document))
			first, inside = mark{document.Txn.ID, document.TS}, fences
			rows[m.Subject]++
		case m.Subject == "_sluice.shop.log.commit.cdc.shop":
			var record struct {
				Format      int
				Source, Txn string
				TS          time.Time
				Rows        map[string]int
			}
			requireNoError(b.t, json.Unmarshal(m.Data, &record))
			committed, err := time.Parse(time.RFC3339, first.Time)
			requireNoError(b.t, err)
			if records++; records == 1 && (record.Format != 1 || record.Source != "shop" || !record.TS.Equal(committed) || !maps.Equal(record.Rows, want)) ||
				(record.Txn == first.ID) != (records == 1) {
				b.t.Fatalf("commit record %d is %s, after %+v", records, m.Data, first)
			}
		}
		return records < 2
	})
	if inside < restarts || !maps.Equal(rows, want) {
		b.t.Errorf("%d restarts inside the transaction, and %v before its commit record", inside, rows)
	}
}
