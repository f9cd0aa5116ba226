// Package decode turns the rows events of a binlog into flat rows.
//
// Its functions take an event's body: what follows the 19-byte header, without the checksum.
// No error quotes a value.
package decode

import (
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Shape returns the shape of a table's decoded rows, which lack its hidden columns.
func Shape(table *schema.Table) *change.Table {
	shape := &change.Table{Table: abi.Table{Schema: table.Schema, Name: table.Table}, Origin: table}
	places := make([]int, len(table.Columns))
	for i := range table.Columns {
		column := &table.Columns[i]
		if column.Hidden {
			continue
		}
		places[i] = len(shape.Columns)
		shape.From = append(shape.From, i)
		shape.Columns = append(shape.Columns, abi.Column{Name: column.Name, Type: column.Type, Kind: kindOf(column), Nullable: column.Nullable})
	}
	for _, i := range table.Key {
		if !table.Columns[i].Hidden {
			shape.Key = append(shape.Key, places[i])
		}
	}
	return shape
}

// Narrow returns the shape of some of a shape's columns, which are sorted. It has a key only if they include all of that.
func Narrow(shape *change.Table, columns []int) *change.Table {
	narrow := &change.Table{Table: abi.Table{Schema: shape.Schema, Name: shape.Name}, Origin: shape.Origin}
	for _, i := range columns {
		narrow.Columns, narrow.From = append(narrow.Columns, shape.Columns[i]), append(narrow.From, shape.From[i])
	}
	for _, i := range shape.Key {
		narrow.Key = append(narrow.Key, slices.Index(columns, i))
	}
	if slices.Contains(narrow.Key, -1) {
		narrow.Key = nil
	}
	return narrow
}

// KindOf returns the kind of a type that is written as in a ddl message, such as "int unsigned".
func KindOf(sqlType string) (kind abi.Kind, known bool) {
	sqlType = strings.ToLower(strings.TrimSpace(sqlType))
	base := sqlType[:strings.IndexAny(sqlType+" ", "( ")]
	_, known = sqlTypes[base]
	return kindOf(&schema.Column{Base: base, Unsigned: strings.Contains(sqlType, " unsigned")}), known
}

func kindOf(column *schema.Column) abi.Kind {
	kind := sqlTypes[column.Base].kind
	switch {
	case kind == abi.Int && column.Unsigned:
		return abi.Uint
	case kind == 0: // New refuses such a column
		return abi.Bytes
	}
	return kind
}
