package cascades

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/cascade"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestWhatCannotBeWorkedOutIsMadeUpFor(t *testing.T) {
	const parent = "CREATE TABLE p (id INT PRIMARY KEY); INSERT p VALUES (1), (2);"
	cases := []struct{ name, setup, changes string }{
		{"default", parent + "CREATE TABLE c (id INT PRIMARY KEY, p INT DEFAULT 1, FOREIGN KEY (p) REFERENCES p (id)" + both + "); INSERT c VALUES (1, 2)",
			"SET binlog_row_image = MINIMAL; BEGIN; INSERT c (id) VALUES (2); DELETE FROM p WHERE id = 1; COMMIT"},
		{"statement", `CREATE TABLE hidden (id INT PRIMARY KEY); INSERT hidden VALUES (1), (2);
			CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES hidden (id)` + both + "); INSERT c VALUES (1,1), (2,2)",
			"SET binlog_format = STATEMENT; DELETE FROM hidden WHERE id = 1; SET binlog_format = ROW"},
		{"generated", parent + "CREATE TABLE c (id INT PRIMARY KEY, p INT, twice INT AS (2 * p), FOREIGN KEY (p) REFERENCES p (id)" + null + "); INSERT c (id, p) VALUES (1,1), (2,2)",
			"DELETE FROM p WHERE id = 1"},
		{"padded", `CREATE TABLE p (id CHAR(4) PRIMARY KEY) CHARSET latin1; INSERT p VALUES ('a'), ('b');
			CREATE TABLE c (id INT PRIMARY KEY, p VARCHAR(6), FOREIGN KEY (p) REFERENCES p (id)` + both + ") CHARSET latin1; INSERT c VALUES (1,'a'), (2,'b')",
			"UPDATE p SET id = 'c' WHERE id = 'a'"},
	}
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		if logsCascades(db) {
			t.Skip("this server leaves nothing to work out")
		}
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				r := newRig(t, db, "missed_"+c.name, c.setup)
				r.begin()
				r.awaitFollowed()
				r.exec(c.changes)
				r.fold.AllowMisses = true
				r.fold.Ignore = func(_, table string) bool { return table == "hidden" }
				r.requireFolds()
				requireWorkedOut(t, db, "misses", r.fold.Misses)
				r.Await("the key to be followed again", func() bool { return r.status().Keys[0].State == cascade.Followed })
			})
		}
	})
}

func TestWhatNoIndexCanHoldShowsInStatus(t *testing.T) {
	db := mysqld.New(t, mysqld.Options{Args: []string{"--binlog-ignore-db=unlogged"}})
	r := newRig(t, db, "unheld", `CREATE DATABASE unlogged; CREATE TABLE unlogged.p (id INT PRIMARY KEY); CREATE TABLE p (id INT PRIMARY KEY); INSERT p VALUES (1);
		CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES unlogged.p (id)`+both+`);
		CREATE TABLE large (p INT, body LONGTEXT, FOREIGN KEY (p) REFERENCES p (id)`+both+`); INSERT large VALUES (1, REPEAT('x', 4200000))`)
	r.begin()
	for i, want := range []string{"the binlog leaves out the database of unlogged.p", "more than 4 MiB"} {
		r.Await(want, func() bool { return strings.Contains(r.status().Keys[i].Reason, want) })
	}
	r.succeeds("check", "cascades from there are not seen")
}

func TestAParentThatTheAccountCannotReadIsReported(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		if logsCascades(db) {
			t.Skip("this server leaves nothing to work out")
		}
		r := newRig(t, db, "granted", `CREATE DATABASE closed; CREATE TABLE closed.p (id INT PRIMARY KEY); INSERT closed.p VALUES (1), (2);
			CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES closed.p (id)`+both+`); INSERT c VALUES (1,1), (2,2);
			CREATE USER narrow IDENTIFIED BY 'pw'; GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO narrow; GRANT SELECT ON granted.* TO narrow`)
		r.Instance("shop", "source: mysql://narrow:pw@"+db.Addr, `tables: {include: ['granted\..*', 'sluice_marker_\d+\..*']}`)
		r.StartReady()
		r.exec("DELETE FROM closed.p WHERE id = 1")
		r.fold.AllowMisses = true
		r.requireFolds()
		requireWorkedOut(t, db, "misses", r.fold.Misses)
		r.Await("the reason in status", func() bool {
			return slices.ContainsFunc(r.status().Keys, func(k cascade.Key) bool {
				return k.State == cascade.Failed && strings.Contains(k.Reason, "grant SELECT")
			})
		})

		r.exec("GRANT SELECT ON closed.* TO narrow")
		r.succeeds("schema resync closed.p", "id")
		r.awaitFollowed()
		r.fold.AllowMisses = false
		r.exec("DELETE FROM closed.p")
		r.requireFolds()
	})
}
