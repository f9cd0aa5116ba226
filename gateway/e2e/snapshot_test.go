package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// snapshotBench is a server, and a gateway whose one instance is named shop.
type snapshotBench struct {
	t  *testing.T
	db *mysqld.Server
	*gateway.Gateway
}

func newSnapshotBench(t *testing.T, options mysqld.Options) *snapshotBench {
	b := &snapshotBench{t, mysqld.New(t, options), gateway.New(t)}
	shareCompiled(t, b.Gateway)
	b.db.Exec(t, "CREATE DATABASE d")
	return b
}

func (b *snapshotBench) begin(start string, settings ...string) {
	b.t.Helper()
	b.Instance("shop", append(settings, "source: {url: '"+b.db.URL()+"', start: "+start+"}")...)
	b.StartReady()
}

// fill inserts the given values for each n from 1 to count. The binlog does not have them.
func (b *snapshotBench) fill(table string, count int, values string) {
	b.t.Helper()
	const digit = "(SELECT 0 d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9)"
	number, digits := "1", []string{}
	for place := 1; place < count; place *= 10 {
		number, digits = number+fmt.Sprintf(" + %d * p%[1]d.d", place), append(digits, fmt.Sprint(digit, " p", place))
	}
	b.unlogged(fmt.Sprintf("INSERT %s SELECT %s FROM (SELECT %s n FROM %s) numbers WHERE n <= %d ORDER BY n", table, values, number, strings.Join(digits, ", "), count))
}

func (b *snapshotBench) unlogged(statements string) {
	b.t.Helper()
	b.db.Exec(b.t, "SET sql_log_bin = 0; "+statements+"; SET sql_log_bin = 1")
}

// expect runs a command that must succeed or fail, and print the given texts.
func (b *snapshotBench) expect(succeeds bool, args []string, texts ...string) string {
	b.t.Helper()
	output, err := b.Run(args...)
	if (err == nil) != succeeds || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(output, text) }) {
		b.t.Fatalf("sluice %q: %v; want success %v and %q in:\n%s", args, err, succeeds, texts, output)
	}
	return output
}

func (b *snapshotBench) succeeds(command string, texts ...string) string {
	b.t.Helper()
	return b.expect(true, strings.Fields(command), texts...)
}

func (b *snapshotBench) fails(command string, texts ...string) string {
	b.t.Helper()
	return b.expect(false, strings.Fields(command), texts...)
}

// awaitRows waits until the newest snapshot has read some rows, and returns how it stands.
func (b *snapshotBench) awaitRows(rows uint64) (s snapshot.Status) {
	b.t.Helper()
	b.Await(fmt.Sprint(rows, " rows of the snapshot"), func() bool {
		var list []snapshot.Status
		output, _ := b.Run("snapshot", "status", "--json")
		if json.Unmarshal([]byte(output), &list) != nil || len(list) == 0 {
			return false
		}
		s = list[len(list)-1]
		return s.Rows >= rows || s.Over()
	})
	return s
}

func (b *snapshotBench) each(prefix string, visit func(gateway.Message)) {
	b.t.Helper()
	gateway.ConsumeAll(b.t, gateway.Connect(b.t, b.NATS), b.db, "shop", prefix, visit)
}

// requireFolds requires that the wanted messages add up to what SELECT returns.
func (b *snapshotBench) requireFolds(wanted func(gateway.Message) bool, schemas ...string) {
	b.t.Helper()
	tables := fold.New(b.t, b.db)
	tables.Snapshots = true
	b.each("cdc.shop", func(m gateway.Message) {
		if wanted != nil && !wanted(m) {
			return
		}
		if err := tables.Apply(m.Data); err != nil {
			b.t.Fatalf("message %d on %s: %v", m.Sequence, m.Subject, err)
		}
	})
	if err := tables.Compare(schemas...); err != nil {
		b.t.Fatal(err)
	}
}

func isSnapshot(m gateway.Message) bool { return bytes.HasPrefix(m.Data, []byte(`{"op":"snapshot"`)) }

// The fold refuses a snapshot row that differs from what the binlog gave.
func TestSnapshotsSpellTheCasesAsTheBinlogDoes(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("../testdata/cases/*.sql")
	if err != nil || len(files) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	for _, version := range mysqld.EveryVersion() {
		t.Run(version, func(t *testing.T) {
			b := newSnapshotBench(t, mysqld.Options{Version: version})
			for _, file := range files {
				runCase(t, b.db, file)
			}
			b.begin("earliest")
			b.succeeds("snapshot start --all --wait")
			b.requireFolds(isSnapshot)
			b.requireFolds(nil)
		})
	}
}

