package sqlgen

import (
	"context"
	"errors"
	"slices"
	"strings"
)

const (
	maxTables  = 8
	maxColumns = 10
)

// chooseTables returns two tables, which may be the same, or nil when there is none.
func (g *Generator) chooseTables(ctx context.Context) (subject, other *table, err error) {
	if len(g.tables) == 0 {
		return nil, nil, nil
	}
	subject, other = oneOf(g, g.tables), oneOf(g, g.tables)
	if g.options.Related {
		err = errors.Join(g.describe(ctx, other), g.readForeignKeys(ctx, subject))
	}
	return subject, other, errors.Join(err, g.describe(ctx, subject), g.readIndexes(ctx, subject))
}

func (g *Generator) ddl(t, other *table) string {
	if t != nil && g.tidying != "" {
		return g.tidying
	}
	statement := g.plainDDL(t, other)
	switch {
	case g.rarely(3):
		return "/* tool; DROP TABLE x */ -- it's\n# note\n" + statement
	case g.rarely(3) && !strings.Contains(statement, "*/"):
		return "/*!50001 " + statement + " */"
	case g.mariadb && g.rarely(3):
		return "SET STATEMENT lock_wait_timeout = 5 FOR " + statement
	}
	return statement
}

func (g *Generator) plainDDL(t, other *table) string {
	n := g.between(0, 99)
	switch {
	case t != nil && g.related(30):
		return g.foreignKeyDDL(t, other)
	case t == nil || n < 16 && len(g.tables) < maxTables || len(g.tables) < 3 && n < 60:
		return g.createTable(t)
	case n < 20:
		return words("DROP TABLE", when(g.chance(30), "IF EXISTS "+g.newTableName()+","), g.tableName(t))
	case n < 23:
		return "RENAME TABLE " + g.tableName(t) + " TO " + g.newTableName()
	case n < 25:
		return words("RENAME TABLE", g.tableName(t), "TO spare,", g.tableName(other), "TO", g.tableName(t)+", spare TO", g.tableName(other))
	case n < 26:
		return words("TRUNCATE", g.pick("", "TABLE"), g.tableName(t))
	case n < 30:
		return words("CREATE", g.ifMariaDB("OR REPLACE"), g.pick("", "UNIQUE"), "INDEX", g.newIndexName(), "ON", g.tableName(t), g.indexParts(t))
	case n < 33:
		return words("DROP INDEX", g.ifMariaDB("IF EXISTS"), g.indexName(t), "ON", g.tableName(t))
	case n < 41 && !g.options.Everyday:
		return g.uncommonDDL(t, other)
	}
	clauses := repeated(oneOf(g, []int{1, 1, 1, 1, 2, 2, 3, 4}), func() string { return g.alterClause(t) })
	// MySQL 8 crashes when one statement converts a table and adds a VARCHAR so long that it must become a TEXT.
	if g.mysqlSince(80000) && strings.Contains(clauses, "CONVERT") && strings.Contains(clauses, "000)") {
		clauses = "FORCE"
	}
	// MariaDB lets a foreign key lose this index, and then hides the key for a while.
	if g.fragile() && t.foreignKeys != nil && strings.Contains(clauses, "PRIMARY") {
		clauses = "FORCE"
	}
	// When older servers copy a table and rename it in one statement, its foreign keys stay with the old name.
	if !g.mysqlSince(80000) && (t.tied || g.options.Related && strings.Contains(clauses, "REFERENCES")) && strings.Contains(clauses, "RENAME") && strings.Contains(clauses, ", ") {
		clauses = "RENAME " + g.newTableName()
	}
	return words("ALTER TABLE", g.ifMariaDB("IF EXISTS"), g.tableName(t), when(g.chance(20), g.ifMariaDB("NOWAIT")), clauses)
}

