package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// canalReader is a Canal client that must be given each row once and in order.
type canalReader struct {
	*canaltest.Client
	t    *testing.T
	rows int
}

func (r *canalReader) accept(batch int64, entries []canaltest.Object) {
	r.t.Helper()
	for _, entry := range entries {
		for _, row := range canaltest.List(entry, "storeValue", "rowDatas") {
			if r.rows++; canaltest.At(row, "afterColumns", 0, "value") != strconv.Itoa(r.rows) {
				r.t.Fatalf("client %s got row %v in place of %d", r.ID, canaltest.At(row, "afterColumns", 0, "value"), r.rows)
			}
		}
	}
	r.Ack(batch)
}

func (r *canalReader) readThrough(row int) {
	r.t.Helper()
	for r.rows < row {
		r.accept(r.Get(1000, -1))
	}
}

func TestStalledCanalClientsShareOneBudgetAndLoseNothing(t *testing.T) {
	t.Parallel()
	const rows, wholeWindow = 640, 32 << 10 // rows of 64 KiB, and a fetch size in KiB
	db, address := mysqld.New(t, mysqld.Options{}), gateway.FreeAddress(t)
	db.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT, body MEDIUMTEXT) ENGINE=BLACKHOLE")
	g := gateway.New(t, "canal: {listen: '"+address+"'}")
	g.Instance("shop", "source: {url: '"+db.URL()+"'}", "outputs: [{format: canal-proto}]")
	g.StartReady()
	db.Exec(t, fmt.Sprintf("INSERT d.t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d) SELECT i, REPEAT('x', 65536) FROM n", rows))
	awaitCursor(t, g, db, "shop")
	clients := 0
	connect := func(id int) *canalReader {
		c := canaltest.Dial(t, address, "shop")
		c.ID = strconv.Itoa(id)
		return &canalReader{Client: c.Subscribe(""), t: t}
	}
	askForAll := func() *canalReader {
		clients++
		r := connect(clients)
		r.Request("GET", canaltest.Object{"fetch_size": wholeWindow, "timeout": 0})
		return r
	}
	var neverReads, neverAcks, hangsUp *canalReader
	var unacked []byte
	for range scaled(3, 30) {
		neverAcks, hangsUp = askForAll(), askForAll()
		unacked = neverAcks.Frame()
		hangsUp.Frame()
		requireNoError(t, hangsUp.Close())
		neverReads = askForAll()
	}
	connect(1001).readThrough(rows)
	requirePeakWithin(t, g, memoryLimit)

	neverReads.accept(canaltest.Batch(t, neverReads.Frame()))
	neverReads.readThrough(rows)
	neverAcks.accept(canaltest.Batch(t, unacked))
	neverAcks.readThrough(rows)
	connect(clients - 1).readThrough(rows)
}
