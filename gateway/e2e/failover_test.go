package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// newPair starts a primary and its replica, whose files are numbered differently.
func newPair(t *testing.T, options mysqld.Options) (primary, replica *mysqld.Server) {
	t.Helper()
	primary = mysqld.New(t, options)
	options.ServerID, options.Args = 2, []string{"--log-slave-updates"}
	replica = mysqld.New(t, options)
	replica.Exec(t, "FLUSH LOCAL BINARY LOGS; FLUSH LOCAL BINARY LOGS")
	replica.Replicate(t, primary)
	return primary, replica
}

func awaitRow(t *testing.T, db *mysqld.Server, a int) {
	t.Helper()
	gateway.Eventually(t, "the replica", func() bool { return db.DB().QueryRow("SELECT a FROM shop.t WHERE a = ?", a).Scan(&a) == nil })
}

func withStandby(primary, replica *mysqld.Server, wait string) string {
	return fmt.Sprintf("source: {url: '%s', standby: ['%s'], failover: {interval: 50ms, wait: %s}}", primary.URL(), replica.Addr, wait)
}

func kill(t *testing.T, db *mysqld.Server) {
	t.Helper()
	if err := db.Kill(); err != nil {
		t.Fatal(err)
	}
}

func TestFailoverByGTIDWaitsForTheReplicaAndRepeatsNothing(t *testing.T) {
	needTestAll(t, "takes long")
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			primary, replica := newPair(t, mysqld.Options{Version: version})
			g := gateway.New(t)
			g.Instance("shop", withStandby(primary, replica, "1h"))
			g.Instance("hasty", withStandby(primary, replica, "1ms"))
			g.StartReady()
			js := gateway.Connect(t, g.NATS)
			primary.Exec(t, shopT+"INSERT shop.t VALUES (1)")
			awaitRow(t, replica, 1)
			replica.Replication(t, "STOP REPLICA")
			primary.Exec(t, "ALTER TABLE shop.t ADD b INT; INSERT shop.t VALUES (2, 2)")
			requireStory(t, js, primary, "shop", "create a1 alter a2,b2")
			requireStory(t, js, primary, "hasty", "create a1 alter a2,b2")

			primary.Exec(t, "SET sql_log_bin = 0; DROP USER "+mysqld.User+"; SET sql_log_bin = 1")
			if err := primary.Restart(); err != nil { // only the replica can reach it now
				t.Fatal(err)
			}
			g.WaitLog("waiting for server")
			g.WaitLog("promoted too early")
			g.WaitLog("lacks transactions that were already read: ")
			primary.Exec(t, "INSERT shop.t VALUES (3, 3)")
			replica.Replication(t, "START REPLICA")
			awaitRow(t, replica, 3)
			kill(t, primary)
			replica.Promote(t)
			replica.Exec(t, "INSERT shop.t VALUES (4, 4)")
			requireStory(t, js, replica, "shop", "create a1 alter a2,b2 a3,b3 a4,b4")
			g.WaitLog("kind=failover")

			g.Kill()
			replica.Exec(t, "INSERT shop.t VALUES (5, 5)")
			g.StartReady()
			requireStory(t, js, replica, "shop", "create a1 alter a2,b2 a3,b3 a4,b4 a5,b5")
			requireStory(t, js, replica, "hasty", "create a1 alter a2,b2 a3,b3 a4,b4 a5,b5")
		})
	}
}

