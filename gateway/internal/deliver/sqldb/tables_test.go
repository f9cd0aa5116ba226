package sqldb

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

func TestAnOwnTableChangesInPlaceWhereThatLosesNothing(t *testing.T) {
	onEach(t, func(r *rig) {
		first := r.ready(r.shape("t", 1, "id|int", "note|varchar(5)", "e|enum('a')", "gone|int"))
		r.write(put(first, "1", "one", "a", "5"))
		r.exec("ALTER TABLE $s.t ADD mine INT DEFAULT 7; CREATE INDEX by_note ON $s.t (note)")

		second := r.shape("t", 1, "id|bigint", "Note|varchar(50)", "e|enum('a','b')", "added|date")
		second.Dropped = []string{"gone", "note"}
		if layout, err := r.Inspect(r.Context(), second); err != nil || layout.Rebuild || !strings.Contains(layout.Plan, "drop column gone") {
			r.Fatal(layout, err)
		}
		r.ready(second)
		r.write(put(second, "9000000000", "a longer one", "b", "2020-01-01"))
		r.has(second, put(second, "1", "one", "a", null), put(second, "9000000000", "a longer one", "b", "2020-01-01"))
		r.sees("SELECT mine FROM $s.t", "7", "7")
	})
}

func TestOtherChangesRebuildAnOwnTable(t *testing.T) {
	onEach(t, func(r *rig) {
		live := r.ready(r.shape("t", 1, "id|int", "v|varchar(5)"))
		r.write(put(live, "0", "0"))
		for i, next := range []*sink.Table{
			r.shape("t", 1, "id|int", "v|int"), r.shape("t", 2, "id|int", "v|int"), r.shape("t", 0, "id|int", "v|int"),
			r.shape("t", 1, "v|int", "id|int"), r.shape("t", 1, "id|text", "v|int"), r.shape("t", 1, "id|varchar(9)", "v|int"),
		} {
			if layout, err := r.Inspect(r.Context(), next); err != nil || !layout.Rebuild {
				r.Fatal(i, layout, err)
			}
			shadow := *next
			shadow.Shadow = true
			must(r.T, r.Drop(r.Context(), &shadow))
			n := fmt.Sprint(i + 1)
			r.write(put(r.ready(&shadow), n, n))
			r.sees("SELECT id FROM $s.t", fmt.Sprint(i))
			must(r.T, r.Transactional.(sink.Rebuilder).Swap(r.Context(), &shadow))
			r.has(r.ready(next), put(next, n, n))
		}
		if occupied, err := r.Occupied(r.Context(), []*sink.Table{r.shape("none", 0, "a|int"), live}); err != nil || occupied[0] || !occupied[1] {
			r.Fatal(occupied, err)
		}
		must(r.T, r.Drop(r.Context(), live))
		r.sees("SELECT table_name FROM information_schema.tables WHERE table_schema = '$s'")
	})
}

