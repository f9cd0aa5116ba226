package sinks

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func followsAChangedMask(r *rig) {
	r.provide("user")
	r.exec(`CREATE TABLE user (id INT PRIMARY KEY, email VARCHAR(40) NOT NULL, age INT NOT NULL);
		INSERT user SELECT i, CONCAT('private', i), 20 + i FROM ` + numbers(30))
	redact := func(fold.Value) fold.Value { return fold.Text("***") }
	hash := func(number fold.Value) fold.Value {
		mac := hmac.New(sha256.New, []byte("mask-secret"))
		mac.Write([]byte(number))
		return fold.Text(hex.EncodeToString(mac.Sum(nil)))
	}
	mask := func(rules string, masks map[string]func(fold.Value) fold.Value) {
		r.define(r.sink(), "plugins: [{use: mask, with: {key: mask-secret, columns: {"+rules+"}}}]")
		r.expect = func(tables []*table) []*table {
			for name, hide := range masks {
				if c := &tables[0].shape.Columns[tables[0].column(name)]; c.Kind != abi.Text {
					c.Kind, c.Type = abi.Text, "varchar(64)"
				}
				for _, row := range tables[0].rows {
					row[name] = hide(row[name])
				}
			}
			return tables
		}
	}
	mask("mask.user.email: redact", map[string]func(fold.Value) fold.Value{"email": redact})
	r.StartReady()
	r.awaitEqual("the first copy")
	r.step("INSERT user VALUES (31, 'private', 1); UPDATE user SET email = 'private', age = 2 WHERE id = 1")

	// One column is shown again, one changes its type, and so does the key.
	mask("mask.user.age: redact, mask.user.id: hash", map[string]func(fold.Value) fold.Value{"age": redact, "id": hash})
	r.awaitEqual("a change of the mask")
	r.step("UPDATE user SET id = 40 WHERE id = 2; DELETE FROM user WHERE id = 3")
}

func keepsMergedShardsOfAGroup(r *rig) {
	r.provide("orders")
	west := mysqld.New(r.t, mysqld.Options{ServerID: 9})
	const shards = `CREATE TABLE orders_1 (id INT PRIMARY KEY, total INT); CREATE TABLE orders_2 LIKE orders_1;
		INSERT orders_1 VALUES (1, 10), (2, 20), (3, 30); INSERT orders_2 VALUES (1, 11), (2, 21)`
	r.exec(shards)
	inWest := func(statements string) { west.Exec(r.t, "USE shards; "+statements) }
	west.Exec(r.t, "CREATE DATABASE shards")
	inWest(shards)

	r.expect = func(east []*table) []*table {
		merged := &table{shape: &abi.Table{Schema: "shards", Name: "orders", Columns: east[0].shape.Columns}}
		merged.shape.Key = []int{0, len(merged.shape.Columns)}
		merged.shape.Columns = append(merged.shape.Columns, abi.Column{Name: "_shard", Type: "varchar(512)", Kind: abi.Text})
		for source, tables := range map[string][]*table{"east": east, "west": r.selectTables(west)} {
			for _, t := range tables {
				for _, row := range t.rows {
					row["_shard"] = fold.Text(source + "/" + t.name().String())
					merged.rows = append(merged.rows, row)
				}
			}
		}
		return []*table{merged}
	}
	r.Instance(r.name, "sources: {east: {url: '"+r.db.URL()+"'}, west: {url: '"+west.URL()+"'}}", r.captured(), r.sink(),
		`plugins: [{use: merge, with: {tables: 'shards\.orders_\d+', into: shards.orders}}]`)
	r.StartReady()
	r.awaitEqual("the first copy")
	inWest("UPDATE orders_1 SET id = 4 WHERE id = 1; DELETE FROM orders_2 WHERE id = 2")
	r.step("INSERT orders_2 VALUES (3, 31); UPDATE orders_1 SET total = 0 WHERE id = 2")
	// Each of these concerns one shard, and must leave the rows of the others.
	r.step("TRUNCATE orders_1; INSERT orders_1 VALUES (9, 90)")
	inWest("DROP TABLE orders_2")
	r.step("CREATE TABLE orders_3 LIKE orders_1; INSERT orders_3 VALUES (1, 12)")
	r.step("RENAME TABLE orders_3 TO orders_4")
	// Rows arrive in both shapes while a migration is under way.
	const migrate = " ADD state VARCHAR(9) DEFAULT 'new'"
	r.exec("ALTER TABLE orders_1" + migrate + "; INSERT orders_1 VALUES (10, 1, 'paid'); INSERT orders_2 VALUES (10, 2)")
	inWest("INSERT orders_1 VALUES (10, 3); ALTER TABLE orders_1" + migrate)
	r.step("ALTER TABLE orders_2" + migrate + "; ALTER TABLE orders_4" + migrate)
}
