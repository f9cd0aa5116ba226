package cascades

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/cascade"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

const shop = `CREATE TABLE customer (id INT PRIMARY KEY);
	CREATE TABLE sale (id INT PRIMARY KEY, customer_id INT, CONSTRAINT buyer FOREIGN KEY (customer_id) REFERENCES customer (id) ON DELETE CASCADE);
	INSERT customer VALUES (1); INSERT sale VALUES (10, 1), (11, 1)`

// story spells each row change in a line.
func story(messages []message) (lines []string) {
	for _, m := range messages {
		if m.Op == "statement" {
			lines = append(lines, "statement "+m.Table)
		}
		for _, row := range m.Rows {
			lines = append(lines, strings.TrimSpace(fmt.Sprint(m.Op, " ", m.Table, " ", row.Before, row.After, " ", m.Cause)))
		}
	}
	return lines
}

func requireStory(t *testing.T, messages []message, want ...string) {
	t.Helper()
	if got := story(messages); !slices.Equal(got, want) {
		t.Fatalf("the stream holds\n%s\nand not\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (r *rig) requireNoIndex() {
	r.t.Helper()
	if _, err := os.Stat(r.indexFolder()); !errors.Is(err, fs.ErrNotExist) {
		r.t.Errorf("the index has a folder: %v", err)
	}
}

func TestACustomersSalesAreDeletedWithIt(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		r := newRig(t, db, "example", "CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b (a INT, FOREIGN KEY (a) REFERENCES a (id))")
		r.begin()
		r.exec("INSERT a VALUES (1), (2); INSERT b VALUES (1); DELETE FROM a WHERE id = 2")
		r.requireFolds()
		if r.requireNoIndex(); r.status() != nil {
			t.Errorf("no key cascades, but the status is %+v", r.status())
		}

		r.exec(shop + "; DELETE FROM customer WHERE id = 1")
		deletes := slices.DeleteFunc(r.requireFolds(), func(m message) bool { return m.Op != "delete" })
		for i, m := range deletes {
			if m.Txn.ID != deletes[0].Txn.ID || m.Txn.Last != (i == len(deletes)-1) {
				t.Errorf("the deletes are not one transaction: %s", m.Data)
			}
		}
		r.succeeds("verify example.sale", "all match")
		state, rows := cascade.Logged, uint64(0)
		if logsCascades(db) {
			r.requireNoIndex()
			requireWorkedOut(t, db, "rows that were worked out", r.fold.Cascaded)
		} else {
			state, rows = cascade.Followed, 2
			requireStory(t, deletes, "delete sale {customer_id=1 id=10} {} cascade", "delete sale {customer_id=1 id=11} {} cascade", "delete customer {id=1} {}")
			folder, err := os.Stat(r.indexFolder())
			if check(t, err); folder.Mode().Perm()&0o077 != 0 {
				t.Errorf("the index's folder has the mode %v", folder.Mode())
			}
		}
		s := r.status()
		if s == nil || len(s.Keys) != 1 || s.Rows != rows || s.Misses != 0 {
			t.Fatalf("the status is %+v", s)
		}
		if k := s.Keys[0]; k.Name != "buyer" || k.Table.Table != "sale" || k.Parent.Table != "customer" || k.State != state {
			t.Errorf("the key is %+v", k)
		}
	})
}

func TestIgnoreTurnsCascadesOff(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		r := newRig(t, db, "ignored", shop)
		r.begin("cascades: ignore")
		r.exec("DELETE FROM customer")
		if logsCascades(db) {
			r.requireFolds()
		} else {
			requireStory(t, r.news("cdc.shop"), "delete customer {id=1} {}")
		}
		r.requireNoIndex()
	})
}