func TestAPreparedTableKeepsWhatIsItsOwn(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE $s.t (id " + r.pick("BIGINT AUTO_INCREMENT", "BIGINT GENERATED ALWAYS AS IDENTITY") + ` PRIMARY KEY,
			price DECIMAL(12,4), seen ` + r.pick("DATETIME(6)", "TIMESTAMP") + `, ratio DOUBLE PRECISION, count VARCHAR(9), sold BOOLEAN,
			twice BIGINT GENERATED ALWAYS AS (price * 2) STORED, mine INT DEFAULT 7, gone INT)`)
		table := theirs(r.shape("t", 1, "id|int", "price|decimal(6,2)", "seen|timestamp(3)", "ratio|float", "count|int", "sold|tinyint(1)", "twice|int", "added|int"))
		table.Dropped = []string{"gone"}
		r.ready(table)
		r.write(put(table, "0", "1.00", null, null, null, "0", "2", null))
		r.exec("UPDATE $s.t SET mine = 8, gone = 1")
		last := put(table, "0", "2.50", "2026-12-25T10:00:00.120Z", "0.1", "5", "1", "5", "3")
		r.write(last)
		r.has(table, last)
		r.sees("SELECT mine + gone FROM $s.t", "9")

		r.exec("UPDATE $s.t SET price = 2.501")
		if rows, err := r.Get(r.Context(), table, []string{"0", "1"}); err != nil || rows[0][1] != sink.Absent || rows[1] != nil {
			r.Fatal(rows, err)
		}
	})
}

func TestAPreparedColumnThatWouldRoundHalts(t *testing.T) {
	onEach(t, func(r *rig) {
		for i, pair := range [][2]string{
			{"DECIMAL(9,1)", "decimal(9,2)"}, {"INT", "double"}, {r.pick("FLOAT", "REAL"), "double"}, {"DATE", "datetime"},
			{"TIME(1)", "time(2)"}, {"INT", "varchar(9)"}, {"TEXT", "blob"}, {r.pick("YEAR", "MONEY"), "int"},
		} {
			name := fmt.Sprint("t", i)
			r.exec("CREATE TABLE $s." + name + " (id INT PRIMARY KEY, v " + pair[0] + ")")
			_, err := r.Inspect(r.Context(), theirs(r.shape(name, 1, "id|int", "v|"+pair[1])))
			r.halts(err, "column v of")
		}
		r.exec("CREATE TABLE $s.bare (id INT); CREATE VIEW $s.v AS SELECT 1 AS id")
		_, err := r.Inspect(r.Context(), theirs(r.shape("bare", 1, "id|int")))
		r.halts(err, "ADD UNIQUE")
		_, err = r.Inspect(r.Context(), theirs(r.shape("v", 1, "id|int")))
		r.halts(err, "view")
	})
}

func TestRefusedRowsLeaveTheOthersStored(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE $s.t (id SMALLINT PRIMARY KEY, code VARCHAR(3) NOT NULL UNIQUE, pad CHAR(3))")
		table := r.ready(theirs(r.shape("t", 1, "id|int", "code|varchar(9)", "pad|varchar(9)")))
		r.refuses("1 code, 2 code, 3 code, 4 id, 5 pad, 6", put(table, "1", "a", ""), put(table, "2", "long", ""), put(table, "2", "abc ", ""),
			put(table, "2", null, ""), put(table, "70000", "b", ""), put(table, "2", "b", "x "), put(table, "2", "a", "no"),
			del(table, "70000"), put(table, "3", "c", ""))
		r.has(table, put(table, "1", "a", ""), put(table, "3", "c", ""))

		// The last state of each row would collide with the other row's first.
		r.write(put(table, "1", "tmp", ""), put(table, "3", "a", ""), put(table, "1", "c", ""))
		r.has(table, put(table, "1", "c", ""), put(table, "3", "a", ""))
	})
}

func TestForeignKeysSeeChangesInOrder(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE $s.parent (id INT PRIMARY KEY); CREATE TABLE $s.child (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES $s.parent (id))")
		parent, child := r.ready(theirs(r.shape("parent", 1, "id|int"))), r.ready(theirs(r.shape("child", 1, "id|int", "p|int")))
		r.write(put(child, "1", null), put(parent, "1"), put(child, "1", "1"), put(parent, "2"), put(child, "1", "2"), put(child, "1", "2"), del(parent, "1"))
		r.has(parent, put(parent, "2"))
		r.has(child, put(child, "1", "2"))
		r.refuses(r.pick("", "0"), put(child, "2", "9"))
	})
}

func TestWhatScanFindsInATableThatWasTakenOverCanBeDeleted(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE $s.t (a VARCHAR(9), b DECIMAL(6,3), UNIQUE (a, b)); INSERT INTO $s.t VALUES ('x', 1.125), (NULL, 2), ('07', NULL)")
		table := r.ready(theirs(r.shape("t", 2, "a|int", "b|decimal(4,1)")))
		var deletes []sink.Change
		must(r.T, r.Scan(r.Context(), table, func(id string) error { deletes = append(deletes, sink.Change{Table: table, ID: id}); return nil }))
		r.write(deletes...)
		r.sees("SELECT COUNT(*) FROM $s.t", "0")
	})
}
