package baseline_test

import (
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/schema"
)

// The oracle reads definitions from information_schema and SHOW INDEX, and shares no code with the schema package.
// Both sides are written as lines of text, which compare and print well.

func selectAll(t *testing.T, db *sql.DB, query string) (all [][]string) {
	t.Helper()
	rows, err := db.Query(query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	defer func() { _ = rows.Close() }()
	names, _ := rows.Columns()
	for rows.Next() {
		values, row := make([]any, len(names)), make([]string, len(names))
		for i := range values {
			values[i] = new(sql.NullString)
		}
		if err := rows.Scan(values...); err != nil {
			t.Fatal(err)
		}
		for i, value := range values {
			row[i] = value.(*sql.NullString).String
		}
		all = append(all, row)
	}
	if err := rows.Err(); err != nil {
		t.Fatal(err)
	}
	return all
}

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

var threeBytes = regexp.MustCompile(`^utf8(_|$)`)

func mb3(name string) string { return threeBytes.ReplaceAllString(name, "utf8mb3$1") }

// shownType drops what information_schema cannot show of a label: characters beyond three bytes, and binary ones.
func shownType(spelled, charset string) string {
	if charset == "binary" {
		return spelled[:4]
	}
	return strings.ReplaceAll(strings.Map(func(r rune) rune {
		if r > 0xFFFF {
			return '?'
		}
		return r
	}, spelled), "????", "?")
}

func serverDefinition(t *testing.T, db *sql.DB, name schema.Name) (lines []string) {
	t.Helper()
	nullable, rowEnd := map[string]bool{}, ""
	where := tableIs("TABLE_SCHEMA", name)
	for _, c := range selectAll(t, db, `SELECT COLUMN_NAME, COLUMN_TYPE, DATA_TYPE, IS_NULLABLE, CHARACTER_SET_NAME,
		GENERATION_EXPRESSION, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE, DATETIME_PRECISION, COLLATION_NAME
		FROM information_schema.COLUMNS WHERE `+where+" ORDER BY ORDINAL_POSITION") {
		length, scale := "0", "0"
		switch c[2] {
		case "char", "varchar", "binary", "varbinary":
			length = c[6]
		case "bit":
			length = c[7]
		case "decimal":
			length, scale = c[7], c[8]
		case "time", "datetime", "timestamp":
			scale = c[9]
		case "enum", "set":
			if c[4] == "" {
				c[4], c[10] = "binary", "binary"
			}
		}
		if nullable[c[0]] = c[3] == "YES"; c[5] == "ROW END" {
			rowEnd = c[0]
		}
		unsigned := !strings.Contains(c[1], "'") && strings.Contains(c[1], "unsigned")
		lines = append(lines, fmt.Sprintf("%s: %s (%s %s,%s) %s unsigned=%t null=%t generated=%t",
			c[0], shownType(c[1], c[4]), c[2], length, scale, mb3(c[4])+" "+mb3(c[10]), unsigned, nullable[c[0]], c[5] != ""))
	}
	collation := selectAll(t, db, "SELECT TABLE_COLLATION FROM information_schema.TABLES WHERE "+where)[0][0]
	lines = append(lines, "charset "+mb3(strings.Split(collation, "_")[0])+" "+mb3(collation))
	return slices.Concat(lines, serverForeignKeys(t, db, name), serverIndexes(t, db, name, nullable, rowEnd))
}

func tableIs(schemaColumn string, name schema.Name) string {
	escape := strings.NewReplacer(`\`, `\\`, "'", "''").Replace
	return fmt.Sprintf("%s = '%s' AND TABLE_NAME = '%s'", schemaColumn, escape(name.Schema), escape(name.Table))
}

func serverForeignKeys(t *testing.T, db *sql.DB, name schema.Name) (lines []string) {
	parts := selectAll(t, db, "SELECT CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME"+
		" FROM information_schema.KEY_COLUMN_USAGE WHERE REFERENCED_TABLE_NAME IS NOT NULL AND "+tableIs("TABLE_SCHEMA", name)+" ORDER BY ORDINAL_POSITION")
	if parts == nil {
		return nil
	}
	actions := map[string]string{"CASCADE": schema.Cascade, "SET NULL": schema.SetNull}
	for _, row := range selectAll(t, db, "SELECT CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE "+tableIs("CONSTRAINT_SCHEMA", name)) {
		key := schema.ForeignKey{Name: row[0], OnDelete: actions[row[1]], OnUpdate: actions[row[2]]}
		for _, part := range parts {
			if part[0] == key.Name {
				key.Parent = schema.Name{Schema: part[2], Table: part[3]}
				key.Columns, key.ParentColumns = append(key.Columns, part[1]), append(key.ParentColumns, part[4])
			}
		}
		lines = append(lines, foreignKeyLine(key))
	}
	slices.Sort(lines)
	return lines
}

func foreignKeyLine(key schema.ForeignKey) string {
	return fmt.Sprintf("foreign key %s %s to %s %s delete=%s update=%s", key.Name, strings.ToLower(fmt.Sprintf("%q", key.Columns)),
		key.Parent, strings.ToLower(fmt.Sprintf("%q", key.ParentColumns)), key.OnDelete, key.OnUpdate)
}

func serverIndexes(t *testing.T, db *sql.DB, name schema.Name, nullable map[string]bool, rowEnd string) (lines []string) {
	var order []string
	parts, unique := map[string][]string{}, map[string]bool{}
	for _, row := range selectAll(t, db, "SHOW INDEX FROM "+backquote(name.Schema)+"."+backquote(name.Table)) {
		index, column := row[2], row[4]
		if !slices.Contains(order, index) {
			order = append(order, index)
		}
		if _, listed := nullable[column]; column == "" || listed && column != rowEnd {
			parts[index] = append(parts[index], column)
		}
		unique[index] = row[1] == "0"
	}
	key := "key [] primary=false"
	for _, index := range slices.Backward(order) {
		lines = append(lines, fmt.Sprintf("index %s %q unique=%t", index, parts[index], unique[index]))
		if unique[index] && !slices.ContainsFunc(parts[index], func(column string) bool { return column == "" || nullable[column] }) {
			key = fmt.Sprintf("key %q primary=%t", parts[index], index == "PRIMARY")
		}
	}
	slices.Sort(lines)
	return append(lines, key)
}

func trackedDefinition(table *schema.Table) (lines []string) {
	if table.Unknown != "" {
		return []string{"unknown: " + table.Unknown}
	}
	rowEnd := "none"
	for _, c := range table.Columns {
		if c.Base == "vector" {
			c.Length = 0
		}
		if c.RowEnd {
			rowEnd = c.Name
		}
		if !c.Hidden {
			lines = append(lines, fmt.Sprintf("%s: %s (%s %d,%d) %s unsigned=%t null=%t generated=%t",
				c.Name, shownType(c.Type, c.Charset), c.Base, c.Length, c.Scale, c.Charset+" "+c.Collation, c.Unsigned, c.Nullable, c.Generated))
		}
	}
	lines = append(lines, "charset "+table.Charset+" "+table.Collation)
	columns := len(lines)
	for _, key := range table.ForeignKeys {
		lines = append(lines, foreignKeyLine(key))
	}
	for _, index := range table.Indexes {
		var parts []string
		for _, part := range index.Parts {
			if part.Column != rowEnd {
				parts = append(parts, part.Column)
			}
		}
		lines = append(lines, fmt.Sprintf("index %s %q unique=%t", index.Name, parts, index.Unique))
	}
	slices.Sort(lines[columns:])
	var key []string
	for _, i := range table.Key {
		key = append(key, table.Columns[i].Name)
	}
	return append(lines, fmt.Sprintf("key %q primary=%t", key, table.PrimaryKey))
}
