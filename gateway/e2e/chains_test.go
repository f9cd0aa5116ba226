package e2e

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

const gateLookup = "lookups: {gate: {sql: 'SELECT MAX(who) AS gate FROM shop.gate', timeout: 10m}}"

func TestCutTransactionFinishesOnItsOldChain(t *testing.T) {
	b := newPluginBench(t)
	requireCutFinishesAsItBegan(t, b, func(stamp string) {
		b.define("shop", gateLookup, "plugins:",
			`- {use: enrich, with: {tables: 'shop\.tail', lookup: gate}}`, "- {use: columns, with: {add: {stamp: "+stamp+"}}}")
	})
}

// requireCutFinishesAsItBegan kills the gateway in the middle of a transaction, and changes the plugins.
// define must have each row stamped, and the rows of shop.tail wait for gateLookup.
func requireCutFinishesAsItBegan(t *testing.T, b *pluginBench, define func(stamp string)) {
	const count = 3000
	b.db.Exec(t, "CREATE TABLE shop.tail (id INT); CREATE TABLE shop.gate (who INT)")
	define("old")
	b.begin()
	locker := ownSession(t, b.db)
	locker("LOCK TABLES shop.gate WRITE") // holds back the transaction's last row
	ownSession(t, b.db)(`SET cte_max_recursion_depth = 10000; BEGIN; INSERT INTO shop.t
		WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 2999) SELECT id, REPEAT('x', 500) FROM n;
		INSERT INTO shop.tail VALUES (3000); COMMIT`)
	gateway.Consume(t, b.js, "shop", "cdc.shop.shop.t", func(gateway.Message) bool { return false })
	b.Kill()
	locker("UNLOCK TABLES")
	define("new")
	b.StartReady()
	b.insert(count+1, count+1, "''")
	if rows := b.requireEachOnce(count + 1); rows[count-1].Stamp != "old" || rows[count-1].chain != rows[0].chain || rows[count].Stamp != "new" {
		t.Errorf("after %+v came %+v", rows[0], rows[count-1:])
	}
}

func TestConsumerOfOnePartitionKeepsNoStaleRow(t *testing.T) {
	b := newPluginBench(t)
	b.define("shop", "outputs: [{partition: {count: 3, columns: [note]}}]")
	b.begin()
	b.insert(1, 60, "id % 7")
	b.db.Exec(t, "UPDATE shop.t SET note = id % 11; UPDATE shop.t SET id = id + 100, note = id % 5 WHERE id < 30; DELETE FROM shop.t WHERE id % 4 = 0")
	type held struct {
		Subject string
		ID      int
	}
	got, want := map[held]bool{}, map[held]bool{}
	gateway.ConsumeAll(t, b.js, b.db, "shop", "cdc.shop", func(m gateway.Message) {
		var document struct {
			Rows []struct{ Before, After *held }
		}
		requireNoError(t, json.Unmarshal(m.Data, &document))
		for _, row := range document.Rows {
			if row.Before != nil {
				delete(got, held{m.Subject, row.Before.ID})
			}
			if row.After != nil {
				got[held{m.Subject, row.After.ID}] = true
			}
		}
	})
	rows, err := b.db.DB().Query("SELECT CONCAT('cdc.shop.shop.t.', CRC32(note) % 3), id FROM shop.t")
	requireNoError(t, err)
	defer rows.Close()
	for rows.Next() {
		var h held
		requireNoError(t, rows.Scan(&h.Subject, &h.ID))
		want[h] = true
	}
	if rows.Err() != nil || !maps.Equal(got, want) {
		t.Errorf("the partitions hold %v, want %v (%v)", got, want, rows.Err())
	}
}
