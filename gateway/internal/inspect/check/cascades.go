package check

import (
	"fmt"
	"regexp"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/selectrow"
)

const (
	cascadesNamed = 5

	// MySQL 5.7 and MariaDB open every table to answer these, so they are cut short rather than delay a start.
	cascadesQuery = `SELECT /*+ MAX_EXECUTION_TIME(500) */ DISTINCT CONCAT(CONSTRAINT_SCHEMA, '.', TABLE_NAME)
		FROM information_schema.REFERENTIAL_CONSTRAINTS
		WHERE (DELETE_RULE IN ('CASCADE', 'SET NULL') OR UPDATE_RULE IN ('CASCADE', 'SET NULL'))
		AND CONSTRAINT_SCHEMA NOT IN ('mysql', 'sys') ORDER BY 1`
	childrenQuery = `SET STATEMENT max_statement_time = 0.5 FOR SELECT DISTINCT TABLE_SCHEMA, TABLE_NAME
		FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL ORDER BY 1, 2 LIMIT 200`
)

var cascadeClause = regexp.MustCompile(`(?m)^\s*CONSTRAINT .* ON (DELETE|UPDATE) (CASCADE|SET NULL)`)

// findCascades lists the tables whose rows foreign keys change without the binlog showing it.
func (f *facts) findCascades(a *querier) (tables []string) {
	if f.variables["innodb_native_foreign_keys"] == "OFF" {
		return nil // MySQL 9.6 and later cascade above the engine, and log it
	}
	if !f.isMariaDB() {
		return a.column(cascadesQuery)
	}
	// MariaDB hides the rules in information_schema from an account that can only read.
	for _, child := range a.ask(childrenQuery) {
		schema, table := child["TABLE_SCHEMA"], child["TABLE_NAME"]
		definition := a.ask("SHOW CREATE TABLE " + selectrow.Quote(schema) + "." + selectrow.Quote(table))
		if len(definition) > 0 && cascadeClause.MatchString(definition[0]["Create Table"]) {
			tables = append(tables, schema+"."+table)
		}
	}
	return tables
}

func (f *facts) foreignKeys() Finding {
	if len(f.cascades) == 0 {
		return Finding{}
	}
	tables := fmt.Sprintf("%q", f.cascades[:min(len(f.cascades), cascadesNamed)])
	if more := len(f.cascades) - cascadesNamed; more > 0 {
		tables += fmt.Sprintf(" and %d more", more)
	}
	return warning(
		"the server does not log what cascading foreign keys change in "+tables,
		"have the application or the consumers make those changes, or use MySQL 9.6 or later with innodb_native_foreign_keys off")
}