func TestSnapshotReadsEveryKindOfKeyOnce(t *testing.T) {
	t.Parallel()
	const rows = 40
	keys := []struct{ columns, values string }{
		{"a BIGINT UNSIGNED, b TINYINT", "18446744073709551615 - n % 4, CAST(n AS SIGNED) - 20"},
		{"a VARCHAR(9) CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci, b INT", "ELT(1 + n % 7, 'a', 'B', 'É', 'e', '', 'o''\\\\', '😀'), n"},
		{"a CHAR(9) CHARSET latin1 COLLATE latin1_german2_ci, b CHAR(3) CHARSET utf16", "ELT(1 + n % 4, 'ä', 'ad', 'AF', 'ß'), n"},
		{"a VARCHAR(4) CHARSET cp932, b INT", "ELT(1 + n % 3, _cp932 X'8790', _cp932 X'81E0', _cp932 X'8350'), n"},
		{"a BINARY(3), b VARBINARY(12)", "UNHEX(ELT(1 + n % 3, '00', 'FF27', '5C')), UNHEX(CONCAT('FE', REPEAT('00', n DIV 5), HEX(n % 5 + 16)))"},
		{"a ENUM('z', '1', 'a'), b SET('y', 'x', 'w', 'v')", "1 + n % 3, n DIV 3"},
		{"a TIMESTAMP(3) DEFAULT '2001-01-01', b TIME(2)", "'2026-01-01' + INTERVAL (n % 3) * 1000 MICROSECOND, SEC_TO_TIME(CAST(n AS SIGNED) / 2 - 9)"},
		{"a FLOAT, b DECIMAL(30, 20)", "n % 3 / 10, 1 + n * 0.00000000000000000001"},
		{"a YEAR, b BIT(64)", "IF(n % 2, 0, 2001), n << 58"},
		{"a DATE, b DATETIME(6)", "ELT(1 + n % 2, '1000-01-01', '9999-12-31'), '2026-01-01' + INTERVAL n MICROSECOND"},
		{"a CHAR(4) CHARSET utf8mb4, b INT", `ELT(1 + n % 4, 'a', 'a\t', 'a\0', 'a b'), n`},
		{"a VARCHAR(4) CHARSET utf8mb4, b INT", `ELT(1 + n % 5, 'a', 'a ', 'a\t', 'A  ', ''), n`},
	}
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			b, keys := newSnapshotBench(t, mysqld.Options{Version: version}), keys
			if b.db.IsMariaDB() { // a UUID does not sort as its text does
				keys = append(slices.Clip(keys), []struct{ columns, values string }{
					{"a UUID, b INET6", "CONCAT(LPAD(n % 5, 8, '0'), '-0000-1000-8000-', LPAD(9 - n % 5, 12, '0')), CONCAT('::', n)"},
					{"a YEAR(2), b INT", "ELT(1 + n % 5, 1950, 1999, 2000, 2001, 2120), n"},
					{"a CHAR(4) CHARSET utf8mb4 COLLATE utf8mb4_unicode_nopad_ci, b INT", `ELT(1 + n % 4, 'a', 'a\t', 'a\0', 'a b'), n`},
				}...)
			}
			for i, key := range keys {
				b.db.Exec(t, fmt.Sprintf("CREATE TABLE d.`k.%d` (%s, v INT, PRIMARY KEY (a, b))", i, key.columns))
				b.fill(fmt.Sprintf("d.`k.%d`", i), rows, key.values+", n")
			}
			b.begin("snapshot", "snapshot: {chunk_rows: 3}")
			b.succeeds("snapshot status --wait")
			read := map[string]int{}
			b.requireFolds(func(m gateway.Message) bool {
				read[m.Subject] += bytes.Count(m.Data, []byte(`"after"`))
				return true
			})
			for subject, count := range read {
				if count != rows {
					t.Errorf("%s has %d rows, not %d", subject, count, rows)
				}
			}
			for i := range keys {
				b.unlogged(fmt.Sprintf("DELETE FROM d.`k.%d` WHERE v = 7; UPDATE d.`k.%[1]d` SET v = 0 WHERE v = 11", i))
				b.succeeds(fmt.Sprintf("verify d.k.%d --repair", i), "2 differ", "(repair)  done")
				b.succeeds(fmt.Sprintf("verify d.k.%d", i), "39 rows, all match")
			}
		})
	}
}

