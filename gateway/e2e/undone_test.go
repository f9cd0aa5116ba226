package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// Writes to a non-transactional table are what makes servers log the changes that they undo.
func TestOnlyWhatARollbackLeavesIsPublished(t *testing.T) {
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			db := mysqld.New(t, mysqld.Options{Version: version, NoGTID: true})
			db.Exec(t, `CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE m (id INT PRIMARY KEY) ENGINE=MyISAM;
				CREATE TABLE loud (id INT PRIMARY KEY); CREATE TRIGGER echo AFTER INSERT ON loud FOR EACH ROW INSERT m VALUES (NEW.id)`)
			g := gateway.New(t)
			g.Instance("shop", "source: {url: '"+db.URL()+"'}")
			g.StartReady()
			session := ownSession(t, db)
			session(`USE d; BEGIN; INSERT t VALUES (-1); INSERT loud VALUES (1); ROLLBACK;
				BEGIN; INSERT t VALUES (-2); CREATE TEMPORARY TABLE scratch (n INT); INSERT t VALUES (-3); DROP TEMPORARY TABLE scratch; ROLLBACK;
				BEGIN; SAVEPOINT early; INSERT loud VALUES (2); ROLLBACK TO early; INSERT t VALUES (1); COMMIT;
				BEGIN; INSERT t VALUES (2); SAVEPOINT Café; INSERT loud VALUES (3); ROLLBACK TO cafE; COMMIT;
				BEGIN; INSERT t VALUES (3); SAVEPOINT a; INSERT t VALUES (4); SAVEPOINT a; INSERT t VALUES (-4); SAVEPOINT b;
					INSERT loud VALUES (4); SET sql_mode = ANSI_QUOTES; ROLLBACK TO a; INSERT t VALUES (-5); ROLLBACK TO a; COMMIT;
				XA START 'one'; INSERT t VALUES (5); SAVEPOINT a; INSERT loud VALUES (5); ROLLBACK TO a; XA END 'one'; XA COMMIT 'one' ONE PHASE;
				XA START 'never'; INSERT loud VALUES (6); XA END 'never'; XA ROLLBACK 'never'`)
			row := func(table, id string) string { return "insert " + table + ` {"id":` + id + "}" }
			requireLines(t, changeLines(t, g, db, "shop"), row("m", "1"), row("m", "2"), row("t", "1"), row("m", "3"), row("t", "2"),
				row("m", "4"), row("t", "3"), row("t", "4"), row("m", "5"), row("t", "5"), row("m", "6"))

			session(`SET binlog_format = STATEMENT; BEGIN; INSERT t VALUES (6); SAVEPOINT a; INSERT m VALUES (7); ROLLBACK TO a; COMMIT`)
			g.Instance("shop", "source: {url: '"+db.URL()+"'}", "statements: publish")
			g.WaitLog("was logged as a statement and rolled back")
			session("BEGIN; INSERT t VALUES (7); INSERT m VALUES (8); ROLLBACK; SET binlog_format = ROW; INSERT t VALUES (8)")
			g.Instance("shop", "source: {url: '"+db.URL()+"'}", "statements: skip")
			lines := changeLines(t, g, db, "shop")
			requireLines(t, lines[len(lines)-1:], row("t", "8"))
		})
	}
}

