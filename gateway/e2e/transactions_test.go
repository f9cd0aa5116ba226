package e2e

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// ownSession returns a connection whose session settings reach no other user of the pool.
func ownSession(t *testing.T, db *mysqld.Server) func(statements string) {
	t.Helper()
	conn, err := db.DB().Conn(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { discard(conn) })
	return func(statements string) {
		t.Helper()
		if _, err := conn.ExecContext(context.Background(), statements); err != nil {
			t.Fatal(err)
		}
	}
}

func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }

func TestPreparedXAOutlivesARestartAndARotation(t *testing.T) {
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			db := mysqld.New(t, mysqld.Options{Version: version})
			db.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); CREATE TABLE d.big (id INT PRIMARY KEY, body LONGTEXT)")
			g := gateway.New(t)
			g.Instance("shop", "source: {url: '"+db.URL()+"'}")
			g.StartReady()
			committed, undone := ownSession(t, db), ownSession(t, db)
			committed("XA START 'kept','b',7; INSERT d.t VALUES (1); XA END 'kept','b',7; XA PREPARE 'kept','b',7")
			undone("XA START 'undone'; INSERT d.t VALUES (2); INSERT d.big VALUES (1, REPEAT('x', 2000000)); XA END 'undone'; XA PREPARE 'undone'")
			db.Exec(t, "INSERT d.t VALUES (3); FLUSH BINARY LOGS")
			requireLines(t, changeLines(t, g, db, "shop"), `insert t {"id":3}`)
			g.Stop()

			db.Exec(t, "FLUSH BINARY LOGS; INSERT d.t VALUES (4)")
			undone("XA ROLLBACK 'undone'")
			committed("XA COMMIT 'kept','b',7")
			g.StartReady()
			requireLines(t, changeLines(t, g, db, "shop"), `insert t {"id":3}`, `insert t {"id":4}`, `insert t {"id":1}`)
		})
	}
}

func TestTaggedGTIDsResumeExactly(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY)")
	tagged := ownSession(t, db)
	tagged("SET gtid_next = 'AUTOMATIC:batch'; INSERT d.t VALUES (1)")
	var executed string
	if err := db.DB().QueryRowContext(t.Context(), "SELECT @@global.gtid_executed").Scan(&executed); err != nil {
		t.Fatal(err)
	}
	db.Exec(t, "INSERT d.t VALUES (2)")
	tagged("INSERT d.t VALUES (3)")
	g := gateway.New(t)
	g.Instance("shop", "source: {url: '"+db.URL()+"', start: {gtid: '"+executed+"'}}")
	g.StartReady()
	requireLines(t, changeLines(t, g, db, "shop"), `insert t {"id":2}`, `insert t {"id":3}`)
	g.Kill()
	tagged("INSERT d.t VALUES (4)")
	g.StartReady()
	requireLines(t, changeLines(t, g, db, "shop"), `insert t {"id":2}`, `insert t {"id":3}`, `insert t {"id":4}`)
	if output := mustRun(t, g, "tail", "d.t", "--from-start", "--json", "--count", "3"); !strings.Contains(output, `:batch:3"`) {
		t.Fatalf("no tagged GTID in\n%s", output)
	}
}

func TestChangesLoggedAsStatements(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{Args: []string{"--binlog-rows-query-log-events=ON"}})
	db.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); CREATE TABLE d.other (id INT)")
	g := gateway.New(t)
	source, tables := "source: {url: '"+db.URL()+"'}", `tables: {exclude: ['d\.other']}`
	g.Instance("halts", source, tables)
	g.Instance("skips", source, tables, "statements: skip")
	g.Instance("publishes", source, tables, "statements: publish", "original_sql: true")
	g.StartReady()
	session := ownSession(t, db)
	session("CREATE USER u IDENTIFIED BY 'account-secret'; GRANT SELECT ON d.t TO u; SET binlog_format = STATEMENT; INSERT d.other VALUES (1)")
	requireLines(t, changeLines(t, g, db, "halts"))

	session("INSERT d.t VALUES (4711)")
	db.Exec(t, "INSERT d.t VALUES (1 + 1)")
	g.WaitLog("a change to d.t at binlog.000001:")
	requireLines(t, changeLines(t, g, db, "skips"), `insert t {"id":2}`)
	requireLines(t, changeLines(t, g, db, "publishes"), "statement t INSERT d.t VALUES (4711)", `insert t {"id":2} INSERT d.t VALUES (1 + 1)`)
	if _, body := g.Get("/readyz/halts"); body != "halts: halted\n" || strings.Contains(g.Log(), "(4711)") {
		t.Fatalf("want a halt that quotes no row, got %q", body)
	}
	g.Instance("halts", source, tables, "statements: skip")
	requireLines(t, changeLines(t, g, db, "halts"), `insert t {"id":2}`)
}

func TestBinlogFilesAreReadWithoutAServer(t *testing.T) {
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			db := mysqld.New(t, mysqld.Options{Version: version})
			db.Exec(t, `CREATE DATABASE d; CREATE TABLE d.t (s VARCHAR(5) CHARSET gbk); INSERT d.t VALUES ('一'); FLUSH BINARY LOGS;
				ALTER TABLE d.t ADD n INT FIRST; INSERT d.t VALUES (2, '二'); FLUSH BINARY LOGS; INSERT d.t VALUES (3, '三')`)
			if err := db.Stop(); err != nil {
				t.Fatal(err)
			}
			g := gateway.New(t)
			copyFile := func(name string) {
				data, err := os.ReadFile(filepath.Join(db.Dir, name))
				if err != nil {
					t.Fatal(err)
				}
				g.Write("files/"+name, string(data))
			}
			copyFile("binlog.000001")
			copyFile("binlog.000003")
			g.Instance("audit", "source: {url: 'file://"+filepath.Join(g.Dir, "files")+"', start: earliest}")
			g.Start()
			g.WaitLog("binlog.000002 is missing")
			g.Stop()
			copyFile("binlog.000002")
			g.StartReady()
			var lines []string
			gateway.Consume(t, gateway.Connect(t, g.NATS), "audit", "cdc.audit.d.t", func(m gateway.Message) bool {
				lines = append(lines, linesOf(t, m)...)
				return len(lines) < 5
			})
			requireLines(t, lines, "create t", `insert t {"s":"一"}`, "alter t", `insert t {"n":2,"s":"二"}`, `insert t {"n":3,"s":"三"}`)
		})
	}
}
