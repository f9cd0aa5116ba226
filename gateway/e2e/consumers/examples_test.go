package consumers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// exampleRig gives each example an instance that captures the database of the same name.
type exampleRig struct{ rig }

func TestExamples(t *testing.T) {
	t.Parallel()
	r := &exampleRig{newRig(t)}
	r.db.Exec(t, "CREATE DATABASE cache; CREATE TABLE cache.t (id INT PRIMARY KEY, n INT); INSERT cache.t SELECT 2 * n, 0 FROM "+numbers(200))
	r.db.Exec(t, "CREATE DATABASE audit; CREATE TABLE audit.t (id BIGINT UNSIGNED PRIMARY KEY, note LONGTEXT); INSERT audit.t VALUES (0, '')")
	r.db.Exec(t, migratedTables)
	for name, settings := range map[string]string{
		"cache": "", "moving": "snapshot: {rows_per_second: 200}",
		"audit": "outputs: [{format: json, pack: true, rows_per_message: 2, max_message_bytes: 64KiB}]",
	} {
		r.Instance(name, "source: {url: '"+r.db.URL()+"', start: snapshot}", `tables: {include: ['`+name+`\..*']}`, "stream: {max_bytes: 256MiB}", settings)
	}
	r.start(t)
	for name, test := range map[string]func(*testing.T){"redis": r.redis, "migrate": r.migrate, "audit": r.audit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// churn inserts, updates, moves and deletes the rows of a table that has the columns id and n.
func churn(table string) func(*rand.Rand) string {
	return func(random *rand.Rand) string {
		return fmt.Sprintf([]string{
			"INSERT %s (id, n) VALUES (%d, %d)", "UPDATE %s SET n = n + 1 WHERE id IN (%d, %d)",
			"UPDATE %s SET id = %d WHERE id = %d", "DELETE FROM %[1]s WHERE id = %[2]d",
		}[random.IntN(4)], table, random.IntN(400), random.IntN(400))
	}
}

func (r *exampleRig) redis(t *testing.T) {
	server, client := needs(t, "redis-server", "install Debian's redis-server"), needs(t, "redis-cli", "install Debian's redis-tools")
	address := gateway.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	redis := func(args ...string) []string {
		output, _ := exec.Command(client, append([]string{"-h", host, "-p", port, "--raw"}, args...)...).Output()
		return strings.Fields(string(output))
	}
	start(t, server, "--bind", host, "--port", port, "--save", "", "--dir", t.TempDir()).await(func() string {
		return cmp.Diff([]string{"PONG"}, redis("PING"))
	})
	example := start(t, build(t, "redis"), "-nats", r.consumerURL(), "-instance", "cache", "-redis", "redis://"+address)
	inStep := func() string {
		want, err := selectPairs(r.db, `SELECT id, CONCAT('{"id":', id, ',"n":', n, '}') FROM cache.t`)
		check(t, err)
		got := map[string]string{}
		for all := redis("HGETALL", "cache.t"); len(all) > 1; all = all[2:] {
			got[all[0]] = all[1]
		}
		return cmp.Diff(want, got)
	}
	stop := keepWriting(t, r.db, churn("cache.t"))
	for range 2 {
		example.crash(r.js, "cache", "redis")
	}
	stop()
	example.await(inStep)
	r.db.Exec(t, "TRUNCATE cache.t; INSERT cache.t VALUES (1000, 1)")
	example.await(inStep)
}

const migratedTables = `CREATE DATABASE moving; USE moving;
	CREATE TABLE t (id INT PRIMARY KEY, n INT);
	CREATE TABLE tally (id INT PRIMARY KEY, n INT);
	CREATE TABLE kinds (id BINARY(2), big BIGINT UNSIGNED, d DECIMAL(30, 10), f FLOAT, g DOUBLE, bits BIT(64), y YEAR, e ENUM('2', '1'),
		words VARCHAR(9) CHARSET gbk, j JSON, ts TIMESTAMP(3) NULL, dt DATETIME(6), p POINT, twice DOUBLE AS (g * 2) STORED, PRIMARY KEY (id, big));
	INSERT kinds VALUES (X'FF00', 18446744073709551615, -1234567890123456789.0123456789, 0.1, 1e300, 1 << 63, 0, '1',
		'书''\\?', '{"a": [1, "é"]}', '2026-12-25 10:00:00.123', '2026-12-25 10:00:00.000001', POINT(1, 2), DEFAULT);
	INSERT kinds (id, big) VALUES ('', 0);
	INSERT t WITH RECURSIVE s (n) AS (SELECT 1 UNION SELECT n + 1 FROM s WHERE n < 1000) SELECT 2 * n, 0 FROM s`

// dump returns the definitions and checksums of the migrated tables.
func dump(db *mysqld.Server) string {
	tables, err := selectPairs(db, "SHOW FULL TABLES FROM moving")
	if err != nil {
		return err.Error()
	}
	for name := range tables {
		definition, _ := selectPairs(db, "SHOW CREATE TABLE moving."+name)
		sum, _ := selectPairs(db, "CHECKSUM TABLE moving."+name)
		if name == "kinds" { // CHECKSUM TABLE is not repeatable on JSON
			sum, _ = selectPairs(db, "SELECT HEX(id), CONCAT_WS('|', big, d, f + 0, g, bits + 0, y, e, HEX(words), j, ts, dt, HEX(p), twice) FROM moving.kinds")
		}
		tables[name] = fmt.Sprintln(definition, sum)
	}
	return fmt.Sprint(tables)
}

func (r *exampleRig) migrate(t *testing.T) {
	target := mysqld.New(t, mysqld.Options{ServerID: 2})
	example := start(t, build(t, "migrate"), "-nats", r.consumerURL(), "-instance", "moving", "-database", "moving",
		"-from", mysqld.User+":"+mysqld.Password+"@tcp("+r.db.Addr+")/", "-to", "root@tcp("+target.Addr+")/")
	has := func(query string) func() string {
		return func() string {
			rows, err := selectPairs(target, query)
			return unless(len(rows) > 0, "%s: no rows, %v", query, err)
		}
	}
	inStep := func() string { return cmp.Diff(dump(r.db), dump(target)) }
	// A row that is applied twice looks the same, so a trigger counts.
	r.db.Exec(t, "INSERT moving.tally VALUES (0, 0)")
	example.await(has("SELECT id, n FROM moving.tally"))
	if output, err := r.Run("snapshot", "status", "--wait", "--instance", "moving"); err != nil {
		t.Fatal(output)
	}
	example.await(inStep)
	target.Exec(t, `CREATE DATABASE seen; CREATE TABLE seen.tally (n INT);
		CREATE TRIGGER moving.counts AFTER INSERT ON moving.tally FOR EACH ROW INSERT seen.tally VALUES (NEW.n)`)

	if output, err := r.Run("snapshot", "start", "moving.t", "--instance", "moving"); err != nil {
		t.Fatal(output)
	}
	stop := keepWriting(t, r.db, func(random *rand.Rand) string {
		return "UPDATE moving.tally SET n = n + 1; " + churn("moving.t")(random)
	})
	for _, statement := range []string{
		"ALTER TABLE moving.t ADD born DATETIME DEFAULT '2026-01-01', ADD KEY (n), ALGORITHM = COPY -- a comment",
		"USE moving; CREATE TABLE a (id INT PRIMARY KEY) SELECT 1 id; CREATE TABLE b LIKE a; RENAME TABLE a TO c, b TO a, c TO b",
		"UPDATE moving.kinds SET big = big - 1 WHERE big > 0; DROP TABLE moving.a",
	} {
		r.db.Exec(t, statement)
		example.crash(r.js, "moving", "migrate")
	}
	stop()

	// Everything comes again, as if every acknowledgement had been lost.
	example.kill()
	check(t, r.js.DeleteConsumer(t.Context(), "SLUICE_moving", "migrate"))
	example.restart()
	r.db.Exec(t, "INSERT moving.b VALUES (2)")
	example.await(inStep)
	counts, err := selectPairs(target, "SELECT COUNT(*), (SELECT n FROM moving.tally) FROM seen.tally")
	check(t, err)
	for applied, made := range counts {
		if applied != made {
			t.Errorf("%s updates were applied %s times in all", made, applied)
		}
	}

	// The process dies while the target runs its DDL, which a second run would find already done.
	target.Exec(t, "INSERT moving.b SELECT 10 + 1000 * numbers.n + t.n FROM "+numbers(100)+", (SELECT n FROM "+numbers(1000)+") t")
	r.db.Exec(t, "ALTER TABLE moving.b ADD late INT, ALGORITHM = COPY")
	example.await(has(`SELECT id, state FROM information_schema.processlist WHERE state = 'copy to tmp table'
		UNION SELECT 0, '' FROM information_schema.columns WHERE table_schema = 'moving' AND column_name = 'late'`))
	example.kill()
	check(t, r.js.DeleteConsumer(t.Context(), "SLUICE_moving", "migrate"))
	example.restart()
	r.db.Exec(t, "TRUNCATE moving.b; CREATE TABLE moving.a LIKE moving.b; INSERT moving.a (id) VALUES (1)")
	example.await(inStep)

	// As after a crash of the target, a DDL ran and has no record. A second run would swap the tables back.
	r.db.Exec(t, "USE moving; RENAME TABLE a TO c, b TO a, c TO b")
	example.await(inStep)
	example.await(has("SELECT txn, ts FROM sluice_migrate.applied JOIN sluice_migrate.begun USING (txn)"))
	example.kill()
	target.Exec(t, "DELETE FROM sluice_migrate.applied WHERE txn IN (SELECT txn FROM sluice_migrate.begun)")
	check(t, r.js.DeleteConsumer(t.Context(), "SLUICE_moving", "migrate"))
	example.restart()
	r.db.Exec(t, "INSERT moving.a (id) VALUES (2)")
	example.await(inStep)
}

func (r *exampleRig) audit(t *testing.T) {
	node := needs(t, "node", "install Node.js 20 or later")
	runIn(t, "audit", needs(t, "npm", "install Node.js 20 or later"), "install", "--no-audit", "--no-fund")
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	example := start(t, node, filepath.Join(examples, "audit", "audit.js"), "--nats", r.consumerURL(), "--instance", "audit", "--log", log)

	const first uint64 = 1<<64 - 100
	var want []string
	insert := func(count int, note string) {
		var values []string
		for range count {
			id := first + uint64(len(want))
			values, want = append(values, fmt.Sprintf("(%d, %s)", id, note)), append(want, fmt.Sprintf("insert [%d] %[1]d", id))
		}
		r.db.Exec(t, "INSERT audit.t VALUES "+strings.Join(values, ", "))
	}
	complete := func() string {
		text, _ := os.ReadFile(log)
		var got []string
		for line := range bytes.Lines(text) {
			var entry struct {
				Op    string
				Key   json.RawMessage
				After struct{ ID uint64 }
			}
			if err := json.Unmarshal(line, &entry); err != nil {
				return err.Error()
			}
			got = append(got, fmt.Sprintf("%s %s %d", entry.Op, entry.Key, entry.After.ID))
		}
		return cmp.Diff(want, got)
	}
	insert(1, "REPEAT('书', 100000)")
	insert(30, "'three\nlines\u2028here'")
	example.await(complete)

	// A crash cuts the last line, and the whole stream comes again.
	example.kill()
	info, err := os.Stat(log)
	check(t, err)
	check(t, os.Truncate(log, info.Size()-20))
	check(t, r.js.DeleteConsumer(t.Context(), "SLUICE_audit", "audit"))
	example.restart()
	insert(5, "NULL")
	example.await(complete)
	example.await(func() string { return unless(strings.Contains(example.output(), "lag "), "no lag is shown") })

	check(t, example.cmd.Process.Signal(syscall.SIGTERM))
	if <-example.exited; !example.cmd.ProcessState.Success() {
		t.Errorf("after SIGTERM: %s", example.cmd.ProcessState)
	}
}
