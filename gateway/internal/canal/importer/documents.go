package importer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pingcap/tidb/pkg/parser"
	"github.com/pingcap/tidb/pkg/parser/ast"
	_ "github.com/pingcap/tidb/pkg/parser/test_driver" // the parser needs it to read literals

	"github.com/sluice-cdc/sluice/schema"
)

// readDocuments reads a mapping of an Elasticsearch adapter.
func readDocuments(m *mapping) error {
	const at, setting = "esMapping.", "sinks.mappings."
	m.target = m.text(at+"_index", setting+"target")
	table, fields, err := plainSelect(m.text(at+"sql", "sinks.tables, and "+setting+"columns and rename"))
	id, f := m.text(at+"_id", setting+"key"), m.files[0]
	switch {
	case err != nil:
		return fmt.Errorf("its sql %w, and a sink copies plain columns of one table. %s", err, keepAdapter)
	case len(f.keysUnder(at+"relations")) > 0:
		return errors.New("a sink writes no parent and child relations. " + keepAdapter)
	case len(f.keysUnder(at+"objFields")) > 0:
		return errors.New("a sink does not split or parse text as objFields does. " + keepAdapter)
	case m.flag(at+"syncByTimestamp", "nothing, since it is off", false):
		return errors.New("syncByTimestamp makes it ignore the changes. Remove that key, and import again")
	case id == "" && m.peek(at+"pk") != "":
		return errors.New("with pk it patches documents that another program made, and a sink writes whole ones. " + keepAdapter)
	case m.target == "" || !slices.ContainsFunc(fields, func(f field) bool { return f.name == id }):
		return errors.New("it needs an _index, and an _id that its sql selects. Add them, and import again")
	}
	if m.source = table; table.Schema == "" {
		url := jdbcURL.FindStringSubmatch(m.adapter.text(m.dataSource()+"url", "the database of the tables in esMapping.sql"))
		if url == nil || url[4] == "" {
			return errors.New("its dataSourceKey leads to no URL with a database. Write the table as database.table in its sql, and import again")
		}
		m.source.Schema = url[4]
	}
	if m.flag(at+"upsert", "nothing: a sink always writes the whole document", false) {
		m.warn("unlike upsert, a sink replaces the whole document, so it removes fields that another program wrote")
	}
	skips := list(m.text(at+"skips", setting+"columns"))
	for _, key := range f.items(at + "skips") {
		skips = append(skips, m.text(key, setting+"columns"))
	}
	var key field
	for _, selected := range fields {
		if selected.name == id {
			key = selected
		} else if !slices.Contains(skips, selected.name) {
			m.columns, err = append(m.columns, selected.column), cmp.Or(err, m.writeAs(selected.column, selected.name))
		}
	}
	// A sink always writes the key as a field too, and no field may be called _id.
	if m.key = []string{key.column}; !slices.ContainsFunc(m.columns, equalFold(key.column)) {
		if key.name == "_id" {
			key.name = key.column
		}
		m.columns, err = slices.Insert(m.columns, 0, key.column), cmp.Or(err, m.writeAs(key.column, key.name))
	}
	for _, column := range m.columns {
		if name := m.names[column]; escapedInField.MatchString(name) {
			return fmt.Errorf("a sink escapes a dot, a percent sign or a leading _ in a field's name, so queries on %s would find nothing. Give it another name and import again, or keep the adapter running for it", name)
		}
	}
	return err
}

var escapedInField = regexp.MustCompile(`^_|[.%]`)

func equalFold(a string) func(string) bool {
	return func(b string) bool { return strings.EqualFold(a, b) }
}

// field is a column that is selected under a name.
type field struct{ column, name string }

// plainSelect takes apart a SELECT of one table's columns. Its error says what else the statement has.
func plainSelect(sql string) (table schema.Name, fields []field, err error) {
	unparsed := errors.New("is not a SELECT that Sluice can read")
	defer func() {
		if recover() != nil { // the parser panics on a number of very many digits
			err = unparsed
		}
	}()
	statement, err := parser.New().ParseOneStmt(sql, "", "")
	query, ok := statement.(*ast.SelectStmt)
	if err != nil || !ok || query.From == nil {
		return table, nil, unparsed
	}
	from, ok := query.From.TableRefs.Left.(*ast.TableSource)
	if !ok || query.From.TableRefs.Right != nil {
		return table, nil, errors.New("has a join")
	}
	name, ok := from.Source.(*ast.TableName)
	if !ok || query.With != nil {
		return table, nil, errors.New("has a subquery")
	}
	if query.Where != nil || query.GroupBy != nil || query.Having != nil || query.Limit != nil || query.Distinct {
		return table, nil, errors.New("filters or groups the rows")
	}
	for _, selected := range query.Fields.Fields {
		column, ok := selected.Expr.(*ast.ColumnNameExpr)
		if !ok {
			return table, nil, errors.New("has an expression or a *")
		}
		fields = append(fields, field{column.Name.Name.O, cmp.Or(selected.AsName.O, column.Name.Name.O)})
	}
	return schema.Name{Schema: name.Schema.O, Table: name.Name.O}, fields, nil
}