func (g *Generator) createTable(model *table) string {
	head := words("CREATE", g.ifMariaDB("OR REPLACE"), "TABLE", when(g.chance(15), "IF NOT EXISTS"), g.newTableName())
	if model != nil && g.chance(12) {
		return head + strings.Replace(g.pick(" LIKE %", " (LIKE %)"), "%", g.tableName(model), 1)
	}
	if model != nil && g.rarely(6) {
		return head + " AS SELECT * FROM " + g.tableName(model)
	}
	t := &table{}
	var elements []string
	add := func(name, definition string) {
		elements = append(elements, g.quote(name)+" "+definition)
		base, _, _ := strings.Cut(strings.ToLower(strings.Fields(definition)[0]), "(")
		t.columns = append(t.columns, column{name: name, base: base})
	}
	if !g.rarely(60) {
		add("id", g.pick("INT PRIMARY KEY", "BIGINT UNSIGNED NOT NULL AUTO_INCREMENT PRIMARY KEY"))
	}
	for range g.between(1, 5) {
		add(g.newColumnName(t), g.definition(t))
	}
	for range oneOf(g, []int{0, 0, 1, 1, 2, 3}) {
		elements = append(elements, g.constraint(t))
	}
	if g.mariadb && g.rarely(4) {
		elements = append(elements, "s DATE, u DATE, PERIOD FOR p (s, u)"+when(g.chance(50), ", UNIQUE ("+g.columnName(t)+", p WITHOUT OVERLAPS)"))
	}
	versioned := g.mariadb && g.rarely(8)
	if versioned && g.chance(30) {
		elements = append(elements, "rs TIMESTAMP(6) AS ROW START, re TIMESTAMP(6) GENERATED ALWAYS AS ROW END INVISIBLE, PERIOD FOR SYSTEM_TIME (rs, re)")
	}
	return words(head, "("+strings.Join(elements, ", ")+g.hiddenColumn()+")", when(g.chance(50), g.tableOption()), when(g.chance(20), g.tableOption()),
		when(versioned, "WITH SYSTEM VERSIONING"), when(g.rarely(6), "/*!50100 PARTITION BY KEY ("+g.quote(t.columns[0].name)+") PARTITIONS 2 */"))
}

// hiddenColumn is a column in a comment, which only some servers run.
func (g *Generator) hiddenColumn() string {
	return when(g.rarely(8), " /*"+g.pick("!", "!50001", "!80000", "!99999", "M!100100", "M!999999", "T!", "")+" , z INT */")
}

func (g *Generator) tableOption() string {
	switch {
	case g.chance(60):
		return words(g.pick("", "DEFAULT"), g.charsetClause(g.charset(), g.pick("", "=")))
	case g.rarely(50):
		return g.pick("ENGINE=MyISAM", "ENGINE = 'InnoDB'", "ENGINE MEMORY", "CHARSET DEFAULT", "COLLATE DEFAULT", "STATS_PERSISTENT=DEFAULT MAX_ROWS 9",
			g.onMariaDB("`PAGE_COMPRESSED`='OFF' ")+"PACK_KEYS=1")
	}
	return g.pick("ENGINE=InnoDB", "COMMENT='a, b'", "ROW_FORMAT=DYNAMIC", "AUTO_INCREMENT=7")
}

func (g *Generator) position(t *table) string {
	return when(g.chance(40), g.pick("FIRST", "AFTER "+g.columnName(t), "AFTER "+g.columnName(t)))
}

func (g *Generator) alterClause(t *table) string {
	keyword := g.pick("", "COLUMN")
	switch n := g.between(0, 99); {
	case n < 20 && len(t.columns) < maxColumns:
		return words("ADD", keyword, g.ifMariaDB("IF NOT EXISTS"), g.quote(g.newColumnName(t)), g.definition(t), g.position(t))
	case n < 30:
		return words("DROP", keyword, g.ifMariaDB("IF EXISTS"), g.columnName(t))
	case n < 42:
		return words("MODIFY", keyword, g.ifMariaDB("IF EXISTS"), g.columnName(t), g.definition(t), g.position(t))
	case n < 52:
		return words("CHANGE", keyword, g.ifMariaDB("IF EXISTS"), g.columnName(t), g.quote(g.newColumnName(t)), g.definition(t), g.position(t))
	case n < 57 && g.version >= 80000:
		return words("RENAME COLUMN", g.ifMariaDB("IF EXISTS"), g.columnName(t), "TO", g.quote(g.newColumnName(t)))
	case n < 70:
		return "ADD " + g.constraint(t)
	case n < 76:
		return words("DROP", g.pick("KEY", "INDEX"), g.ifMariaDB("IF EXISTS"), g.indexName(t))
	case n < 80:
		return g.tableOption()
	case n < 83:
		charset := g.charset()
		return words("CONVERT TO CHARACTER SET", charset, when(g.related(40), "COLLATE "+g.collation(charset)))
	// MariaDB leaves the old table behind when it copies and renames one whose name needs escaping on disk.
	case (n < 85 || g.options.Everyday) && (!g.mariadb || slices.Contains(plainTables, t.name)):
		return words("RENAME", g.pick("", "TO", "AS"), g.newTableName())
	}
	return g.uncommonClause(t)
}

