package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// nextCanalEntries gets and acks entries one by one, and gives each as its type, its table and the values of its first row.
func nextCanalEntries(c *canaltest.Client, count int) (described []string, offsets []any) {
	for range count {
		batch, entries := c.Get(1, 0)
		c.Ack(batch)
		e := entries[0]
		text := fmt.Sprint(e["entryType"])
		if text == "ROWDATA" {
			text = fmt.Sprintf("%v %v.%v", canaltest.At(e, "header", "eventType"), canaltest.At(e, "header", "schemaName"), canaltest.At(e, "header", "tableName"))
			offsets = append(offsets, canaltest.At(e, "header", "logfileOffset"))
		}
		if canaltest.At(e, "storeValue", "isDdl") == true {
			text += " DDL"
		}
		for _, image := range []string{"beforeColumns", "afterColumns"} {
			for _, column := range canaltest.List(e, "storeValue", "rowDatas", 0, image) {
				text += fmt.Sprintf(" %v=%v", column["name"], column["value"])
			}
		}
		described = append(described, text)
	}
	return described, offsets
}

func TestCanalClientsAndTheCommandsSeeCascades(t *testing.T) {
	t.Parallel()
	db, address := mysqld.New(t, mysqld.Options{}), gateway.FreeAddress(t)
	db.Exec(t, `CREATE DATABASE crm; CREATE DATABASE shop; CREATE TABLE crm.customer (id INT PRIMARY KEY); INSERT crm.customer VALUES (1), (2), (3), (4);
		CREATE TABLE shop.sale (customer INT, n INT, note TEXT, PRIMARY KEY (customer, n),
			CONSTRAINT buyer FOREIGN KEY (customer) REFERENCES crm.customer (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE shop.visit (customer INT, page TEXT, FOREIGN KEY (customer) REFERENCES crm.customer (id) ON DELETE SET NULL ON UPDATE CASCADE);
		INSERT shop.sale VALUES (1, 1, 'a'), (1, 2, 'b'), (1, 3, 'c'), (2, 1, 'd'), (3, 1, 'e'), (4, 1, 'f'); INSERT shop.visit VALUES (1, 'a'), (1, 'a'), (2, 'b')`)
	g := gateway.New(t, "canal: {listen: '"+address+"'}")
	g.Instance("shop", "source: {url: '"+db.URL()+"'}", `tables: {include: ['shop\..*']}`,
		`outputs: [{}, {format: canal-proto, prefix: canal, rows_per_message: 1, tables: {include: ['shop\.sale']}, canal: {batch_mode: itemsize}}]`)
	g.StartReady()
	prints := func(command string, patterns ...string) {
		t.Helper()
		output, err := g.Run(strings.Fields(command)...)
		if err != nil {
			t.Fatalf("sluice %s: %v\n%s", command, err, output)
		}
		requirePatterns(t, output, patterns...)
	}
	token, err := g.Run("token")
	requireNoError(t, err)
	caller := newAPIContract(t).caller(t, g, strings.TrimSpace(token))
	caller.await("GET /instances/shop", `"state":"followed"…"state":"followed"`)
	prints("snapshot start --all --wait")
	client := canaltest.Dial(t, address, "shop").Subscribe("")
	for text := ""; !strings.HasSuffix(text, "note=f"); {
		got, _ := nextCanalEntries(client, 1)
		text = got[0]
	}
	expect := func(want ...string) []any {
		t.Helper()
		got, offsets := nextCanalEntries(client, len(want))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
		return offsets
	}

	db.Exec(t, "DELETE FROM crm.customer WHERE id = 1; UPDATE crm.customer SET id = 20 WHERE id = 2")
	first := expect("TRANSACTIONEND", "TRANSACTIONBEGIN", "DELETE shop.sale customer=1 n=1")
	client.Get(1, 0) // never acked, and it follows the ack
	caller.await("GET /instances/shop", `"rows":7,"misses":0`)
	prints("status", "cascades  2 keys followed, index …, 7 rows", "followed  shop.sale → crm.customer (buyer)")
	g.Stop()
	g.StartReady()
	client = canaltest.Dial(t, address, "shop").Subscribe("")
	rest := expect("DELETE shop.sale customer=1 n=2", "DELETE shop.sale customer=1 n=3", "TRANSACTIONEND",
		"TRANSACTIONBEGIN", "UPDATE shop.sale customer=2 n=1 customer=20 n=1", "TRANSACTIONEND")
	if first[0] != rest[0] || rest[0] != rest[1] || rest[1] == rest[2] {
		t.Errorf("the rows of one parent's event have the offsets %v and %v", first, rest)
	}
	prints("verify shop.sale", "1 rows have columns that were not compared", "3 rows, all match")
	prints("verify shop.visit", "3 rows, all match")

	client.Request("GET", canaltest.Object{"fetch_size": 1, "timeout": -1})
	client.Frame()
	g.Stop()
	requireNoError(t, os.RemoveAll(filepath.Join(g.Dir, "data", "cascades")))
	db.Exec(t, "DELETE FROM crm.customer WHERE id = 3")
	g.StartReady()
	client = canaltest.Dial(t, address, "shop").Subscribe("")
	expect("TRANSACTIONBEGIN", "QUERY .sale", "TRANSACTIONEND", "TRANSACTIONBEGIN", "INSERT shop.sale customer=4 n=1 note=f")
	caller.await("GET /instances/shop/snapshots", `"cause":"cascade","state":"done"…"cause":"cascade","state":"done"`)
	prints("snapshot status", "shop.sale (cascade)  done, 2 rows")
	prints("verify shop.sale", "2 rows, all match")
	prints("verify shop.visit", "3 rows, all match")
	_, page := g.Get("/metrics")
	requirePatterns(t, page, `sluice_cascade_keys{…state="followed"} 2`, "sluice_cascade_misses_total{…} 2")
}
