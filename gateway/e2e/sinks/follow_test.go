package sinks

import (
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
)

func followsRowsAndTables(r *rig) {
	r.provide("book", "novel", "_book_gho", "_book_del", "line")
	r.exec(`CREATE TABLE book (id INT PRIMARY KEY, title VARCHAR(40), price DECIMAL(8,2));
		INSERT book SELECT i, CONCAT('书 ', i), i / 4 FROM ` + numbers(50) + `;
		CREATE TABLE line (code VARCHAR(20) COLLATE utf8mb4_0900_bin, n INT, qty INT, PRIMARY KEY (code, n));
		INSERT line VALUES ('a', 1, 1), ('A', 1, 2), ('a ', 1, 3), ('', 1, 4), ('a:1', 1, 5), ('%/"\\*', -1, 6)`)
	r.begin(r.sink())
	r.awaitEqual("the first copy")
	for _, statements := range []string{
		"INSERT book VALUES (51, 'new', NULL); UPDATE book SET price = price + 1, title = NULL WHERE id < 5; DELETE FROM book WHERE id BETWEEN 10 AND 20",
		"UPDATE book SET id = id + 100 WHERE id < 4; UPDATE line SET code = 'b' WHERE qty = 2; DELETE FROM line WHERE qty IN (3, 4)",
		"BEGIN; UPDATE book SET id = 0 WHERE id = 5; UPDATE book SET id = 5 WHERE id = 6; UPDATE book SET id = 6 WHERE id = 0; COMMIT",
		"BEGIN; DELETE FROM book WHERE id = 7; INSERT book VALUES (7, 'again', 7), (200, 'brief', 0); DELETE FROM book WHERE id = 200; COMMIT",
		"TRUNCATE line; INSERT line VALUES ('after', 1, 1), ('after', 2, 2)",
		"ALTER TABLE book ADD stock INT NOT NULL DEFAULT 3; INSERT book VALUES (52, 'stocked', 1, 9)",
		"ALTER TABLE book MODIFY price DECIMAL(8,1), RENAME COLUMN title TO name",
		"ALTER TABLE line DROP PRIMARY KEY, ADD PRIMARY KEY (qty); UPDATE line SET n = 9 WHERE qty = 1",
		"RENAME TABLE book TO novel; DELETE FROM novel WHERE id = 8",
		"RENAME TABLE novel TO book",
		`CREATE TABLE _book_gho LIKE book; ALTER TABLE _book_gho DROP stock, ADD shelf CHAR(2) DEFAULT 'a1';
		INSERT _book_gho (id, name, price) SELECT id, name, price FROM book WHERE id <> 9`,
		"RENAME TABLE book TO _book_del, _book_gho TO book; INSERT book VALUES (53, 'swapped', 2, 'b2')",
		"DROP TABLE _book_del, line",
		"CREATE TABLE line (id BIGINT PRIMARY KEY, qty VARCHAR(9)); INSERT line VALUES (1, 'one')",
		"DROP DATABASE " + r.name,
	} {
		r.step(statements)
	}
	r.Stop()
}

