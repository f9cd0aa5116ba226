package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// backlog is changes that wait in the binlog: rows with ids from 1 up, and then one row of the table `done`.
type backlog struct {
	// name is also its database's.
	name                 string
	rows, perTransaction int
	// setup runs before the backlog begins, and opening is its first statement.
	setup, opening string
	// transaction changes the rows from id done + 1 on. The table `seed` has an i for each.
	transaction string

	db *mysqld.Server
	// file is the binlog file that begins with the backlog.
	file string
}

const (
	plainColumns = "id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL"
	plainTable   = "(" + plainColumns + ")"
	plainRows    = "SELECT done + i, CRC32(done + i) % 1000000, LEFT(REPEAT(MD5(done + i), 4), 119), LEFT(REPEAT(MD5(i), 2), 59) FROM seed"
)

func plainBacklog(name string, rows, perTransaction int, engine string) *backlog {
	return &backlog{name: name, rows: rows, perTransaction: perTransaction,
		setup: "CREATE TABLE t " + plainTable + " ENGINE=" + engine, transaction: "INSERT t " + plainRows}
}

func wideBacklog(rows int) *backlog {
	const groups = 4
	var columns, values strings.Builder
	for g := range groups {
		fmt.Fprintf(&columns, ", n%[1]d BIGINT, d%[1]d DECIMAL(12,2), at%[1]d DATETIME(3), j%[1]d JSON, s%[1]d VARCHAR(80), f%[1]d DOUBLE", g)
		values.WriteString(`, i * 7919, i / 7, '2026-01-01' + INTERVAL i SECOND, JSON_OBJECT('n', i, 'tags', JSON_ARRAY('新书', 'sale')), CONCAT('红楼梦 第', i, '回 naïve'), i / 3e0`)
	}
	return &backlog{name: "wide", rows: rows, perTransaction: 100,
		setup:       fmt.Sprintf("CREATE TABLE t (id INT PRIMARY KEY%s); INSERT t %s SELECT i%s FROM n", &columns, numbers(rows), &values),
		transaction: "UPDATE t SET n0 = n0 + 1, d0 = d0 + 1 WHERE id > done AND id <= done + 100"}
}

// mixedBacklog has in each transaction an insert, two updates and a delete, spread over a table of as many rows as it has changes.
func mixedBacklog(changes int) *backlog {
	changes = max(4, changes-changes%4)
	// The ids are multiples of four, so that each delete and each insert has a place of its own among them.
	scattered := fmt.Sprintf("(done DIV 4 * 1000003 %% %d * 16 + 4)", changes/4)
	updated := func(salt int) string {
		return fmt.Sprintf("CRC32(done + %d) %% %d * 16 + %d", salt, changes/4, 8+4*salt)
	}
	return &backlog{name: "mixed", rows: changes, perTransaction: 4,
		setup: fmt.Sprintf("CREATE TABLE t %s; INSERT t %s SELECT 4 * i, i, REPEAT(MD5(i), 3), MD5(i) FROM n", plainTable, numbers(changes)),
		transaction: fmt.Sprintf(`START TRANSACTION; INSERT t VALUES (%[1]s + 1, done, REPEAT(MD5(done), 3), MD5(done));
			UPDATE t SET k = k + 1 WHERE id = %[2]s; UPDATE t SET c = REPEAT(SHA1(done), 2) WHERE id = %[3]s;
			DELETE FROM t WHERE id = %[1]s; COMMIT`, scattered, updated(0), updated(1))}
}

func blobBacklog(rows int) *backlog {
	return &backlog{name: "blobs", rows: rows, perTransaction: 1,
		setup:       "CREATE TABLE t (id INT PRIMARY KEY, body LONGBLOB) ENGINE=BLACKHOLE",
		transaction: "INSERT t SELECT done + i, REPEAT(RANDOM_BYTES(1024), 1024) FROM seed"}
}

func manyTablesBacklog(rows, tables int) *backlog {
	var setup strings.Builder
	for i := range tables {
		fmt.Fprintf(&setup, "CREATE TABLE t%d %s ENGINE=BLACKHOLE;\n", i, plainTable)
	}
	return &backlog{name: "many", rows: rows, perTransaction: 20, setup: setup.String() + "DO 0", transaction: fmt.Sprintf(
		"SET @done = done, @insert = CONCAT('INSERT t', done DIV 20 %% %d, ' %s'); PREPARE s FROM @insert; EXECUTE s",
		tables, strings.ReplaceAll(plainRows, "done", "@done"))}
}

// hugeBacklog is one transaction of 2 GiB.
func hugeBacklog(name, compression string) *backlog {
	const rowBytes = 16 << 10
	return &backlog{name: name, rows: 2 << 30 / rowBytes, perTransaction: 2 << 30 / rowBytes,
		setup:       "CREATE TABLE t (id INT PRIMARY KEY, body MEDIUMTEXT) ENGINE=BLACKHOLE",
		transaction: fmt.Sprintf("SET binlog_transaction_compression = %s; INSERT t SELECT i, REPEAT(MD5(i), %d) FROM seed", compression, rowBytes/32)}
}

// numbers names a table n of the numbers i from 1 to count.
func numbers(count int) string {
	return fmt.Sprintf("WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %d)", count)
}

func (b *backlog) prepare(ctx context.Context, db *mysqld.Server) error {
	if err := b.setUp(ctx, db); err != nil {
		return err
	}
	return b.fill()
}

// setUp does all that comes before the backlog, and fill writes it.
func (b *backlog) setUp(ctx context.Context, db *mysqld.Server) error {
	b.db, b.rows = db, max(b.perTransaction, b.rows-b.rows%b.perTransaction)
	err := db.RunScript(fmt.Sprintf(`SET cte_max_recursion_depth = 1e9 DIV 1; CREATE DATABASE %[1]s; USE %[1]s; %[2]s;
		CREATE TABLE done (id INT PRIMARY KEY);
		CREATE TABLE seed (i INT PRIMARY KEY) %[3]s SELECT i FROM n;
		DELIMITER //
		CREATE PROCEDURE fill() BEGIN
			DECLARE done INT DEFAULT 0;
			WHILE done < %[4]d DO %[5]s; SET done = done + %[6]d; END WHILE;
		END//
		DELIMITER ;
		FLUSH BINARY LOGS;`, b.name, b.setup, numbers(b.perTransaction), b.rows, b.transaction, b.perTransaction))
	if err != nil {
		return err
	}
	var ignored any
	return db.DB().QueryRowContext(ctx, "SHOW BINARY LOG STATUS").Scan(&b.file, &ignored, &ignored, &ignored, &ignored)
}

func (b *backlog) fill() error {
	return b.db.RunScript("USE " + b.name + "; " + b.opening + "CALL fill(); INSERT done VALUES (0); FLUSH BINARY LOGS;")
}
