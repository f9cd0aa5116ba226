package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestGTIDSetLargerThanAMessageOutlastsAFailover(t *testing.T) {
	needTestAll(t, "takes long")
	t.Parallel()
	servers := make([]string, 28_000)
	for i := range servers {
		servers[i] = fmt.Sprintf("%08x-71ca-11e1-9e33-c80aa9429562:1", uint32(i)*2654435761)
	}
	primary, replica := mysqld.New(t, mysqld.Options{}), mysqld.New(t, mysqld.Options{ServerID: 2})
	for _, db := range []*mysqld.Server{primary, replica} {
		db.Exec(t, "SET GLOBAL gtid_purged = '+"+strings.Join(servers, ",")+"'")
	}
	replica.Replicate(t, primary)
	g := gateway.New(t)
	g.Instance("shop", withStandby(primary, replica, "1h"))
	g.StartReady()
	primary.Exec(t, shopT+prepareXA("open", "INSERT shop.t VALUES (3)")+"INSERT shop.t VALUES (1)")
	requireStory(t, gateway.Connect(t, g.NATS), primary, "shop", "create a1")
	requirePrints(t, g, "status", "streaming")
	requirePatterns(t, requireExit(t, g, 1, "cursor set now"), "binlog.", "the cursor was not moved")

	g.Kill()
	primary.Exec(t, "INSERT shop.t VALUES (2)")
	awaitRow(t, replica, 2)
	kill(t, primary)
	replica.Promote(t)
	g.StartReady()
	replica.Exec(t, "XA COMMIT 'open'")
	requireStory(t, gateway.Connect(t, g.NATS), replica, "shop", "create a1 a2 a3")
}

func TestFailoverWithoutGTIDsMarksRepeatsOfASourceWhoseClockIsAhead(t *testing.T) {
	t.Parallel()
	const rows = 900
	primary, replica := newPair(t, mysqld.Options{NoGTID: true})
	primary.Exec(t, "CREATE DATABASE shop; CREATE TABLE shop.t (a INT PRIMARY KEY, note TEXT)")
	g := gateway.New(t)
	g.Instance("shop", withStandby(primary, replica, "1h"), "stream: {max_bytes: 1MiB}")
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	requireNoError(t, errorOf(js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "sleeper"})))
	primary.Exec(t, fmt.Sprintf(`INSERT shop.t VALUES (0, '');
		SET timestamp = UNIX_TIMESTAMP() + 3600; SET original_commit_timestamp = UNIX_TIMESTAMP() * 1000000;
		INSERT shop.t WITH RECURSIVE n (a) AS (SELECT 1 UNION ALL SELECT a + 1 FROM n WHERE a < %d) SELECT a, REPEAT('x', 3000) FROM n`, rows))
	awaitStatus(t, g, "shop  stalled", "the stream is full: start or delete the consumer sleeper")
	g.Kill()
	awaitRow(t, replica, rows)
	kill(t, primary)
	replica.Promote(t)
	g.Instance("shop", withStandby(primary, replica, "1h"))
	g.StartReady()

	seen, repeats := map[int]bool{}, 0
	gateway.Consume(t, gateway.Connect(t, g.NATS), "shop", "cdc.shop.shop.t", func(m gateway.Message) bool {
		var document struct {
			Rows []struct{ After struct{ A int } }
		}
		requireNoError(t, json.Unmarshal(m.Data, &document))
		for _, row := range document.Rows {
			if seen[row.After.A] {
				if repeats++; m.Header.Get("Sluice-Replay") != "failover" {
					t.Fatalf("row %d is repeated with the header %v", row.After.A, m.Header)
				}
			}
			seen[row.After.A] = true
		}
		return !seen[rows]
	})
	if repeats < 2 {
		t.Errorf("only %d rows were repeated", repeats)
	}
}