func keepsTablesWithoutAKey(r *rig) {
	r.provide("visit", "tag")
	r.exec(`CREATE TABLE visit (page VARCHAR(20), at DOUBLE, body BLOB);
		INSERT visit VALUES ('a', 0.1, NULL), ('a', 0.1, NULL), ('a', 0.1, NULL), ('A', 0.1, NULL), (NULL, NULL, NULL), ('b', 2, x'00ff');
		CREATE TABLE tag (name VARCHAR(20) NOT NULL, uses INT); INSERT tag VALUES ('x', 1), ('y', 2)`)
	r.begin(r.sink())
	r.awaitEqual("the first copy")
	r.step(`DELETE FROM visit WHERE page = BINARY 'a' LIMIT 1; UPDATE visit SET at = 3 WHERE page = BINARY 'A';
		UPDATE visit SET page = 'c' WHERE page IS NULL; INSERT visit VALUES ('b', 2, x'00ff'), ('b', 2, x'00ff')`)
	r.step("ALTER TABLE visit ADD seen INT DEFAULT 1; DELETE FROM visit WHERE page = 'b' LIMIT 2")

	r.define(r.sink("mappings: [{table: keyless.tag, key: [name]}]"))
	r.expect = func(tables []*table) []*table {
		tables[slices.IndexFunc(tables, func(t *table) bool { return t.shape.Name == "tag" })].shape.Key = []int{0}
		return tables
	}
	r.awaitStatus("copy", "tag to be taken", func(s mirror.Status) bool {
		return !slices.ContainsFunc(s.LeftOut, func(l mirror.LeftOut) bool { return l.Table.Table == "tag" })
	})
	r.awaitEqual("setting a key")
	r.step("UPDATE tag SET uses = 5 WHERE name = 'x'; UPDATE tag SET name = 'z' WHERE name = 'y'; INSERT tag VALUES ('w', NULL)")
	r.step("ALTER TABLE visit ADD id INT AUTO_INCREMENT PRIMARY KEY; DELETE FROM visit WHERE id = 1")
	r.step("ALTER TABLE visit DROP id; INSERT visit (page) VALUES ('d'), ('d')")
	r.step("DROP TABLE visit")
}

func completesPartialImages(r *rig) {
	r.provide("post")
	r.exec(`CREATE TABLE post (id INT AUTO_INCREMENT PRIMARY KEY, title VARCHAR(20) DEFAULT 'untitled', views INT NOT NULL DEFAULT 7,
			body TEXT, cover BLOB, meta JSON, price DECIMAL(6,2) DEFAULT 1.5, at DATETIME(3) DEFAULT '2020-01-02 03:04:05.600');
		INSERT post (id, title, body, cover, meta) SELECT i, CONCAT('title ', i), CONCAT('body ', i), x'00ff', JSON_OBJECT('n', i) FROM ` + numbers(20))
	r.begin(r.sink())
	r.awaitEqual("the first copy")
	for _, image := range []string{"MINIMAL", "NOBLOB"} {
		r.exec("SET binlog_row_image = " + image + ", @first = (SELECT MIN(id) FROM post), @new = (SELECT MAX(id) + 100 FROM post)")
		for _, statements := range []string{
			"UPDATE post SET views = views + 1 WHERE id < @first + 5; UPDATE post SET body = NULL WHERE id = @first + 1; DELETE FROM post WHERE id = @first + 2",
			"INSERT post (id) VALUES (@new); INSERT post (body) VALUES ('only a body'); INSERT post () VALUES ()",
			"UPDATE post SET id = @new + 10 WHERE id = @first",
			// Each change needs what the one before it left, and the source has moved on from all of them.
			`BEGIN; UPDATE post SET title = 'moved' WHERE id = @first + 3; UPDATE post SET id = @new + 11 WHERE id = @first + 3;
			UPDATE post SET id = @first + 3, views = 0 WHERE id = @first + 4; INSERT post (id, title) VALUES (@new + 12, 'brief'), (@new + 13, 'kept');
			DELETE FROM post WHERE id = @new + 12; UPDATE post SET id = @new + 14 WHERE id = @new + 13; COMMIT`,
		} {
			r.step("/* " + image + " */ " + statements)
		}
	}
}

// The two halves of a key change go to different subjects, and so do the rows of one transaction.
func readsAPartitionedOutput(r *rig) {
	r.provide("book")
	r.exec("CREATE TABLE book (id INT PRIMARY KEY, n INT); INSERT book SELECT i, i FROM " + numbers(100))
	r.begin(r.sink(), "outputs: [{format: canal-json, prefix: flat}, {partition: {count: 8}, rows_per_message: 3}]")
	r.awaitEqual("the first copy")
	r.step("UPDATE book SET id = id + 1 ORDER BY id DESC; UPDATE book SET n = -n WHERE id % 3 = 0; DELETE FROM book WHERE id % 7 = 0")
	r.step("ALTER TABLE book ADD stock INT DEFAULT 3; UPDATE book SET id = id - 1 ORDER BY id")
	r.step("TRUNCATE book; INSERT book SELECT i, 0, 0 FROM " + numbers(20))
	r.startLedger().finish()
}