func (g *Generator) uncommonClause(t *table) string {
	a, b := g.columnName(t), g.columnName(t)
	fresh := g.quote(g.newColumnName(t))
	choices := []string{
		"DROP PRIMARY KEY", "DROP PRIMARY KEY", "FORCE", "ALGORITHM=COPY", "LOCK=SHARED", "DISABLE KEYS", "CONVERT TO CHARSET DEFAULT",
		words("RENAME INDEX", g.indexName(t), "TO", g.newIndexName()),
		words("ALTER", a, g.pick("DROP DEFAULT", "SET DEFAULT '1'")),
		words("ADD (", fresh, g.definition(t)+",", g.constraint(t), ")"),
		words("CHANGE", a, b, g.definition(t)+", CHANGE", b, a, g.definition(t)),
		words("DROP", a+", ADD", a, g.definition(t), g.position(t)),
		words("ADD", fresh, g.definition(t)+", ADD UNIQUE (", fresh, ")"),
		words("ADD", fresh, "INT REFERENCES absent (id) ON DELETE SET NULL"),
		words("DROP FOREIGN KEY", g.indexName(t)), words("ORDER BY", a+",", b),
	}
	if g.version >= 80023 {
		choices = append(choices, words("DROP CONSTRAINT", g.indexName(t)), words("RENAME COLUMN", a, "TO", b+", RENAME COLUMN", b, "TO", a))
	}
	if g.mysqlSince(80023) {
		choices = append(choices, words("ALTER COLUMN", a, "SET", g.pick("VISIBLE", "INVISIBLE")), words("ALTER INDEX", g.indexName(t), "INVISIBLE"))
	}
	if g.mariadb {
		choices = append(choices, "ADD SYSTEM VERSIONING", "DROP SYSTEM VERSIONING", "DROP PERIOD IF EXISTS FOR p",
			words("ADD", fresh, g.definition(t)+", MODIFY", fresh, g.definition(t), g.position(t)),
			words("ADD COLUMN IF NOT EXISTS", a, g.definition(t)), words("ALTER INDEX", g.indexName(t), "IGNORED"))
	}
	return oneOf(g, choices)
}

func (g *Generator) uncommonDDL(t, other *table) string {
	name, database := g.tableName(t), g.quote(oneOf(g, g.Databases()))
	choices := []string{
		words("ALTER DATABASE", g.pick("", database), g.charsetClause(g.charset(), "=")),
		words("ALTER SCHEMA", database, "DEFAULT CHARACTER SET", g.pick("DEFAULT", "utf8mb4")),
		words("CREATE DATABASE IF NOT EXISTS", database, "CHARSET koi8r"),
		words(g.pick("DROP DATABASE "+database, when(g.mariadb, "CHECK")+when(!g.mariadb, "OPTIMIZE")+" TABLE "+name, "ANALYZE TABLE "+name, "REPAIR TABLE "+name)),
		words("ALTER TABLE", name, "PARTITION BY KEY (", g.columnName(t), ") PARTITIONS 3"),
		words("ALTER TABLE", name, g.pick("", g.alterClause(t)), "REMOVE PARTITIONING"),
		words("ALTER TABLE", name, g.pick("TRUNCATE PARTITION p0, p1", "COALESCE PARTITION 1", "ADD PARTITION PARTITIONS 1")),
		words("ALTER TABLE", name, "EXCHANGE PARTITION p0 WITH TABLE", g.tableName(other)),
		g.pick("CREATE OR REPLACE VIEW v AS SELECT 1 AS one", "RENAME TABLE v TO w", "DROP VIEW IF EXISTS v, w"),
		g.pick("CREATE PROCEDURE p() BEGIN DROP TABLE book; CREATE TABLE book (x INT); END", "DROP PROCEDURE p"),
		g.pick("CREATE TRIGGER tr BEFORE INSERT ON "+name+" FOR EACH ROW SET @n = 1", "DROP TRIGGER tr"),
		g.pick("CREATE TEMPORARY TABLE scratch (n INT)", "ALTER TABLE scratch ADD m INT", "DROP TABLE scratch"),
	}
	if g.mariadb {
		choices = append(choices, g.pick("CREATE OR REPLACE SEQUENCE seq", "DROP SEQUENCE seq", "CREATE OR REPLACE DATABASE "+database+" COMMENT 'x'"))
	}
	return oneOf(g, choices)
}