// A consumer of one subject must get the delete of each row that it holds, and of no other.
func TestPluginsAndPartitionsSeeTheColumnsThatTheyRead(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		r := newRig(t, db, "planned", `CREATE TABLE user (email VARCHAR(20), id INT PRIMARY KEY, UNIQUE (email));
			CREATE TABLE sale (id INT PRIMARY KEY, email VARCHAR(20), state CHAR(4), region CHAR(2), shelf INT, FOREIGN KEY (email) REFERENCES user (email)`+both+`);
			CREATE TABLE note (user INT, body TEXT, FOREIGN KEY (user) REFERENCES user (id)`+both+`)`)
		r.fold.Expect = func(_, _ string, row fold.Row) {
			for _, column := range []string{"email", "body"} {
				if row[column] != "" {
					row[column] = fold.Text("***")
				}
			}
		}
		r.begin("plugins: [{use: mask, with: {columns: {'planned.*.email|body': redact}}}]", "outputs:", "- format: json",
			`- {prefix: open, plugins: [{use: filter, with: {tables: 'planned\.sale', where: row.state == 'open'}}]}`,
			`- {prefix: routed, plugins: [{use: route, with: {tables: 'planned\.sale', subject: '{row.region}.sale'}}]}`,
			`- {prefix: split, tables: {include: ['planned\.sale', 'sluice_marker_\d+\..*']}, partition: {count: 4, by: columns, columns: [shelf]}}`)
		r.awaitFollowed()
		r.exec(`INSERT user SELECT CONCAT('private', n), n FROM ` + numbers(5) + `; INSERT note SELECT id, 'private' FROM user;
			INSERT sale SELECT n, CONCAT('private', n % 5), ELT(1 + n % 2, 'open', 'paid'), ELT(1 + n % 3, 'eu', 'us', 'cn'), n % 7 FROM ` + numbers(60) + `;
			UPDATE sale SET state = 'paid', region = 'br', shelf = shelf + 1 WHERE id < 10;
			DELETE FROM user WHERE id = 1; UPDATE user SET email = CONCAT(email, 'x') WHERE id IN (2, 3); DELETE FROM user WHERE id = 2`)
		for _, m := range r.requireFolds() {
			if strings.Contains(string(m.Data), "private") {
				t.Errorf("a masked value is in %s", m.Data)
			}
		}
		requireWorkedOut(t, db, "rows that were worked out", r.fold.Cascaded)
		if strings.Contains(r.Log(), "private") {
			t.Error("a masked value is in the log")
		}
		r.requirePlaces("open", "SELECT CONCAT('open.planned.sale ', id) FROM planned.sale WHERE state = 'open'")
		r.requirePlaces("routed", "SELECT CONCAT('routed.', region, '.sale ', id) FROM planned.sale")
		r.requirePlaces("split", "SELECT CONCAT('split.planned.sale.', CRC32(shelf) % 4, ' ', id) FROM planned.sale")
	})
}

// requirePlaces folds the sales on each subject of an output, and compares them with a query of "SUBJECT ID".
func (r *rig) requirePlaces(prefix, query string) {
	r.t.Helper()
	held := map[string]bool{}
	for _, m := range r.news(prefix) {
		for _, row := range m.Rows {
			if m.Table != "sale" {
				continue
			}
			before := m.Subject + " " + string(row.Before["id"])
			if row.Before != nil && !held[before] {
				r.t.Fatalf("%s does not hold the row of %s", m.Subject, m.Data)
			}
			if delete(held, before); row.After != nil {
				held[m.Subject+" "+string(row.After["id"])] = true
			}
		}
	}
	rows, err := r.db.DB().Query(query)
	check(r.t, err)
	defer rows.Close()
	var want []string
	for rows.Next() {
		want = append(want, "")
		check(r.t, rows.Scan(&want[len(want)-1]))
	}
	check(r.t, rows.Err())
	slices.Sort(want)
	if got := slices.Sorted(maps.Keys(held)); !slices.Equal(got, want) {
		r.t.Errorf("the subjects hold\n%q\nand not\n%q", got, want)
	}
}

func TestAReplayGivesTheSameRows(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		r := newRig(t, db, "replayed", family)
		r.begin()
		r.awaitFollowed()
		r.exec(`DELETE FROM p WHERE id = 1; UPDATE c SET p = 2 WHERE id = 30; UPDATE p SET id = 1 WHERE id = 2;
			INSERT c VALUES (10, 1, 1); DELETE FROM p WHERE id = 1; INSERT p VALUES (1, 1, 1); INSERT c VALUES (70, 1, 1)`)
		first := r.requireFolds()
		r.succeeds(fmt.Sprintf("cursor set --yes %s:%d", first[0].Source.File, first[0].Source.Offset), "rewinds")
		requireStory(t, r.news("cdc.shop"), story(first)...)

		// The replay has left the index as it was.
		r.exec("DELETE FROM p WHERE id IN (1, 3, 4)")
		r.requireFolds()
	})
}
