package sqlgen

import (
	"context"
	"database/sql"
	"regexp"
	"slices"
	"strings"
)

// related is a chance that is only taken with Options.Related. Without it no number is drawn.
func (g *Generator) related(percent int) bool { return g.options.Related && g.chance(percent) }

// fragile tells that the server's dictionary loses track of keys that lack a parent or an index, or whose tables have odd names.
func (g *Generator) fragile() bool { return g.options.Related && !g.mysqlSince(80000) }

// checksKeys decides foreign_key_checks. A drop that a key stops halfway is not logged as what it did.
func (g *Generator) checksKeys(statement string) bool {
	return g.options.Related && !dropsTables.MatchString(statement) && (g.chance(50) || g.fragile() && breaksKeys.MatchString(statement))
}

var (
	dropsTables = regexp.MustCompile(`DROP (TABLE|DATABASE)|OR REPLACE (TABLE|DATABASE)`)
	breaksKeys  = regexp.MustCompile(`DROP|CHANGE|MODIFY|CONVERT|REPLACE|ENGINE`)
)

// readForeignKeys reads the names of a table's keys, whether any key ties it to a table, and how to drop one that lacks its parent.
func (g *Generator) readForeignKeys(ctx context.Context, t *table) error {
	t.foreignKeys, t.tied, g.tidying = nil, false, ""
	return g.each(ctx, "SELECT CONSTRAINT_NAME, CONSTRAINT_SCHEMA, TABLE_NAME, REFERENCED_TABLE_NAME, UNIQUE_CONSTRAINT_NAME IS NULL"+
		" FROM information_schema.REFERENTIAL_CONSTRAINTS"+
		" WHERE CONSTRAINT_SCHEMA IN ('"+strings.Join(g.Databases(), "', '")+"') ORDER BY 1", func(rows *sql.Rows) error {
		var name, database, child, parent string
		var orphan bool
		err := rows.Scan(&name, &database, &child, &parent, &orphan)
		if orphan && g.fragile() {
			g.tidying = "ALTER TABLE " + (&table{database: database, name: child}).qualified() + " DROP FOREIGN KEY " + backquote(name)
		}
		if database == t.database && child == t.name {
			t.foreignKeys = append(t.foreignKeys, name)
		}
		t.tied = t.tied || child == t.name || parent == t.name
		return err
	})
}

// foreignKeyDDL makes keys that servers accept, which random columns seldom give, and changes what they refer to.
func (g *Generator) foreignKeyDDL(t, parent *table) string {
	alter, fresh := "ALTER TABLE "+g.tableName(t), g.quote(g.newColumnName(t))
	switch n := g.between(0, 99); {
	case n < 20 && len(g.tables) < 2*maxTables:
		return words("CREATE TABLE", g.newTableName(), "(id INT PRIMARY KEY, a INT", g.inlineReference(parent)+", b INT, UNIQUE (a, b),",
			repeated(g.between(1, 3), func() string { return g.foreignKey(g.pick("a", "b", "B"), parent, true) }), ")", when(g.chance(25), g.tableOption()))
	case n < 30:
		return words(alter, "ADD", fresh, "INT", g.inlineReference(parent))
	case n < 55:
		return words(alter, "ADD", g.foreignKey(g.intColumn(t), parent, true))
	case n < 65:
		return words(alter, g.dropForeignKey(t)+",", repeated(g.between(1, 2), func() string { return "ADD " + g.foreignKey(g.intColumn(t), parent, g.version >= 80000) }))
	case n < 80:
		return words(alter, g.dropForeignKey(t))
	case n < 90 && g.version >= 80000:
		return words(alter, "RENAME COLUMN", g.intColumn(t), "TO", fresh)
	}
	return words(alter, "CHANGE", g.intColumn(t), fresh, "INT", g.pick("", "NOT NULL"))
}

// intColumn names an INT column if the table has one, and mostly the first.
func (g *Generator) intColumn(t *table) string {
	integers := slices.DeleteFunc(slices.Clone(t.columns), func(c column) bool { return c.base != "int" })
	if len(integers) == 0 {
		return g.columnName(t)
	}
	return g.quote(oneOf(g, []column{integers[0], oneOf(g, integers)}).name)
}

func (g *Generator) foreignKey(column string, parent *table, mayNameIndex bool) string {
	return words(when(g.chance(35), words("CONSTRAINT", g.pick("", g.newKeyName(), g.newKeyName()))), "FOREIGN KEY", g.ifMariaDB("IF NOT EXISTS"),
		when(mayNameIndex && g.chance(20), g.newKeyName()), "("+column+")", g.reference(parent))
}

func (g *Generator) newKeyName() string {
	return g.pick("f1", "f2", "F3", "k1", "`by name`", oneOf(g, plainTables)+"_ibfk_"+g.pick("1", "4", "07", "x"))
}

func (g *Generator) inlineReference(parent *table) string {
	return when(g.chance(50), words(g.ifMariaDB("CONSTRAINT "+g.newKeyName()), g.reference(parent)))
}

func (g *Generator) reference(parent *table) string {
	name := g.tableName(parent)
	if g.chance(10) {
		name = g.newTableName()
	}
	action := func(event string) string {
		return when(g.chance(60), words("ON", event, g.pick("CASCADE", "CASCADE", "SET NULL", "RESTRICT", "NO ACTION", when(g.version >= 80000, "SET DEFAULT")+when(g.version < 80000, "CASCADE"))))
	}
	events := oneOf(g, [][]string{{"DELETE", "UPDATE"}, {"UPDATE", "DELETE"}})
	return words("REFERENCES", name, when(g.version < 90000 || g.chance(90), "("+g.intColumn(parent)+")"), when(g.chance(5), "MATCH SIMPLE"), action(events[0]), action(events[1]))
}

func (g *Generator) dropForeignKey(t *table) string {
	name := g.newKeyName()
	if len(t.foreignKeys) > 0 && g.chance(90) {
		name = backquote(oneOf(g, t.foreignKeys))
	}
	if g.chance(10) {
		name = strings.ToUpper(name)
	}
	return words("DROP", g.pick("FOREIGN KEY", "FOREIGN KEY", "CONSTRAINT"), g.ifMariaDB("IF EXISTS"), name)
}
