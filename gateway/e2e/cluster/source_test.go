package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

const shopT = "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, note TEXT);"

// requireRows requires that the stream holds the rows from first to last of shop.t, once, in order and unmarked.
func requireRows(t *testing.T, js jetstream.JetStream, db *mysqld.Server, first, last int) {
	t.Helper()
	next := first
	gateway.ConsumeAll(t, js, db, "shop", "cdc.shop", func(m gateway.Message) {
		var e entries
		check(t, json.Unmarshal(m.Data, &e))
		for _, row := range e.Rows {
			if row.After.ID != next || m.Header.Get("Sluice-Replay") != "" {
				t.Fatalf("row %d (%v) stands where %d should", row.After.ID, m.Header, next)
			}
			next++
		}
	})
	if next != last+1 {
		t.Fatalf("the stream ends at row %d, not %d", next-1, last)
	}
}

func TestServerChangesBehindOneAddressInsideATransaction(t *testing.T) {
	t.Parallel()
	const rows = 900
	replicaOf := func(primary *mysqld.Server, id uint32) *mysqld.Server {
		db := mysqld.New(t, mysqld.Options{ServerID: id, Args: []string{"--log-slave-updates", "--binlog-row-event-max-size=65536"}})
		db.Replicate(t, primary)
		return db
	}
	primary := mysqld.New(t, mysqld.Options{})
	whole, purged := replicaOf(primary, 2), replicaOf(primary, 3)
	address, g := newLink(t, primary.Addr), gateway.New(t)
	configure := func(maxBytes string) {
		g.Instance("shop", fmt.Sprintf("source: mysql://%s:%s@%s", mysqld.User, mysqld.Password, address.address),
			"outputs: [{rows_per_message: 7}]", "stream: {max_bytes: "+maxBytes+"}")
	}
	configure("1MiB")
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	_, err := js.CreateConsumer(t.Context(), streamName, jetstream.ConsumerConfig{Durable: "idle"})
	check(t, err)
	primary.Exec(t, shopT+fmt.Sprintf("INSERT shop.t WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)"+
		" SELECT i, REPEAT('x', 3000) FROM n", rows))
	g.WaitLog("the stream is full")
	g.Kill()
	var executed string
	check(t, primary.DB().QueryRow("SELECT @@global.gtid_executed").Scan(&executed))
	for _, db := range []*mysqld.Server{whole, purged} {
		db.Exec(t, "DO WAIT_FOR_EXECUTED_GTID_SET('"+executed+"')")
		db.Promote(t)
	}
	check(t, primary.Kill())

	purged.Exec(t, "FLUSH BINARY LOGS; RESET BINARY LOGS AND GTIDS; SET GLOBAL gtid_purged = '"+executed+"'")
	address.leadTo(purged.Addr)
	configure("1GiB")
	g.Start()
	uuid, _, _ := strings.Cut(executed, ":")
	g.WaitLog("has purged transactions that were never read: " + uuid)

	g.Stop()
	address.leadTo(whole.Addr)
	g.StartReady()
	whole.Exec(t, fmt.Sprintf("INSERT shop.t VALUES (%d, '')", rows+1))
	requireRows(t, gateway.Connect(t, g.NATS), whole, 1, rows+1)
}

func TestSourcePutBackToADiskImageHalts(t *testing.T) {
	needTestAll(t)
	t.Parallel()
	db, g, image := mysqld.New(t, mysqld.Options{}), gateway.New(t), filepath.Join(t.TempDir(), "image")
	g.Instance("shop", "source: "+db.URL())
	g.StartReady()
	db.Exec(t, shopT+"INSERT shop.t VALUES (1, 'kept')")
	check(t, db.Stop())
	check(t, os.CopyFS(image, os.DirFS(db.Dir)))
	check(t, db.Restart())
	begun := time.Now()
	db.Exec(t, "INSERT shop.t VALUES (2, 'lost')")
	requireRows(t, gateway.Connect(t, g.NATS), db, 1, 2)
	g.Stop()

	check(t, db.Stop())
	check(t, os.RemoveAll(db.Dir))
	check(t, os.CopyFS(db.Dir, os.DirFS(image)))
	gateway.Eventually(t, "the next second, since binlog files are dated no finer", func() bool { return time.Now().Unix() > begun.Unix() })
	check(t, db.Restart())
	for id := 2; id < 20; id++ { // the same file names, offsets and GTIDs are given out again
		db.Exec(t, fmt.Sprintf("INSERT shop.t VALUES (%d, 'anew')", id))
	}
	g.Start()
	g.WaitLog("reset or restored")
}
