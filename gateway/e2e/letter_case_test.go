package e2e

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestLowerCaseTableNames(t *testing.T) {
	t.Parallel()
	needTestAll(t, "needs a data directory of its own kind")
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			db := mysqld.New(t, mysqld.Options{Version: version, Args: []string{"--lower-case-table-names=1"}})
			db.Exec(t, "CREATE DATABASE shop; CREATE TABLE shop.book (n INT); CREATE TABLE Shop.Same (n INT)")
			start, _ := binlogTip(t, db)
			db.Exec(t, `INSERT SHOP.SAME VALUES (1); ALTER TABLE Shop.BOOK MODIFY n INT UNSIGNED; INSERT shop.Book VALUES (4000000000);
				RENAME TABLE shop.BOOK TO SHOP.Novel; INSERT shop.novel VALUES (2)`)
			g := gateway.New(t)
			g.Instance("all", "source: {url: '"+db.URL()+"', start: earliest}")
			g.Instance("past", "source: {url: '"+db.URL()+"', start: "+start+"}")
			g.Instance("files", "source: {url: 'file://"+db.Dir+"'}", `tables: {include: ['shop\.book']}`)
			g.Start()
			g.WaitReady("all")
			requireLines(t, changeLines(t, g, db, "all"), "create", "create book", "create same", `insert same {"n":1}`,
				"alter book", `insert book {"n":4000000000}`, "rename novel", `insert novel {"n":2}`)
			g.WaitLog("changed it, and reading starts before that")
			g.WaitLog("under lower_case_table_names is the same table")
			g.Await("the rename in the history", func() bool {
				output, _ := g.Run("schema", "history", "Shop.NOVEL", "-i", "all")
				return strings.Contains(output, "RENAME TABLE")
			})
		})
	}
}