func TestFailoverWithoutGTIDsMarksRepeatsAndFollowsDDLOnce(t *testing.T) {
	t.Parallel()
	primary, replica := newPair(t, mysqld.Options{NoGTID: true})
	primary.Exec(t, shopT+"ALTER TABLE shop.t ADD b INT; INSERT shop.t VALUES (0, 0)")
	g := gateway.New(t)
	g.Instance("shop", withStandby(primary, replica, "1h"))
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	primary.Exec(t, "INSERT shop.t VALUES (1, 1); ALTER TABLE shop.t ADD c INT; INSERT shop.t VALUES (2, 2, 2)")
	requireStory(t, js, primary, "shop", "a1,b1 alter a2,b2,c2")
	primary.Exec(t, "INSERT shop.t VALUES (3, 3, 3)")
	awaitRow(t, replica, 3)
	requireStory(t, js, primary, "shop", "a1,b1 alter a2,b2,c2 a3,b3,c3")
	file, offset := binlogEnd(t, primary)
	replica.Replication(t, fmt.Sprintf("DO SOURCE_POS_WAIT('%s', %d)", file, offset))

	kill(t, primary)
	replica.Promote(t)
	g.WaitLog("with the repeats marked")
	replica.Exec(t, "INSERT shop.t VALUES (4, 4, 4)")
	requireStory(t, js, replica, "shop", "a1,b1 alter a2,b2,c2 a3,b3,c3 a1,b1~failover alter~failover a2,b2,c2~failover a3,b3,c3~failover a4,b4,c4")
}

func TestGroupGoesOnWhileOneSourceIsDown(t *testing.T) {
	t.Parallel()
	east, west := mysqld.New(t, mysqld.Options{}), mysqld.New(t, mysqld.Options{NoGTID: true})
	g := gateway.New(t)
	shareCompiled(t, g)
	sources := "sources: {east: '" + east.URL() + "', west: '" + west.URL() + "'}"
	g.Instance("shop", sources)
	g.Instance("merged", sources, `plugins: [{use: merge, with: {tables: 'shop\.t', into: whole.t}}]`)
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	east.Exec(t, shopT+"INSERT shop.t VALUES (1)")
	requireStory(t, js, east, "shop", "create a1")
	west.Exec(t, shopT+"ALTER TABLE shop.t ADD b INT; INSERT shop.t VALUES (2, 2)")
	requireStory(t, js, west, "shop", "create a1 create alter a2,b2")

	kill(t, west)
	g.Kill()
	g.Start()
	east.Exec(t, "INSERT shop.t VALUES (3)")
	g.WaitLog("retrying")
	gateway.Eventually(t, "NATS", js.Conn().IsConnected)
	requireStory(t, js, east, "shop", "create a1 create alter a2,b2 a3")
	if err := west.Restart(); err != nil {
		t.Fatal(err)
	}
	west.Exec(t, "INSERT shop.t VALUES (4, 4)")
	requireStory(t, js, west, "shop", "create a1 create alter a2,b2 a3 a4,b4")
	gateway.Consume(t, js, "shop", "cdc.shop.shop.t", func(m gateway.Message) bool {
		return !strings.Contains(string(m.Data), `"name":"west"`)
	})
	requirePrints(t, g, "cursor show -i shop", "east", "west")

	bySource := map[string]string{}
	gateway.Consume(t, js, "merged", "cdc.merged.whole.t", func(m gateway.Message) bool {
		var document struct {
			Source struct{ Name string }
			Rows   []struct{ After map[string]any }
		}
		requireNoError(t, json.Unmarshal(m.Data, &document))
		for _, row := range document.Rows {
			bySource[document.Source.Name] += fmt.Sprint(row.After)
		}
		return strings.Count(bySource["east"]+bySource["west"], "map[") < 4
	})
	const want = "map[_shard:east/shop.t a:1]map[_shard:east/shop.t a:3] map[_shard:west/shop.t a:2 b:2]map[_shard:west/shop.t a:4 b:4]"
	if got := bySource["east"] + " " + bySource["west"]; got != want {
		t.Errorf("the merged table got\n%s\nand not\n%s", got, want)
	}
}

func TestFailoverFromAServerThatHadLoggedNothing(t *testing.T) {
	t.Parallel()
	primary, replica := newPair(t, mysqld.Options{})
	g := gateway.New(t)
	g.Instance("shop", withStandby(primary, replica, "1h"))
	g.StartReady()
	g.Stop()
	primary.Exec(t, shopT+"INSERT shop.t VALUES (1)")
	awaitRow(t, replica, 1)
	kill(t, primary)
	replica.Promote(t)
	g.StartReady()
	requireStory(t, gateway.Connect(t, g.NATS), replica, "shop", "create a1")
}