func TestMariaDBCompressedFlaggedAndRolledBackEvents(t *testing.T) {
	t.Parallel()
	needTestAll(t, "needs MariaDB")
	db := mysqld.New(t, mysqld.Options{Version: mysqld.MariaDB, Args: []string{"--log-bin-compress", "--log-bin-compress-min-len=10"}})
	db.Exec(t, `CREATE DATABASE d; CREATE TABLE d.t (id INT); CREATE TABLE d.twice AS SELECT 1 id UNION ALL SELECT 1;
		SET skip_replication = 1; INSERT d.t VALUES (1); SET skip_replication = 0`)
	session := ownSession(t, db)
	session(`SET binlog_alter_two_phase = 1; ALTER TABLE d.t ADD n INT; INSERT d.t VALUES (1, 2);
		BEGIN NOT ATOMIC DECLARE CONTINUE HANDLER FOR 1062 BEGIN END; ALTER TABLE d.t ADD never INT, ADD PRIMARY KEY (id); END;
		INSERT d.t VALUES (3, 4)`)
	if _, err := db.DB().ExecContext(t.Context(), "CREATE OR REPLACE TABLE d.t (id INT PRIMARY KEY) AS SELECT id FROM d.twice"); err == nil {
		t.Fatal("the duplicate was accepted")
	}
	g := gateway.New(t)
	g.Instance("shop", "source: {url: '"+db.URL()+"', start: earliest}", `tables: {exclude: ['d\.twice']}`)
	g.StartReady()
	requireLines(t, changeLines(t, g, db, "shop"), "create", "create t", `insert t {"id":1}`,
		"alter t", `insert t {"id":1,"n":2}`, `insert t {"id":3,"n":4}`, "drop t")
}

func TestXAPreparedBeforeTheStartIsPublished(t *testing.T) {
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			db := mysqld.New(t, mysqld.Options{Version: version})
			session := ownSession(t, db)
			session(`CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY);
				XA START 'x'; INSERT d.t VALUES (1); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
				XA START 'x'; INSERT d.t VALUES (2); XA END 'x'; XA PREPARE 'x'`)
			db.Exec(t, "FLUSH BINARY LOGS")
			g := gateway.New(t)
			g.Instance("shop", "source: {url: '"+db.URL()+"'}")
			g.StartReady()
			session("XA COMMIT 'x'; XA START 'x'; INSERT d.t VALUES (3); XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'")
			requireLines(t, changeLines(t, g, db, "shop"), `insert t {"id":2}`)
		})
	}
}

func TestAFolderWithChangesMissingHalts(t *testing.T) {
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			db := mysqld.New(t, mysqld.Options{Version: version})
			g := gateway.New(t)
			copyFile := func(name, folder string) {
				data, err := os.ReadFile(filepath.Join(db.Dir, name))
				if err != nil {
					t.Fatal(err)
				}
				g.Write(folder+"/"+name, string(data))
			}
			db.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY)")
			query, early := "SELECT @@global.gtid_executed", ""
			if db.IsMariaDB() {
				query = "SELECT @@global.gtid_binlog_pos"
			}
			if err := db.DB().QueryRowContext(t.Context(), query).Scan(&early); err != nil {
				t.Fatal(err)
			}
			copyFile("binlog.000001", "cut")
			db.Exec(t, "INSERT d.t VALUES (1); FLUSH BINARY LOGS; INSERT d.t VALUES (2)")
			// A crash leaves the second file without an end, and nothing missing.
			if db.Kill() != nil || db.Restart() != nil {
				t.Fatal("the server did not restart")
			}
			db.Exec(t, "INSERT d.t VALUES (3)")
			copyFile("binlog.000002", "cut")
			copyFile("binlog.000003", "cut")
			copyFile("binlog.000002", "late")

			g.Instance("cut", "source: {url: 'file://"+filepath.Join(g.Dir, "cut")+"'}")
			g.Instance("late", "source: {url: 'file://"+filepath.Join(g.Dir, "late")+"', start: {gtid: '"+early+"'}}")
			g.Start()
			g.WaitLog("is cut short")
			g.WaitLog("transactions that were never read")
			g.Stop()
			copyFile("binlog.000001", "cut")
			g.Start()
			var lines []string
			gateway.Consume(t, gateway.Connect(t, g.NATS), "cut", "cdc.cut.d.t", func(m gateway.Message) bool {
				lines = append(lines, linesOf(t, m)...)
				return len(lines) < 4
			})
			requireLines(t, lines, "create t", `insert t {"id":1}`, `insert t {"id":2}`, `insert t {"id":3}`)
		})
	}
}
