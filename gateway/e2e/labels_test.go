package e2e

import (
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestALabelThatTheServerMisprintsIsNeverGuessed(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, "CREATE DATABASE d CHARSET utf8mb4; CREATE TABLE d.t (e ENUM('plain', 'ok😀'), s SET('a', '👍'))")
	g := gateway.New(t)
	g.Instance("shop", "source: {url: '"+db.URL()+"'}")
	g.StartReady()
	db.Exec(t, "INSERT d.t VALUES ('plain', 'a'); SET GLOBAL binlog_row_metadata = FULL; INSERT d.t VALUES (2, 1); SET GLOBAL binlog_row_metadata = MINIMAL")
	want := []string{`insert t {"e":"plain","s":"a"}`, `insert t {"e":"ok😀","s":"a"}`}
	requireLines(t, changeLines(t, g, db, "shop"), want...)

	db.Exec(t, "INSERT d.t VALUES (1, 3)")
	g.WaitLog("column s: a value's label is not certain")
	mustRun(t, g, "schema", "resync", "d.t")
	want = append(want, `insert t {"e":"plain","s":"a,👍"}`)
	requireLines(t, changeLines(t, g, db, "shop"), want...)

	db.Exec(t, "CREATE TABLE d.copy AS SELECT e FROM d.t WHERE e = 2")
	g.WaitLog("sluice schema resync d.copy")
	g.Write("copy.sql", "CREATE TABLE copy (e ENUM('plain', 'ok😀'))")
	mustRun(t, g, "schema", "resync", "d.copy", "--definition", "copy.sql")
	requireLines(t, changeLines(t, g, db, "shop"), append(want, "create copy", `insert copy {"e":"ok😀"}`)...)
}
