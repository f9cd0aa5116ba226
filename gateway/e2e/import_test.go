package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

const adapterApplication = `canal.conf:
  canalAdapters:
  - instance: shop
    groups:
    - groupId: g1
      outerAdapters:
      - name: rdb
        key: mysql1
        properties:
          jdbc.url: jdbc:mysql://%s/store?useUnicode=true
          jdbc.username: root
`

const adapterMapping = `destination: shop
groupId: g1
outerAdapterKey: mysql1
dbMapping:
  database: shop
  table: book
  targetTable: title
  targetPk:
    book_id: id
  targetColumns:
    book_id: id
    name: title
    price:
`

func TestImportedMappingTakesOverTheAdaptersTable(t *testing.T) {
	t.Parallel()
	db, g := mysqld.New(t, mysqld.Options{}), gateway.New(t)
	db.Exec(t, `CREATE DATABASE shop; CREATE TABLE shop.book (id INT PRIMARY KEY, title VARCHAR(20), price DECIMAL(6, 2), cost INT);
		INSERT shop.book VALUES (1, 'Emma', 5, 1), (2, 'Romola', 7, 2);
		CREATE DATABASE store; CREATE TABLE store.title (book_id INT PRIMARY KEY, name VARCHAR(20), price DECIMAL(6, 2));
		INSERT store.title VALUES (1, 'Emma', 4), (9, 'Gone', 1)`)
	from := t.TempDir()
	for name, text := range map[string]string{
		"canal/canal.properties": "canal.withoutNetty=true",
		"canal/shop/instance.properties": fmt.Sprintf("canal.instance.master.address=%s\ncanal.instance.dbUsername=%s\ncanal.instance.dbPassword=%s\ncanal.instance.filter.regex=shop\\\\..*",
			db.Addr, mysqld.User, mysqld.Password),
		"adapter/application.yml": fmt.Sprintf(adapterApplication, db.Addr),
		"adapter/rdb/book.yml":    adapterMapping,
	} {
		requireNoError(t, os.MkdirAll(filepath.Dir(filepath.Join(from, name)), 0o750))
		requireNoError(t, os.WriteFile(filepath.Join(from, name), []byte(text), 0o600))
	}
	// Only the instance is taken from the import, so that the gateway keeps its free ports.
	importInstance := func(flags ...string) {
		out := t.TempDir()
		if report, err := g.Run(append([]string{"import", "canal", filepath.Join(from, "canal"), filepath.Join(from, "adapter"), "--out", out}, flags...)...); err != nil {
			t.Fatal(report)
		}
		text, err := os.ReadFile(filepath.Join(out, "instances", "shop.yaml"))
		requireNoError(t, err)
		g.Instance("shop", string(text))
	}
	holds := func(want ...string) func() bool {
		return func() bool {
			var got string
			requireNoError(t, db.DB().QueryRow("SELECT GROUP_CONCAT(CONCAT_WS(' ', book_id, name, price) ORDER BY book_id) FROM store.title").Scan(&got))
			return got == strings.Join(want, ",")
		}
	}

	importInstance()
	g.Start()
	g.WaitLog("take_over")
	if !holds("1 Emma 4.00", "9 Gone 1.00")() {
		t.Fatal("the target changed without take_over")
	}

	importInstance("--take-over")
	g.Await("the copy", holds("1 Emma 5.00", "2 Romola 7.00"))
	db.Exec(t, "INSERT shop.book VALUES (3, 'Kim', 2, 1); UPDATE shop.book SET id = 4, price = 8 WHERE id = 2; DELETE FROM shop.book WHERE id = 1")
	g.Await("the changes", holds("3 Kim 2.00", "4 Romola 8.00"))
	if _, err := db.DB().Exec("SELECT cost FROM store.title"); err == nil {
		t.Error("the target has a column that the mapping leaves out")
	}
}
