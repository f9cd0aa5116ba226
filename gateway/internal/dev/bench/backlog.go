package main

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/testbed/mysqld"
)

// backlog is inserts of `id INT, k INT, c CHAR(120), pad CHAR(60)` that wait in the binlog.
type backlog struct {
	db                   *mysqld.Server
	rows, perTransaction int
	// file is the binlog file that begins with the backlog, once it is prepared.
	file string
}

func (b *backlog) table() string { return fmt.Sprint("t", b.perTransaction) }

func (b *backlog) prepare(ctx context.Context) error {
	if b.file != "" {
		return nil
	}
	b.rows -= b.rows % b.perTransaction
	err := b.db.RunScript(fmt.Sprintf(`CREATE DATABASE IF NOT EXISTS bench; USE bench;
		CREATE TABLE %[1]s (id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL);
		CREATE TABLE seed_%[1]s AS WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < %[3]d) SELECT i FROM n;
		DELIMITER //
		CREATE PROCEDURE fill_%[1]s() BEGIN
			DECLARE done INT DEFAULT 0;
			WHILE done < %[2]d DO
				INSERT %[1]s SELECT done + i, CRC32(done + i) %% 1000000, LEFT(REPEAT(MD5(done + i), 4), 119), LEFT(REPEAT(MD5(i), 2), 59) FROM seed_%[1]s;
				SET done = done + %[3]d;
			END WHILE;
		END//
		DELIMITER ;
		FLUSH BINARY LOGS;`, b.table(), b.rows, b.perTransaction))
	if err != nil {
		return err
	}
	var ignored any
	if err := b.db.DB().QueryRowContext(ctx, "SHOW BINARY LOG STATUS").Scan(&b.file, &ignored, &ignored, &ignored, &ignored); err != nil {
		return err
	}
	return b.db.RunScript("CALL bench.fill_" + b.table() + "(); FLUSH BINARY LOGS;")
}

// baseline times go-mysql receiving and decoding the backlog, and doing nothing else.
func (b *backlog) baseline(ctx context.Context) (time.Duration, error) {
	if err := b.prepare(ctx); err != nil {
		return 0, err
	}
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: 77, Host: "127.0.0.1", Port: uint16(b.db.Port), User: mysqld.User, Password: mysqld.Password,
		Logger: slog.New(slog.DiscardHandler),
	})
	defer syncer.Close()
	began := time.Now()
	events, err := syncer.StartSync(mysql.Position{Name: b.file, Pos: 4})
	for rows := 0; err == nil && rows < b.rows; {
		var e *replication.BinlogEvent
		if e, err = events.GetEvent(ctx); err == nil {
			if changes, ok := e.Event.(*replication.RowsEvent); ok {
				rows += len(changes.Rows)
			}
		}
	}
	return time.Since(began), err
}
