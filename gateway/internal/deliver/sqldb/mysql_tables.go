package sqldb

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/selectrow"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func (m *mysqlDB) quote(name string) string { return selectrow.Quote(name) }

func (m *mysqlDB) fit(name string) string {
	fits := func(name string) bool { return utf8.RuneCountInString(name) <= 64 && !strings.HasSuffix(name, " ") }
	if fits(name) {
		return name
	}
	return shorten(name, fits)
}

func folded(name schema.Name) schema.Name {
	return schema.Name{Schema: strings.ToLower(name.Schema), Table: strings.ToLower(name.Table)}
}

func (m *mysqlDB) look(ctx context.Context, t *table) (*existing, error) {
	if err := m.refuseLoop(t); err != nil {
		return nil, err
	}
	if other, used := m.spellings[folded(t.name)]; used && other != t.name {
		return nil, fault.Haltf("%s and %s are one table on this target, which has lower_case_table_names: give one of them another target", other, t.name)
	} else if m.spellings != nil {
		m.spellings[folded(t.name)] = t.name
	}
	db, err := m.outside(ctx)
	if err != nil {
		return nil, err
	}
	columns, err := queryAll(ctx, db, "SHOW FULL COLUMNS FROM "+t.quoted)
	if isMySQLError(err, mysqlMissing) {
		return nil, nil
	} else if err != nil {
		return nil, m.explain(t, err)
	}
	found := &existing{}
	for _, row := range columns {
		name, sqlType, collation, nullable, extra := row[0], row[1], row[2], row[3], row[6]
		c := &column{storage: m.describe(sqlType), name: name, quoted: m.quote(name), sqlType: sqlType, notNull: nullable == "NO"}
		c.generated = strings.Contains(extra, " GENERATED")
		if collation != "utf8mb4_nopad_bin" && collation != "utf8mb4_0900_bin" && collation != "binary" {
			c.folding = collation
		}
		found.columns = append(found.columns, c)
	}
	parts, err := queryAll(ctx, db, "SHOW INDEX FROM "+t.quoted)
	if err != nil {
		return nil, m.explain(t, err)
	}
	for _, row := range parts {
		if row[3] == "1" {
			found.indexes = append(found.indexes, index{unique: row[1] == "0", primary: row[2] == "PRIMARY"})
		}
		last := &found.indexes[len(found.indexes)-1]
		last.columns = append(last.columns, row[4])
	}
	facts, err := queryAll(ctx, db, "SELECT t.table_comment FROM information_schema.tables t JOIN information_schema.engines e ON e.engine = t.engine"+
		" WHERE e.transactions = 'YES' AND e.savepoints = 'YES' AND t.table_schema = "+m.literal(t.name.Schema)+" AND t.table_name = "+m.literal(t.name.Table))
	if err != nil {
		return nil, err
	} else if len(facts) == 0 {
		return nil, fault.Haltf("%s is a view, or its engine has no transactions: run ALTER TABLE %s ENGINE = InnoDB, or give it another target", t.name, t.quoted)
	}
	// Only a login with the TRIGGER privilege sees them.
	triggers, err := queryAll(ctx, db, "SELECT 1 FROM information_schema.triggers WHERE event_object_schema = "+m.literal(t.name.Schema)+
		" AND event_object_table = "+m.literal(t.name.Table))
	if err != nil {
		return nil, err
	}
	found.comment, found.linked = facts[0][0], len(triggers) > 0
	return found, nil
}

// checkReferences stops a rebuild, since a foreign key would follow the old table when that is renamed.
func (m *mysqlDB) checkReferences(ctx context.Context, t *table) error {
	if !t.rebuild {
		return nil
	}
	keys, err := queryAll(ctx, m, "SELECT table_schema, table_name, constraint_name FROM information_schema.key_column_usage"+
		" WHERE referenced_table_schema = "+m.literal(t.name.Schema)+" AND referenced_table_name = "+m.literal(t.name.Table)+" LIMIT 1")
	if err != nil || len(keys) == 0 {
		return err
	}
	return fault.Haltf("%s must be rebuilt, but a foreign key refers to it: run ALTER TABLE %s.%s DROP FOREIGN KEY %s, and add it again afterwards",
		t.name, m.quote(keys[0][0]), m.quote(keys[0][1]), m.quote(keys[0][2]))
}

// permitted prepares statements, for which the server checks privileges before it looks for the table.
func (m *mysqlDB) permitted(ctx context.Context, t *table) error {
	first := t.columns[0].quoted
	statements := []string{"INSERT INTO " + t.quoted + " () VALUES ()", "UPDATE " + t.quoted + " SET " + first + " = NULL", "DELETE FROM " + t.quoted}
	if t.Table == markers {
		statements = statements[:2]
	}
	if t.found == nil {
		statements = append(statements, "CREATE TABLE "+t.quoted+" (id INT)")
	}
	for _, text := range statements {
		statement, err := m.conn.PrepareContext(ctx, text)
		if isMySQLError(err, mysqlDenied) {
			return m.explain(t, err)
		} else if err == nil {
			_ = statement.Close()
		}
	}
	return cmp.Or(m.mayDefine(ctx, t), ctx.Err())
}

