package sink

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Table is one shape of a table in a target. It never changes, so pointers may key caches.
type Table struct {
	// Name is the table as the output publishes it, and Target is what Target.Name made of that.
	Name, Target schema.Name
	Columns      []Column
	// Key indexes Columns. It is empty only in a Transactional target. A row's key has no NULL.
	Key []int
	// FormerKeys are the columns of earlier keys, under which rows may still be stored.
	FormerKeys [][]Column
	// Dropped names the columns that the sink wrote before, and no longer does.
	Dropped []string
	// Own is set if the sink creates the table. In one that the user prepared, it may only add what is missing.
	Own bool
	// Shadow makes every method work on a second table, whose name the kind chooses, that is to replace this one.
	Shadow bool
}

// Column has the name that it is to have in the target.
type Column struct {
	abi.Column
	// Base is the type's first word, such as varchar.
	Base string
	// Length is the declared characters, bytes, bits, dimensions or digits, and Scale the digits after the point.
	Length, Scale int
}

var typeSyntax = regexp.MustCompile(`^\s*(\w*)(?:\((\d+)(?:,\s*(\d+))?\))?`)

// NewColumn takes a column's type apart.
func NewColumn(c abi.Column) Column {
	parts := typeSyntax.FindStringSubmatch(c.Type)
	column := Column{Column: c, Base: strings.ToLower(parts[1])}
	column.Length, _ = strconv.Atoi(parts[2])
	column.Scale, _ = strconv.Atoi(parts[3])
	if c.Kind >= abi.Time && c.Kind <= abi.Timestamp {
		column.Length, column.Scale = 0, column.Length
	}
	return column
}

// KeyColumns returns the columns that identify a row, which are all of them in a table without a key.
func (t *Table) KeyColumns() []Column {
	if len(t.Key) == 0 {
		return t.Columns
	}
	columns := make([]Column, len(t.Key))
	for n, i := range t.Key {
		columns[n] = t.Columns[i]
	}
	return columns
}

var placeholder = regexp.MustCompile(`\{[^{}]*\}`)

// Expand fills in {schema} and {table}, passing each through escape if that is not nil.
func Expand(template string, table schema.Name, escape func(string) string) (name string, err error) {
	name = placeholder.ReplaceAllStringFunc(template, func(word string) string {
		value, known := map[string]string{"{schema}": table.Schema, "{table}": table.Table}[strings.ToLower(word)]
		if !known {
			err = fmt.Errorf("target: %s is not known; use {schema} and {table}", word)
		}
		if escape != nil {
			return escape(value)
		}
		return value
	})
	return name, err
}

// ExpandPair is Expand for a target with two levels. A template without a dot names a table in the given schema.
func ExpandPair(template, defaultSchema string, table schema.Name) (name schema.Name, err error) {
	first, second, found := strings.Cut(template, ".")
	if !found {
		first, second = defaultSchema, template
	}
	if name.Schema, err = Expand(first, table, nil); err == nil {
		name.Table, err = Expand(second, table, nil)
	}
	if err == nil && (name.Schema == "" || name.Table == "") {
		err = fmt.Errorf("target: %q has an empty part; write it as in {schema}.{table}", template)
	}
	return name, err
}
