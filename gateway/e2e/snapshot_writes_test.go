package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// keepWriting runs statements in several sessions until the returned function is called.
func (b *snapshotBench) keepWriting(sessions int, next func(*rand.Rand) string) (stop func()) {
	const duplicateKey, deadlock = 1062, 1213
	ctx, cancel := context.WithCancel(b.t.Context())
	var writers sync.WaitGroup
	for session := range sessions {
		writers.Go(func() {
			for random := rand.New(rand.NewPCG(1, uint64(session))); ctx.Err() == nil; {
				_, err := b.db.DB().Exec(next(random))
				if refusal, ok := errors.AsType[*mysql.MySQLError](err); err != nil && (!ok || refusal.Number != duplicateKey && refusal.Number != deadlock) {
					b.t.Error(err)
					return
				}
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
	}
	b.t.Cleanup(stop)
	return stop
}

// churn writes all over a table whose even keys are taken at first, but never to the keys below 10.
func churn(rows int) func(*rand.Rand) string {
	return func(random *rand.Rand) string {
		id, other := 10+random.IntN(2*rows), 10+random.IntN(2*rows)
		return []string{
			fmt.Sprintf("INSERT d.t VALUES (%d, 0, 'new')", id),
			fmt.Sprintf("UPDATE d.t SET n = n + 1 WHERE id BETWEEN %d AND %[1]d + 5", id),
			fmt.Sprintf("UPDATE d.t SET note = '%d' WHERE id = %d", other, id),
			fmt.Sprintf("UPDATE d.t SET id = %d WHERE id = %d", other, id),
			fmt.Sprintf("DELETE FROM d.t WHERE id = %d", id),
			fmt.Sprintf("UPDATE d.t SET n = n + 1 WHERE id = %d", id),
		}[random.IntN(6)]
	}
}

func TestSnapshotUnderWritesAndKills(t *testing.T) {
	t.Parallel()
	// SLUICE_SNAPSHOT_ROWS=1000000 takes some minutes for each of the large tables.
	const small = 5_000
	large, err := strconv.Atoi(cmp.Or(os.Getenv("SLUICE_SNAPSHOT_ROWS"), "50000"))
	if err != nil {
		t.Fatal(err)
	}
	minimal := []string{"--binlog-row-image=MINIMAL"}
	for _, test := range []struct {
		name    string
		options mysqld.Options
		rows    int
		always  bool
	}{
		{"GTIDs", mysqld.Options{}, small, true},
		{"MINIMAL without GTIDs", mysqld.Options{NoGTID: true, Args: minimal}, small, true},
		{"MINIMAL on MariaDB", mysqld.Options{Version: mysqld.MariaDB, Args: minimal}, small, false},
		{"MySQL 5.7", mysqld.Options{Version: "5.7", NoGTID: true}, small, false},
		{"large with GTIDs", mysqld.Options{}, large, false},
		{"large without GTIDs", mysqld.Options{NoGTID: true}, large, false},
		{"large on MariaDB", mysqld.Options{Version: mysqld.MariaDB}, large, false},
	} {
		if test.always || os.Getenv("SLUICE_TEST_ALL") == "1" {
			t.Run(test.name, func(t *testing.T) { snapshotUnderWrites(newSnapshotBench(t, test.options), test.rows) })
		}
	}
}

func snapshotUnderWrites(b *snapshotBench, rows int) {
	const kills = 4
	b.db.Exec(b.t, "CREATE TABLE d.t (id INT PRIMARY KEY, n INT NOT NULL, note VARCHAR(40))")
	b.fill("d.t", rows, "2 * n, 0, MD5(n)")
	stop := b.keepWriting(2, churn(rows))
	b.begin("snapshot", fmt.Sprintf("snapshot: {rows_per_second: %d, chunk_rows: %d}", rows/10, rows/50))
	killed := 0
	for ; killed < kills && !b.awaitRows(uint64(rows*(killed+1)/20)).Over(); killed++ {
		b.Kill()
		b.StartReady()
	}
	if b.t.Logf("killed %d times during the snapshot", killed); killed == 0 {
		b.t.Fatal("the snapshot was over before the first kill")
	}
	b.Kill()
	b.begin("snapshot", fmt.Sprintf("snapshot: {chunk_rows: %d}", rows/50))
	b.succeeds("snapshot status --wait", "d.t  done")
	b.succeeds("verify d.t", "all match")
	stop()

	// A row is read twice only if it moves ahead of the snapshot, or if a kill cuts its chunk.
	read, moved := map[int]bool{}, map[int]bool{}
	b.requireFolds(func(m gateway.Message) bool {
		var d struct {
			Rows []struct{ Before, After *struct{ ID int } }
		}
		if err := json.Unmarshal(m.Data, &d); err != nil {
			b.t.Fatal(err)
		}
		for _, row := range d.Rows {
			if id := row.After; isSnapshot(m) {
				if read[id.ID] && !moved[id.ID] && m.Header.Get("Sluice-Replay") == "" {
					b.t.Fatalf("message %d repeats row %d without saying so", m.Sequence, id.ID)
				}
				read[id.ID] = true
			} else if row.Before != nil && id != nil && id.ID != row.Before.ID {
				moved[id.ID] = true
			}
		}
		return true
	}, "d")

	b.unlogged("UPDATE d.t SET note = 'behind its back' WHERE id = 2; DELETE FROM d.t WHERE id = 4; INSERT d.t VALUES (5, 0, '')")
	defer b.keepWriting(1, churn(rows))()
	b.fails("verify d.t", `different  {"id":2}  note`, `extra      {"id":4}`, `missing    {"id":5}`, ", 3 differ")
	b.succeeds("verify d.t --repair", "(repair)  done")
	b.succeeds("verify d.t", "all match")
}

// On MySQL, the delay keeps each transaction in the binlog for a while before SELECT can see it.
func TestSnapshotWaitsForWhatIsLoggedButNotVisible(t *testing.T) {
	t.Parallel()
	servers := map[string]mysqld.Options{"GTIDs": {}, "no GTIDs": {NoGTID: true}}
	if os.Getenv("SLUICE_TEST_ALL") == "1" {
		servers["5.7"], servers["MariaDB"] = mysqld.Options{Version: "5.7", NoGTID: true}, mysqld.Options{Version: mysqld.MariaDB}
	}
	for name, options := range servers {
		t.Run(name, func(t *testing.T) {
			b := newSnapshotBench(t, options)
			b.db.Exec(t, "CREATE TABLE d.t (id INT PRIMARY KEY, n INT)")
			b.fill("d.t", 10, "n, 0")
			b.begin("now", "snapshot: {chunk_rows: 1}")
			if !b.db.IsMariaDB() {
				b.db.Exec(t, "SET GLOBAL binlog_group_commit_sync_delay = 30000")
			}
			stop := b.keepWriting(1, func(random *rand.Rand) string {
				const update = "UPDATE d.t SET n = n + 1"
				return []string{update, "XA START 'x', 'y'; " + update + "; XA END 'x', 'y'; XA PREPARE 'x', 'y'; XA COMMIT 'x', 'y'"}[random.IntN(2)]
			})
			b.succeeds("snapshot start d.t --wait", "done, 10 rows")
			b.succeeds("verify d.t", "all match")
			stop()
			b.requireFolds(nil, "d")
		})
	}
}

// The new server is idle, so the reader knows its place there only by GTIDs.
func TestSnapshotGoesOnAfterAFailover(t *testing.T) {
	t.Parallel()
	primary, replica := newPair(t, mysqld.Options{})
	primary.Exec(t, shopT+"INSERT shop.t WITH RECURSIVE n (a) AS (SELECT 1 UNION SELECT a + 1 FROM n WHERE a < 900) SELECT a FROM n")
	primary.Exec(t, "ALTER TABLE shop.t MODIFY a INT NOT NULL, ADD UNIQUE by_a (a); INSERT shop.t VALUES (0)")
	awaitRow(t, replica, 0)
	b := &snapshotBench{t, replica, gateway.New(t)}
	b.Instance("shop", withStandby(primary, replica, "1h"), "snapshot: {rows_per_second: 20}")
	b.StartReady()
	b.succeeds("snapshot start shop.t")
	b.awaitRows(1)
	kill(t, primary)
	replica.Promote(t)
	b.WaitLog("kind=failover")
	b.Instance("shop", withStandby(primary, replica, "1h"))
	b.succeeds("snapshot status --wait", "done, 901 rows")
	b.succeeds("verify shop.t", "901 rows, all match")
	b.requireFolds(nil, "shop")
	if begun := strings.Count(b.Log(), "snapshot begins"); begun != 1 {
		t.Errorf("the snapshot began %d times", begun)
	}
}

func TestSnapshotOfATableWithoutAKeyStartsOver(t *testing.T) {
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			b := newSnapshotBench(t, mysqld.Options{Version: version})
			b.db.Exec(t, "CREATE TABLE d.t (a INT, b TEXT, KEY (a))")
			b.fill("d.t", 5000, "n % 1000, 'twin'")
			stop := b.keepWriting(1, func(random *rand.Rand) string {
				return fmt.Sprintf([]string{
					"INSERT d.t VALUES (%d, 'twin')", "DELETE FROM d.t WHERE a = %d LIMIT 1", "UPDATE d.t SET a = a + 1 WHERE a = %d LIMIT 1",
				}[random.IntN(3)]+"; DO SLEEP(0.002)", random.IntN(1000))
			})
			b.begin("snapshot", "snapshot: {rows_per_second: 10}")
			b.awaitRows(1)
			gateway.Consume(t, gateway.Connect(t, b.NATS), "shop", "cdc.shop.>", func(m gateway.Message) bool { return !isSnapshot(m) })
			b.Kill()
			b.begin("snapshot")
			b.succeeds("snapshot status --wait", "d.t  done")
			b.succeeds("verify d.t", "all match")
			stop()
			var replays []string
			b.requireFolds(func(m gateway.Message) bool {
				if bytes.Contains(m.Data, []byte(`"phase"`)) {
					replays = append(replays, m.Header.Get("Sluice-Replay"))
				}
				return true
			}, "d")
			if got := fmt.Sprintf("%q", replays); got != `["" "snapshot" "snapshot"]` {
				t.Errorf("begin, begin and end have the Sluice-Replay headers %s", got)
			}

			b.unlogged("INSERT d.t VALUES (-1, 'stray')")
			b.succeeds("verify d.t --repair", `missing    {"a":-1,"b":"stray"}`)
			b.succeeds("verify d.t", "all match")
		})
	}
}

