package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/sdk/consumer"
)

func (t *target) applyDDL(ctx context.Context, c consumer.Change) error {
	id := c.Txn + " ddl"
	if done, err := t.applied(ctx, c, id); done || err != nil {
		return err
	}
	if c.Time.Before(t.copied.Truncate(time.Second)) {
		return fmt.Errorf("the copied definitions already include %q: start again with a new instance and an empty target", c.SQL)
	}
	clear(t.types)
	if ran, err := t.begin(ctx, id); err != nil {
		return err
	} else if ran {
		return t.exec(ctx, record(c, id))
	}
	if c.Effect.DefaultSchema == *database && c.Table != "" {
		if err := t.exec(ctx, "USE "+quote(*database)); err != nil {
			return err
		}
	}
	if err := t.exec(ctx, "SET autocommit = 1, sql_mode = ?", c.Effect.SQLMode); err != nil {
		return err
	}
	// In one request, the server goes on to the record even if this process dies during the DDL.
	statement := strings.TrimSuffix(c.SQL, " START TRANSACTION") // ends a logged CREATE TABLE ... SELECT
	err := t.exec(ctx, statement+"\n; "+record(c, id)+"; "+session)
	if err != nil {
		// If the server refused the statement, mending the target by hand must not pass for its effect.
		_ = t.exec(ctx, "DELETE FROM sluice_migrate.begun")
	}
	return err
}

// begin notes how the database looks before a statement. If the target crashes between the statement and its record,
// the next attempt finds that it looks different, and so that the statement ran.
func (t *target) begin(ctx context.Context, id string) (ran bool, err error) {
	if err := t.exec(ctx, "COMMIT"); err != nil {
		return false, err
	}
	now, err := t.fingerprint(ctx)
	if err != nil {
		return false, err
	}
	err = t.conn.QueryRowContext(ctx, "SELECT COUNT(*) FROM sluice_migrate.begun WHERE txn = ? AND fingerprint <> ?", id, now).Scan(&ran)
	if ran || err != nil {
		return ran, err
	}
	return false, t.exec(ctx, "DELETE FROM sluice_migrate.begun; INSERT INTO sluice_migrate.begun VALUES (?, ?); COMMIT", id, now)
}

var (
	// A restart may move a table's counter.
	counter = regexp.MustCompile(` AUTO_INCREMENT=\d+`)
	// InnoDB spells these characters in its own way.
	encoded = regexp.MustCompile(`\W`)
)

// fingerprint hashes the definitions, and InnoDB's table ids, which alone show a swap of two tables that look alike.
func (t *target) fingerprint(ctx context.Context) (string, error) {
	var innodb string // INNODB_TABLES or INNODB_SYS_TABLES
	if err := t.conn.QueryRowContext(ctx, "SHOW TABLES FROM information_schema LIKE 'INNODB%TABLES'").Scan(&innodb); err != nil {
		return "", err
	}
	state, err := pairs(ctx, t.conn, "SELECT name, table_id FROM information_schema."+innodb+" WHERE name LIKE ? AND name NOT LIKE '%/#sql%'",
		encoded.ReplaceAllString(*database, "%")+"/%")
	if err != nil {
		return "", err
	}
	collation, err := pairs(ctx, t.conn, "SELECT schema_name, default_collation_name FROM information_schema.schemata WHERE schema_name = ?", *database)
	if err != nil {
		return "", err
	}
	tables, err := definitions(ctx, t.conn)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(counter.ReplaceAllString(fmt.Sprint(state, collation, tables), "")))), err
}
