package clickhouse

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
)

// versionBits is the size of the versions that Write is given.
const versionBits = 53

func tableName(t *sink.Table) schema.Name {
	if t.Shadow {
		return sideName("new", t.Target)
	}
	return t.Target
}

// sideName is short whatever the table's name, as it becomes the name of a file.
func sideName(role string, table schema.Name) schema.Name {
	digest := sha256.Sum256([]byte(table.Table))
	return schema.Name{Schema: table.Schema, Table: fmt.Sprintf("_sluice_%s_%x", role, digest[:8])}
}

func (c *target) Occupied(ctx context.Context, tables []*sink.Table) ([]bool, error) {
	occupied := make([]bool, len(tables))
	for i, t := range tables {
		engine, _, exists, err := c.engine(ctx, tableName(t))
		if err != nil {
			return nil, err
		} else if !exists {
			continue
		}
		has, err := c.columns(ctx, tableName(t))
		if err != nil {
			return nil, err
		}
		from := "FROM " + quoteTable(tableName(t))
		if _, ok := has["_deleted"]; ok && checkEngine(engine, has) == "" {
			from += " FINAL WHERE _deleted = 0"
		}
		rows, err := c.texts(ctx, from+" LIMIT 1", "1")
		if err != nil {
			return nil, err
		}
		occupied[i] = len(rows) > 0
	}
	return occupied, nil
}

func (c *target) Prepare(ctx context.Context, t *sink.Table) error {
	name := tableName(t)
	l, err := c.inspect(ctx, t)
	if err == nil {
		err = c.checkClaim(ctx)
	}
	switch {
	case err != nil:
	case l.fault != "":
		err = fmt.Errorf("the table %s has changed in the target: %s", name, l.fault)
	case l.definition != "":
		err = c.create(ctx, name, l.definition)
	case len(l.changes) > 0:
		err = c.exec(ctx, "ALTER TABLE %s %s", quoteTable(name), strings.Join(l.changes, ", "))
	}
	if err != nil {
		return err
	}
	return c.findOffset(ctx, name)
}

// findOffset lifts the sink's versions above those of rows that another program wrote. The offset is a multiple
// of 2^versionBits, so each later connection finds the same one in the highest version.
func (c *target) findOffset(ctx context.Context, name schema.Name) error {
	rows, err := c.texts(ctx, "FROM "+quoteTable(name), "max(_version)")
	if err != nil {
		return err
	}
	var highest uint64
	if len(rows) > 0 {
		highest, _ = strconv.ParseUint(rows[0][0], 10, 64)
	}
	offset := highest >> versionBits << versionBits
	if highest-offset > c.latest {
		if offset += 1 << versionBits; offset == 0 {
			return fault.Haltf("the table %s in ClickHouse has rows whose _version is too high to be replaced; empty the table", name)
		}
	}
	c.offsets[name] = offset
	// The rows of a later gateway must not be taken for another program's. It claims before it writes.
	return c.checkClaim(ctx)
}

func (c *target) hasDatabase(ctx context.Context, name string) (bool, error) {
	rows, err := c.texts(ctx, "FROM system.databases WHERE name = "+quoteText(name), "name")
	return len(rows) > 0, err
}

func (c *target) create(ctx context.Context, name schema.Name, definition string) error {
	// IF NOT EXISTS alone would need the right to create a database that is already there.
	exists, err := c.hasDatabase(ctx, name.Schema)
	if err == nil && !exists {
		err = c.exec(ctx, "CREATE DATABASE IF NOT EXISTS %s", quoteName(name.Schema))
	}
	if err != nil {
		return err
	}
	if c.modern() {
		definition += " SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"
	}
	return c.exec(ctx, "CREATE TABLE IF NOT EXISTS %s %s", quoteTable(name), definition)
}

func (c *target) Drop(ctx context.Context, t *sink.Table) error { return c.drop(ctx, tableName(t)) }

func (c *target) drop(ctx context.Context, name schema.Name) error {
	if err := c.checkClaim(ctx); err != nil {
		return err
	}
	return c.exec(ctx, "DROP TABLE IF EXISTS %s", quoteTable(name))
}

// Swap may be repeated after a crash. The shadow is then gone, or is the former table, whose shape does not fit.
func (c *target) Swap(ctx context.Context, shadow *sink.Table) error {
	l, err := c.inspect(ctx, shadow)
	if err == nil && l.definition == "" && l.fault == "" {
		err = c.exchange(ctx, tableName(shadow), shadow.Target)
	}
	if err == nil {
		err = c.drop(ctx, sideName("old", shadow.Target))
	}
	if err != nil {
		return err
	}
	return c.Drop(ctx, shadow)
}

func (c *target) exchange(ctx context.Context, shadow, table schema.Name) error {
	old := sideName("old", table)
	engine, _, exists, err := c.engine(ctx, table)
	if err != nil {
		return err
	}
	has, err := c.columns(ctx, table)
	if err == nil && exists && creator(engine, has) != c.options.Owner {
		err = fmt.Errorf("the table %s in ClickHouse is not the one that the sink created, so the sink does not replace it", table)
	}
	if err == nil {
		err = c.drop(ctx, old)
	}
	switch {
	case err != nil:
		return err
	case !exists:
		return c.exec(ctx, "RENAME TABLE %s TO %s", quoteTable(shadow), quoteTable(table))
	case c.modern():
		// Not every database and file system can exchange two tables.
		err := c.exec(ctx, "EXCHANGE TABLES %s AND %s", quoteTable(shadow), quoteTable(table))
		if number := code(err); number != notImplemented && number != unsupportedMethod {
			return err
		}
	}
	return c.exec(ctx, "RENAME TABLE %[1]s TO %[2]s, %[3]s TO %[1]s", quoteTable(table), quoteTable(old), quoteTable(shadow))
}
