package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/sdk/consumer"
)

// session writes values as the source held them. Rows arrive in any order of tables, so foreign keys cannot be checked.
const session = `SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00',
	foreign_key_checks = 0, autocommit = 0, wait_timeout = 31536000`

type target struct {
	conn *sql.Conn
	// copied is when the table definitions were read, on the source's clock.
	copied time.Time
	// types holds each table's column types, until the next DDL.
	types map[string]map[string]string
}

func openTarget(ctx context.Context) (*target, error) {
	conn, err := connect(ctx, *to)
	if err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	t := &target{conn: conn, types: map[string]map[string]string{}}
	// The lock waits for DDL that a killed process left running.
	err = t.exec(ctx, session+`; DO GET_LOCK('sluice_migrate', 31536000);
		CREATE DATABASE IF NOT EXISTS sluice_migrate;
		CREATE TABLE IF NOT EXISTS sluice_migrate.copied (ts DATETIME(6) PRIMARY KEY);
		CREATE TABLE IF NOT EXISTS sluice_migrate.begun (txn VARBINARY(400) PRIMARY KEY, fingerprint CHAR(64));
		CREATE TABLE IF NOT EXISTS sluice_migrate.applied (ts DATETIME(6), txn VARBINARY(400), PRIMARY KEY (ts, txn))`)
	if err == nil {
		err = conn.QueryRowContext(ctx, "SELECT ts FROM sluice_migrate.copied").Scan(&t.copied)
	}
	if errors.Is(err, sql.ErrNoRows) {
		err = t.copyDefinitions(ctx)
	}
	return t, err
}

func (t *target) copyDefinitions(ctx context.Context) error {
	source, err := connect(ctx, *from)
	if err != nil {
		return fmt.Errorf("source: %w", err)
	}
	defer source.Close()
	if _, err := source.ExecContext(ctx, session); err != nil {
		return err
	}
	var name, create string
	if err := errors.Join(
		source.QueryRowContext(ctx, "SELECT UTC_TIMESTAMP(6)").Scan(&t.copied),
		source.QueryRowContext(ctx, "SHOW CREATE DATABASE IF NOT EXISTS "+quote(*database)).Scan(&name, &create),
	); err != nil {
		return err
	}
	if err := t.exec(ctx, create+"; USE "+quote(*database)); err != nil {
		return err
	}
	tables, err := definitions(ctx, source)
	if err != nil {
		return err
	}
	for _, create := range tables {
		if err := t.exec(ctx, strings.Replace(create, "CREATE TABLE", "CREATE TABLE IF NOT EXISTS", 1)); err != nil {
			return err
		}
	}
	return t.exec(ctx, "INSERT INTO sluice_migrate.copied VALUES (?); COMMIT", t.copied)
}

// definitions returns each table's CREATE TABLE.
func definitions(ctx context.Context, conn *sql.Conn) (map[string]string, error) {
	tables, err := pairs(ctx, conn, "SELECT table_name, '' FROM information_schema.tables WHERE table_schema = ? AND table_type = 'BASE TABLE'", *database)
	for table := range tables {
		var name, create string
		if err := conn.QueryRowContext(ctx, "SHOW CREATE TABLE "+quote(*database)+"."+quote(table)).Scan(&name, &create); err != nil {
			return nil, err
		}
		tables[table] = create
	}
	return tables, err
}

// applyOnce leaves the rows uncommitted. DDL, which commits itself, comes first in its transaction and has its own record.
func (t *target) applyOnce(ctx context.Context, changes []consumer.Change) error {
	var recorded bool
	for _, c := range changes {
		if c.Schema != *database {
			continue
		}
		if c.Op == consumer.DDL {
			if err := t.applyDDL(ctx, c); err != nil {
				return err
			}
			continue
		}
		if !recorded {
			if done, err := t.applied(ctx, c, c.Txn); done || err != nil {
				return err
			}
			if err := t.exec(ctx, record(c, c.Txn)); err != nil {
				return err
			}
			recorded = true
		}
		if err := t.applyRow(ctx, c); err != nil {
			return fmt.Errorf("%s.%s: %w", c.Schema, c.Table, err)
		}
	}
	return nil
}

func (t *target) applied(ctx context.Context, c consumer.Change, id string) (done bool, err error) {
	err = t.conn.QueryRowContext(ctx, "SELECT COUNT(*) FROM sluice_migrate.applied WHERE ts = ? AND txn = ?", c.Time, id).Scan(&done)
	return done, err
}

func record(c consumer.Change, id string) string {
	return fmt.Sprintf("INSERT INTO sluice_migrate.applied VALUES ('%s', X'%x')", c.Time.Format("2006-01-02 15:04:05.000000"), id)
}

func (t *target) exec(ctx context.Context, statements string, args ...any) error {
	_, err := t.conn.ExecContext(ctx, statements, args...)
	return err
}

// pairs runs a query that has two columns.
func pairs(ctx context.Context, conn *sql.Conn, query string, args ...any) (map[string]string, error) {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := map[string]string{}
	for rows.Next() {
		var key, value string
		if err := rows.Scan(&key, &value); err != nil {
			return nil, err
		}
		all[key] = value
	}
	return all, rows.Err()
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