// MyISAM shows a query the present, whatever view was opened before it.
func TestSnapshotAndVerifyOfTablesWithoutTransactions(t *testing.T) {
	t.Parallel()
	versions := []string{""}
	if os.Getenv("SLUICE_TEST_ALL") == "1" {
		versions = append(versions, mysqld.MariaDB)
	}
	for _, version := range versions {
		t.Run(version, func(t *testing.T) {
			b := newSnapshotBench(t, mysqld.Options{Version: version})
			b.db.Exec(t, "CREATE TABLE d.keyless (a INT) ENGINE = MyISAM; CREATE TABLE d.t (id INT PRIMARY KEY, n INT) ENGINE = MyISAM")
			b.fill("d.keyless", 3000, "n")
			b.fill("d.t", 3000, "n, 0")
			b.begin("now")
			stop := b.keepWriting(1, func(random *rand.Rand) string {
				return fmt.Sprintf("INSERT d.keyless VALUES (%d); UPDATE d.t SET n = n + 1 WHERE id = %[1]d; DO SLEEP(%f)", random.IntN(3000), 0.1*math.Pow(random.Float64(), 20))
			})
			for range 3 {
				b.succeeds("snapshot start d.keyless d.t --wait")
				b.succeeds("verify d.keyless", "all match")
				b.succeeds("verify d.t", "all match")
			}
			stop()
			b.requireFolds(nil, "d")
		})
	}
}

func TestSnapshotKeepsItsRateOverManySmallTables(t *testing.T) {
	t.Parallel()
	const tables, rows, rate = 10, 20, 100
	b := newSnapshotBench(t, mysqld.Options{})
	for i := range tables {
		b.db.Exec(t, fmt.Sprintf("CREATE TABLE d.t%d (id INT PRIMARY KEY)", i))
		b.fill(fmt.Sprint("d.t", i), rows, "n")
	}
	b.begin("snapshot", fmt.Sprintf("snapshot: {rows_per_second: %d}", rate))
	b.succeeds("snapshot status --wait")
	var times []time.Time
	b.each("cdc.shop", func(m gateway.Message) {
		var d struct{ TS time.Time }
		if err := json.Unmarshal(m.Data, &d); err != nil {
			t.Fatal(err)
		}
		times = append(times, d.TS)
	})
	if took, least := times[len(times)-1].Sub(times[0]), (tables-1)*rows*time.Second/rate; took < least {
		t.Errorf("the snapshot took %s, and the limit allows no less than %s", took, least)
	}
}