func TestSnapshotFollowsDDL(t *testing.T) {
	t.Parallel()
	b := newSnapshotBench(t, mysqld.Options{})
	b.db.Exec(t, "CREATE TABLE d.t (k VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n INT NOT NULL, spare INT)")
	b.fill("d.t", 2000, "CONCAT(ELT(1 + n % 4, 'a', 'B', 'c', 'D'), n), n, n")
	b.begin("earliest", "snapshot: {rows_per_second: 40}")
	b.succeeds("snapshot start d.t")
	for _, statement := range []string{
		"ALTER TABLE d.t ADD added INT DEFAULT 7 FIRST, DROP spare",
		"RENAME TABLE d.t TO d.u",
		"ALTER TABLE d.u MODIFY k VARCHAR(9) COLLATE utf8mb4_bin", // B and D now sort before what was read
	} {
		b.awaitRows(b.awaitRows(0).Rows + 1)
		b.db.Exec(t, statement)
	}
	b.WaitLog("the table's key has changed")
	b.Instance("shop", "source: {url: '"+b.db.URL()+"', start: earliest}")
	b.succeeds("snapshot status --wait", "d.u  done, 2,000 rows")
	b.requireFolds(nil, "d")
	if begun := strings.Count(b.Log(), "snapshot begins"); begun != 2 {
		t.Errorf("the snapshot began %d times: only the change of the key should start it over", begun)
	}

	b.succeeds("snapshot start d.u --rate 40")
	b.awaitRows(1)
	b.db.Exec(t, "TRUNCATE d.u")
	b.succeeds("snapshot status --wait")
	b.succeeds("verify d.u", " 0 rows, all match")

	b.fill("d.u", 2000, "n, n, n")
	b.succeeds("snapshot start d.u --rate 40")
	b.awaitRows(1)
	b.db.Exec(t, "DROP TABLE d.u")
	if s := b.awaitRows(2000); s.State != snapshot.Failed || !strings.Contains(s.Reason, "no table d.u") {
		t.Errorf("after DROP TABLE: %+v", s)
	}
}

func TestSnapshotCommands(t *testing.T) {
	t.Parallel()
	b := newSnapshotBench(t, mysqld.Options{})
	b.db.Exec(t, "CREATE TABLE d.t (id INT PRIMARY KEY, email TEXT); CREATE TABLE d.keyless (a INT); CREATE TABLE d.private (id INT PRIMARY KEY)")
	b.fill("d.t", 1000, "n, 'secret'")
	b.begin("now", `tables: {exclude: ['d\.private']}`, "plugins: [{use: mask, with: {columns: {d.t.email: redact}}}]",
		"outputs: [{format: json, partition: {count: 3}}, {format: canal-json, prefix: flat}, {format: canal-proto, prefix: proto}]")
	where := func(table, condition string) []string {
		return []string{"snapshot", "start", table, "--wait", "--where", condition}
	}
	b.succeeds("snapshot status", "no snapshots")
	b.fails("snapshot start", "--all")
	b.fails("snapshot start d.private", "not captured")
	b.fails("snapshot start d.absent", "no table d.absent")
	b.fails("snapshot cancel d.t", "no snapshot of d.t")
	b.expect(false, where("d.keyless", "a = 1"), "no key")
	b.expect(false, where("d.t", "idd = 1"), "Unknown column 'idd'")
	b.expect(false, where("d.t", "id = 1) OR (TRUE"), "refuses the WHERE clause")
	b.expect(false, where("d.t", "id > 1 LIMIT 5"), "refuses the WHERE clause")
	b.fails("verify d.t", "does not hold the table's whole history", "0 differ, 1,000 cannot be judged")

	b.expect(true, where("d.t", "id <= 9 OR id = 500 -- a comment"), "done, 10 rows")
	for prefix, want := range map[string]map[string]int{
		"cdc.shop": {`"phase":"begin","partial":true`: 3, `"phase":"end","partial":true`: 3, `"email":"***"`: 10, "secret": 0},
		"flat":     {`"type":"INSERT"`: 1, `"email":"***"`: 10, "secret": 0},
		"proto":    {"***": 10, "secret": 0},
	} {
		var all []byte
		b.each(prefix, func(m gateway.Message) { all = append(all, m.Data...) })
		for text, count := range want {
			if got := bytes.Count(all, []byte(text)); got != count {
				t.Errorf("%s has %s %d times, not %d", prefix, text, got, count)
			}
		}
	}

	b.succeeds("snapshot start d.t d.keyless --rate 4")
	b.Await("a bar", func() bool { return strings.Contains(b.succeeds("snapshot status", "d.keyless  waiting"), "s left") })
	b.succeeds("snapshot start d.t --where id=1")
	id := regexp.MustCompile(`where id=1 .*\(ID (\w+)\)`).FindStringSubmatch(b.succeeds("snapshot status", "(ID "))[1]
	b.fails("snapshot cancel d.t --id "+id, "give no tables")
	b.succeeds("snapshot cancel --id "+id, "cancelled: 1")
	b.fails("snapshot cancel --id "+id, "no snapshot with the ID")
	b.succeeds("snapshot cancel --all", "cancelled: 2")
	b.succeeds("snapshot status --wait", "d.t  cancelled")

	b.succeeds("verify d.t --repair", "cannot be judged", "d.t  done, 1,000 rows")
	b.unlogged("UPDATE d.t SET email = 'masked anyway' WHERE id = 1")
	b.succeeds("verify d.t", "1,000 rows, all match")
	b.unlogged("UPDATE d.t SET email = NULL WHERE id = 1; DELETE FROM d.t WHERE id = 2")
	b.succeeds("verify d.t --repair", `different  {"id":1}  email`, `extra      {"id":2}`, "the plugins were run again")
	b.succeeds("verify d.t", "999 rows, all match")
	b.fails("verify d.t --output flat", "no json output")
}
