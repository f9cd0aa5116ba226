package sqldb

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var systemColumns = strings.Fields("tableoid xmin cmin xmax cmax ctid")

func (p *postgresDB) quote(name string) string {
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}
func (p *postgresDB) literal(text string) string {
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

func (p *postgresDB) fit(name string) string {
	fits := func(name string) bool { return len(name) <= 63 }
	if fits(name) && !slices.Contains(systemColumns, name) {
		return name
	}
	return shorten(name, fits)
}

// postgresTable describes a table as JSON. A domain stands for its base type.
const postgresTable = `SELECT json_build_object('Kind', c.relkind, 'Persistence', c.relpersistence,
	'Linked', c.relhastriggers, 'Comment', obj_description(c.oid, 'pg_class'),
	'Columns', (SELECT json_agg(json_build_object('Name', attname, 'NotNull', attnotnull, 'Generated', attgenerated <> '',
			'Type', CASE typtype WHEN 'd' THEN format_type(typbasetype, typtypmod) ELSE format_type(atttypid, atttypmod) END,
			'Labels', (SELECT json_agg(enumlabel) FROM pg_enum WHERE enumtypid = atttypid),
			'Folding', (SELECT collname FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic)) ORDER BY attnum)
		FROM pg_attribute JOIN pg_type y ON y.oid = atttypid WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
	'Indexes', (SELECT json_agg(json_build_object('Unique', indisunique AND indimmediate, 'Primary', indisprimary,
			'Columns', (SELECT json_agg(attname ORDER BY n) FROM unnest(indkey) WITH ORDINALITY k (number, n)
				JOIN pg_attribute ON attrelid = c.oid AND attnum = number WHERE n <= indnkeyatts)))
		FROM pg_index WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL AND indexprs IS NULL))
	FROM pg_class c JOIN pg_namespace s ON s.oid = c.relnamespace WHERE s.nspname = %s AND c.relname = %s`

func (p *postgresDB) look(ctx context.Context, t *table) (*existing, error) {
	rows, err := queryAll(ctx, p, fmt.Sprintf(postgresTable, p.literal(t.name.Schema), p.literal(t.name.Table)))
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	var described struct {
		Kind, Persistence, Comment string
		Linked                     bool
		Columns                    []struct {
			Name, Type, Folding string
			NotNull, Generated  bool
			Labels              []string
		}
		Indexes []struct {
			Unique, Primary bool
			Columns         []string
		}
	}
	switch err := json.Unmarshal([]byte(rows[0][0]), &described); {
	case err != nil:
		return nil, err
	case described.Kind != "r" && described.Kind != "p":
		return nil, fault.Haltf("%s is a view, or something else that is not a table: give it another target", t.name)
	case described.Persistence != "p":
		return nil, fault.Haltf("a crash would empty %s: run ALTER TABLE %s SET LOGGED", t.name, t.quoted)
	}
	found := &existing{linked: described.Linked, comment: described.Comment}
	for _, x := range described.Indexes {
		found.indexes = append(found.indexes, index{x.Columns, x.Unique, x.Primary})
	}
	for _, d := range described.Columns {
		c := &column{storage: p.describe(d.Type), name: d.Name, quoted: p.quote(d.Name), sqlType: d.Type, notNull: d.NotNull, generated: d.Generated}
		if d.Labels != nil {
			c.storage = storage{base: d.Type, kind: abi.Text, labels: d.Labels}
		}
		if d.Folding != "" && slices.ContainsFunc(t.KeyColumns(), func(c sink.Column) bool { return strings.EqualFold(p.fit(c.Name), d.Name) }) {
			return nil, fault.Haltf("column %s of %s has the collation %s, which takes different keys for the same: give it a deterministic one", d.Name, t.name, d.Folding)
		}
		found.columns = append(found.columns, c)
	}
	return found, nil
}

// postgresCascade finds a foreign key that acts on a delete in a table, or in one of its partitions.
const postgresCascade = `WITH RECURSIVE tree (id) AS (
		SELECT c.oid FROM pg_class c JOIN pg_namespace s ON s.oid = c.relnamespace WHERE s.nspname = %s AND c.relname = %s
		UNION SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id)
	SELECT conrelid::regclass, conname FROM pg_constraint JOIN tree ON confrelid = id WHERE confdeltype IN ('c', 'n', 'd') ORDER BY conparentid LIMIT 1`

func (p *postgresDB) checkReferences(ctx context.Context, t *table) error {
	keys, err := queryAll(ctx, p, fmt.Sprintf(postgresCascade, p.literal(t.name.Schema), p.literal(t.name.Table)))
	if err != nil || len(keys) == 0 {
		return err
	}
	return fault.Haltf("a foreign key would delete or change rows of %s when the sink replaces a row of %s: "+
		"run ALTER TABLE %[1]s DROP CONSTRAINT %[3]s, and if you add it again, leave out ON DELETE", keys[0][0], t.name, p.quote(keys[0][1]))
}

func (p *postgresDB) hasSchema(ctx context.Context, t *table) (bool, error) {
	rows, err := queryAll(ctx, p, "SELECT 1 FROM pg_namespace WHERE nspname = "+p.literal(t.name.Schema))
	return len(rows) > 0, err
}

func (p *postgresDB) permitted(ctx context.Context, t *table) error {
	need := func(privileges, kind, name, quoted string) error {
		tests := list(strings.Split(privileges, ", "), " AND ", func(privilege string) string {
			return fmt.Sprintf("has_%s_privilege(%s, '%s')", kind, p.literal(name), privilege)
		})
		rows, err := queryAll(ctx, p, "SELECT "+tests)
		if err == nil && rows[0][0] != "t" {
			return fault.Haltf("the login may not keep %s: on the target, run GRANT %s ON %s %s TO %s", t.name, privileges, kind, quoted, p.quote(p.options.User))
		}
		return err
	}
	space, database := t.name.Schema, p.options.Endpoint.Path
	if t.found != nil {
		if err := need("USAGE", "SCHEMA", space, p.quote(space)); err != nil {
			return err
		}
		return need("SELECT, INSERT, UPDATE, DELETE", "TABLE", t.quoted, t.quoted)
	}
	if exists, err := p.hasSchema(ctx, t); err != nil {
		return err
	} else if exists {
		return need("USAGE, CREATE", "SCHEMA", space, p.quote(space))
	}
	return need("CREATE", "DATABASE", database, p.quote(database))
}

func (p *postgresDB) define(ctx context.Context, t *table, statements ...string) error {
	_, err := p.exec(ctx, strings.Join(statements, "; "))
	return p.explain(t, err)
}

func (p *postgresDB) create(ctx context.Context, t *table, comment string) error {
	if err := p.permitted(ctx, t); err != nil {
		return err
	}
	var statements []string
	// Even with IF NOT EXISTS, the statement needs a privilege on the database.
	if exists, err := p.hasSchema(ctx, t); err != nil {
		return err
	} else if !exists {
		statements = append(statements, "CREATE SCHEMA IF NOT EXISTS "+p.quote(t.name.Schema))
	}
	parts := list(t.columns, ", ", func(c *column) string { return c.quoted + " " + c.sqlType })
	if t.unique {
		parts += ", PRIMARY KEY (" + names(t.key) + ")"
	}
	statements = append(statements, "CREATE TABLE "+t.quoted+" ("+parts+")", "COMMENT ON TABLE "+t.quoted+" IS "+p.literal(comment))
	if !t.unique && len(t.Key) > 0 {
		statements = append(statements, "CREATE INDEX ON "+t.quoted+" USING hash ("+t.longest().quoted+")")
	}
	return p.define(ctx, t, statements...)
}

func (p *postgresDB) comment(ctx context.Context, t *table, text string) error {
	return p.define(ctx, t, "COMMENT ON TABLE "+t.quoted+" IS "+p.literal(text))
}

func (p *postgresDB) alter(ctx context.Context, t *table) error {
	var statements []string
	add := func(action string) { statements = append(statements, "ALTER TABLE "+t.quoted+" "+action) }
	for _, c := range t.drop {
		add("DROP COLUMN " + c.quoted)
	}
	for _, a := range t.change {
		if a.from.name != a.to.name {
			add("RENAME COLUMN " + a.from.quoted + " TO " + a.to.quoted)
		}
		if !a.from.equal(a.to.storage) {
			add("ALTER COLUMN " + a.to.quoted + " TYPE " + a.to.sqlType)
		}
	}
	for _, c := range t.add {
		add("ADD COLUMN " + c.quoted + " " + c.sqlType)
	}
	return p.define(ctx, t, statements...)
}

func (p *postgresDB) drop(ctx context.Context, t *table) error {
	return p.define(ctx, t, "DROP TABLE IF EXISTS "+t.quoted)
}

func (p *postgresDB) swap(ctx context.Context, shadow, live *table) error {
	return p.define(ctx, live, "DROP TABLE IF EXISTS "+live.quoted, "ALTER TABLE "+shadow.quoted+" RENAME TO "+p.quote(live.name.Table))
}
