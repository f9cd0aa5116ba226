package jsonformat

import (
	"strconv"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/schema"
)

func (f *jsonFormat) DDL(out *format.Buffer, txn *change.Txn, ddl *change.DDL, version int) {
	isStatement := ddl.Kind == change.Statement
	data := []byte(`{"op":"ddl"`)
	if isStatement {
		data = []byte(`{"op":"statement"`)
	}
	data = appendTxn(appendTable(data, ddl.Name, ddl.Origin, ddl.Table, version), txn, 0)
	data = appendCause(data, ddl.Cause)
	if !isStatement {
		data = appendText(append(data, `,"kind":`...), ddl.Kind)
	}
	data = appendText(append(data, `,"sql":`...), ddl.SQL)
	if ddl.WholeSQL != "" {
		data = append(data, `,"sql_truncated":true`...)
	}
	data = appendText(append(data, `,"default_schema":`...), ddl.DefaultSchema)
	data = appendText(append(data, `,"sql_mode":`...), ddl.SQLMode)
	if ddl.RenamedFrom != (schema.Name{}) {
		data = append(appendName(append(data, `,"renamed_from":{`...), ddl.RenamedFrom), '}')
	}
	if ddl.RowsChanged {
		data = append(data, `,"rows_changed":true`...)
	}
	if ddl.Table != nil {
		data = appendColumns(data, ddl.Table)
	}
	format.Broadcast(out, f.output, ddl.Name, append(data, '}'))
}

func appendColumns(dst []byte, table *change.Table) []byte {
	dst = append(dst, `,"columns":[`...)
	for i, column := range table.Columns {
		dst = appendText(append(comma(dst, i), `{"name":`...), column.Name)
		dst = appendText(append(dst, `,"type":`...), column.Type)
		dst = append(strconv.AppendBool(append(dst, `,"nullable":`...), column.Nullable), '}')
	}
	return append(dst, ']')
}
