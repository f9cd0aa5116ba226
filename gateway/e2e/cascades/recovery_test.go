package cascades

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/cascade"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

func TestAnIndexOutlastsWhatRewritesItsTable(t *testing.T) {
	const parent, key = "CREATE TABLE p (id INT PRIMARY KEY); INSERT p VALUES (1), (2);", "FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE"
	cases := []struct{ name, setup, rewrite, want string }{
		{"reordered", "CREATE TABLE c (p INT, v INT, " + key + "); INSERT c VALUES (1,10), (2,20)", "ALTER TABLE c MODIFY v INT FIRST", `{"v":10,"p":1}`},
		{"renumbered", "CREATE TABLE c (id INT AUTO_INCREMENT PRIMARY KEY, p INT, " + key + "); INSERT c VALUES (2,1), (7,2)",
			"ALTER TABLE c DROP PRIMARY KEY, DROP id, ADD id INT AUTO_INCREMENT PRIMARY KEY FIRST, AUTO_INCREMENT = 1", `{"id":1,"p":1}`},
		{"view", "CREATE TABLE c (id INT PRIMARY KEY, p INT, " + key + "); INSERT c VALUES (1,1), (2,2); CREATE VIEW hidden AS SELECT * FROM c",
			"SET binlog_format = STATEMENT; UPDATE hidden SET p = 3 - p; SET binlog_format = ROW", `{"id":2,"p":1}`},
		{"cycle", `SET foreign_key_checks = 0; CREATE TABLE c (id INT UNIQUE, p INT, d INT, ` + key + `, FOREIGN KEY (d) REFERENCES d (id) ON DELETE CASCADE);
			CREATE TABLE d (id INT UNIQUE, c INT, FOREIGN KEY (c) REFERENCES c (id) ON DELETE CASCADE); SET foreign_key_checks = 1; INSERT c VALUES (1, 1, NULL)`,
			"DO 0", `{"id":1,"p":1,"d":null}`},
	}
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		db = mysqld.New(t, mysqld.Options{Version: db.Version}) // the write through a view would halt the other tests' gateways
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				r := newRig(t, db, "rewritten_"+c.name, "")
				r.exec(parent + c.setup)
				r.begin("statements: skip")
				r.awaitFollowed()
				r.exec(c.rewrite)
				r.news("cdc.shop")
				r.Await("the keys to be followed", func() bool {
					return !slices.ContainsFunc(r.status().Keys, func(k cascade.Key) bool { return k.State != cascade.Followed && k.State != cascade.Logged })
				})
				r.exec("DELETE FROM p WHERE id = 1")
				r.requireDeletes("c", c.want)
			})
		}
	})
}

// requireDeletes requires that the news delete just these rows of a table.
func (r *rig) requireDeletes(table string, want ...string) {
	r.t.Helper()
	var got []string
	for _, m := range r.news("cdc.shop") {
		var deleted struct {
			Rows []struct{ Before json.RawMessage }
		}
		check(r.t, json.Unmarshal(m.Data, &deleted))
		for i := 0; m.Op == "delete" && m.Table == table && i < len(deleted.Rows); i++ {
			got = append(got, string(deleted.Rows[i].Before))
		}
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("%s lost %q, want %q", table, got, want)
	}
}

func TestASwapThatHaltsIsFollowedOnce(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		r := newRig(t, db, "swapped", `CREATE TABLE p (id INT PRIMARY KEY); INSERT p VALUES (1);
			CREATE TABLE a (id INT PRIMARY KEY, p INT, v INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE); INSERT a VALUES (10,1,0);
			CREATE TABLE b (id INT PRIMARY KEY, p INT, v INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE); INSERT b VALUES (20,1,0)`)
		r.begin(`plugins: [{use: columns, with: {tables: 'swapped\.a', drop: [v]}}]`)
		r.awaitFollowed()
		r.exec("RENAME TABLE a TO c, b TO a; DELETE FROM p")
		r.Await("the halt", func() bool {
			var instance status.Instance
			return r.API("/instances/shop", &instance) == nil && instance.State == status.Halted
		})
		r.Stop()
		r.begin(`plugins: [{use: columns, with: {tables: 'swapped\..*', drop: [v]}}]`)
		r.requireDeletes("c", `{"id":10,"p":1}`)
	})
}

// The walk through the uncaptured table commits many times and publishes nothing, and its transaction is older than the journal keeps any.
func TestAKillWhileACascadeIsWorkedOutLosesNothing(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		if logsCascades(db) {
			t.Skip("this server leaves nothing to work out")
		}
		r := newRig(t, db, "walked", "")
		r.exec(`CREATE TABLE p (id INT PRIMARY KEY); INSERT p VALUES (1);
			CREATE TABLE a (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE); INSERT a VALUES (1,1), (2,1);
			CREATE TABLE hidden (id CHAR(200) CHARSET ascii COLLATE ascii_bin PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id) ON DELETE CASCADE);
			CREATE TABLE g (id INT PRIMARY KEY, h CHAR(200) CHARSET ascii COLLATE ascii_bin, FOREIGN KEY (h) REFERENCES hidden (id) ON DELETE CASCADE);
			INSERT hidden SELECT LPAD(n, 200, '0'), 1 FROM ` + numbers(20_000))
		r.begin()
		r.awaitFollowed()
		r.Stop()
		r.exec("SET timestamp = 1500000000; DELETE FROM p")
		r.StartReady()
		r.Await("a commit inside the cascade, or its end", func() bool {
			logs, _ := filepath.Glob(filepath.Join(r.indexFolder(), "*", "*", "*.log"))
			return r.status().Rows > 0 || slices.ContainsFunc(logs, func(path string) bool {
				info, err := os.Stat(path)
				return err == nil && info.Size() > 1<<20
			})
		})
		r.Kill()
		r.StartReady()
		r.requireDeletes("a", `{"id":1,"p":1}`, `{"id":2,"p":1}`)
	})
}