// mayDefine runs a statement that can never succeed, since the privileges for ALTER and DROP are not checked when it is prepared.
func (m *mysqlDB) mayDefine(ctx context.Context, t *table) error {
	statement := "ALTER TABLE " + t.quoted + " ADD COLUMN twice INT, ADD COLUMN twice INT"
	if t.Own { // a rebuild renames and drops tables of other names
		statement = fmt.Sprintf("RENAME TABLE %s._sluice_none TO %[1]s._sluice_none", m.quote(t.name.Schema))
	} else if len(t.add) == 0 && !t.seized {
		return nil
	}
	db, err := m.outside(ctx)
	if err != nil {
		return err
	}
	if _, err := db.exec(ctx, statement); isMySQLError(err, mysqlDenied) {
		return m.explain(t, err)
	}
	return nil
}

// outside returns a connection on which no transaction is open. DDL would commit one, and SHOW would lock a table until its end.
func (m *mysqlDB) outside(ctx context.Context) (*mysqlDB, error) {
	if !m.inTx {
		return m, nil
	}
	if m.side == nil {
		conn, err := m.open(ctx)
		if err != nil {
			return nil, err
		}
		m.side = &mysqlDB{conn: conn}
	}
	return m.side, nil
}

// define runs DDL.
func (m *mysqlDB) define(ctx context.Context, t *table, statement string) error {
	if t.busy {
		return fmt.Errorf("MySQL cannot change %s while the open transaction uses it", t.name)
	}
	db, err := m.outside(ctx)
	if err == nil {
		_, err = db.exec(ctx, statement)
	}
	if isMySQLError(err, mysqlReferenced) {
		return fault.Haltf("a foreign key refers to %s (%v): drop the key, and add it again once the sink has changed the table", t.name, err)
	} else if isMySQLError(err, mysqlTooWide) {
		return fault.Haltf("the table is too wide in utf8mb4 (%v): on the target, run GRANT SESSION_VARIABLES_ADMIN ON *.* TO %s "+
			"so that the sink can turn innodb_strict_mode off, or create the table yourself", err, m.account)
	}
	return m.explain(t, err)
}

func (m *mysqlDB) definition(c *column) string {
	text := c.quoted + " " + c.sqlType
	if c.kind == abi.Text && !c.special {
		text += " COLLATE " + m.collation()
	}
	switch {
	case !c.notNull:
		return text + " NULL"
	case c.kind == abi.Timestamp:
		return text + " NOT NULL DEFAULT '2000-01-01'" // without one, an old server adds ON UPDATE
	}
	return text + " NOT NULL"
}

func (m *mysqlDB) create(ctx context.Context, t *table, comment string) error {
	parts := list(t.columns, ", ", m.definition)
	switch c := t.longest(); {
	case t.unique:
		parts += ", PRIMARY KEY (" + names(t.key) + ")"
	case len(t.Key) == 0:
	case c.isLong() || c.size > longestIndexed && c.labels == nil:
		parts += fmt.Sprintf(", KEY (%s(%d))", c.quoted, longestIndexed)
	default:
		parts += ", KEY (" + c.quoted + ")"
	}
	statement := "CREATE TABLE IF NOT EXISTS " + t.quoted + " (" + parts + ") ENGINE = InnoDB ROW_FORMAT = DYNAMIC COLLATE = " + m.collation() +
		" COMMENT = " + m.literal(comment)
	err := m.define(ctx, t, statement)
	if isMySQLError(err, mysqlMissing) {
		if err = m.define(ctx, t, "CREATE DATABASE IF NOT EXISTS "+m.quote(t.name.Schema)+" CHARACTER SET utf8mb4"); err == nil {
			err = m.define(ctx, t, statement)
		}
	}
	return err
}

func (m *mysqlDB) comment(ctx context.Context, t *table, text string) error {
	return m.define(ctx, t, "ALTER TABLE "+t.quoted+" COMMENT = "+m.literal(text))
}

func (m *mysqlDB) alter(ctx context.Context, t *table) error {
	var parts []string
	for _, c := range t.add {
		parts = append(parts, "ADD COLUMN "+m.definition(c))
	}
	for _, a := range t.change {
		parts = append(parts, "CHANGE COLUMN "+a.from.quoted+" "+m.definition(a.to))
	}
	for _, c := range t.drop {
		parts = append(parts, "DROP COLUMN "+c.quoted)
	}
	return m.define(ctx, t, "ALTER TABLE "+t.quoted+" "+strings.Join(parts, ", "))
}

func (m *mysqlDB) drop(ctx context.Context, t *table) error {
	delete(m.spellings, folded(t.name))
	return m.define(ctx, t, "DROP TABLE IF EXISTS "+t.quoted)
}

func (m *mysqlDB) swap(ctx context.Context, shadow, live *table) error {
	run := func(statement string) error { return m.define(ctx, live, statement) }
	if live.found == nil {
		return run("RENAME TABLE " + shadow.quoted + " TO " + live.quoted)
	}
	old := m.quote(live.name.Schema) + "._sluice_old_" + digest(live.name.Table)
	exchange := func(out, in string) string {
		return "RENAME TABLE " + live.quoted + " TO " + out + ", " + in + " TO " + live.quoted
	}
	for _, statement := range []string{"DROP TABLE IF EXISTS " + old, exchange(old, shadow.quoted), "SET foreign_key_checks = 1"} {
		if err := run(statement); err != nil {
			return err
		}
	}
	// The checks find a foreign key that is new, or hidden from the login. It follows the old table back to its place.
	err := run("DROP TABLE " + old)
	if fault.IsHalt(err) {
		err = cmp.Or(run(exchange(shadow.quoted, old)), err)
	}
	return cmp.Or(run("SET foreign_key_checks = 0"), err)
}
