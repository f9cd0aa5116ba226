package sqlgen

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

type table struct {
	database, name string
	columns        []column
	indexes        []string
	foreignKeys    []string
	tied           bool
}

type column struct {
	name, base, spelled string
	length, scale       int
	nullable, computed  bool
}

func (t *table) has(name string) bool {
	return slices.ContainsFunc(t.columns, func(c column) bool { return strings.EqualFold(c.name, name) })
}

func (g *Generator) readVersion(ctx context.Context) error {
	var version string
	if err := g.conn.QueryRowContext(ctx, "SELECT VERSION()").Scan(&version); err != nil {
		return err
	}
	var major, minor, patch int
	_, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch)
	g.mariadb, g.version = strings.Contains(version, "MariaDB"), major*10000+minor*100+patch
	return err
}

// resetSession sets the session up for DML.
func (g *Generator) resetSession(ctx context.Context) error {
	g.mode = ""
	_, err := g.conn.ExecContext(ctx, "SET NAMES utf8mb4, sql_mode = '', foreign_key_checks = OFF")
	return err
}

// refresh brings back a dropped database, and reads what tables there are.
func (g *Generator) refresh(ctx context.Context) error {
	g.tables = nil
	for _, database := range g.Databases() {
		if err := g.readDatabase(ctx, database); err != nil {
			return err
		}
	}
	if g.rarely(10) {
		g.current = oneOf(g, g.Databases())
	}
	_, err := g.conn.ExecContext(ctx, "USE "+backquote(g.current))
	return err
}

func (g *Generator) readDatabase(ctx context.Context, database string) error {
	if _, err := g.conn.ExecContext(ctx, "USE "+backquote(database)); err != nil {
		_, err := g.conn.ExecContext(ctx, "CREATE DATABASE "+backquote(database)+when(!g.rarely(50), " CHARACTER SET utf8mb4"))
		return err
	}
	first := len(g.tables)
	err := g.each(ctx, "SHOW FULL TABLES", func(rows *sql.Rows) error {
		t := &table{database: database}
		var kind string
		err := rows.Scan(&t.name, &kind)
		if kind != "VIEW" && kind != "SEQUENCE" {
			g.tables = append(g.tables, t)
		}
		return err
	})
	slices.SortFunc(g.tables[first:], func(a, b *table) int { return strings.Compare(a.name, b.name) })
	return err
}

// describe reads a table's columns, once between two DDL statements.
func (g *Generator) describe(ctx context.Context, t *table) error {
	if t.columns != nil {
		return nil
	}
	return g.each(ctx, "SHOW COLUMNS FROM "+t.qualified(), func(rows *sql.Rows) error {
		var c column
		var null, extra string
		err := rows.Scan(&c.name, &c.spelled, &null, new(any), new(any), &extra)
		c.base = c.spelled[:strings.IndexAny(c.spelled+" ", "( ")]
		_, _ = fmt.Sscanf(c.spelled[len(c.base):], "(%d,%d", &c.length, &c.scale) // Either number may be absent.
		c.nullable, c.computed = null == "YES", strings.Contains(extra, " GENERATED") || strings.Contains(extra, "auto_increment")
		t.columns = append(t.columns, c)
		return err
	})
}

func (g *Generator) readIndexes(ctx context.Context, t *table) error {
	if t.indexes != nil {
		return nil
	}
	t.indexes = []string{}
	return g.each(ctx, "SHOW INDEX FROM "+t.qualified(), func(rows *sql.Rows) error {
		names, _ := rows.Columns()
		fields := make([]any, len(names))
		for i := range fields {
			fields[i] = new(sql.NullString)
		}
		err := rows.Scan(fields...)
		if name := fields[2].(*sql.NullString).String; name != "PRIMARY" || !g.options.Everyday {
			t.indexes = append(t.indexes, name)
		}
		return err
	})
}

func (t *table) qualified() string { return backquote(t.database) + "." + backquote(t.name) }

func (g *Generator) each(ctx context.Context, query string, scan func(*sql.Rows) error) error {
	rows, err := g.conn.QueryContext(ctx, query)
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
