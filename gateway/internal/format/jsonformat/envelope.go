package jsonformat

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
	"github.com/sluice-cdc/sluice/schema"
)

func nameOf(table *change.Table) schema.Name {
	return schema.Name{Schema: table.Schema, Table: table.Name}
}

func originOf(table *change.Table) schema.Name {
	if table.Origin == nil {
		return nameOf(table)
	}
	return table.Origin.Name
}

// appendTable appends the keys from schema to version. Shape may be nil.
func appendTable(dst []byte, name, origin schema.Name, shape *change.Table, version int) []byte {
	dst = appendName(append(dst, ','), name)
	if origin != name && origin != (schema.Name{}) {
		dst = append(appendName(append(dst, `,"origin":{`...), origin), '}')
	}
	dst = append(dst, `,"key":[`...)
	if shape != nil {
		for i, column := range shape.Key {
			dst = appendText(comma(dst, i), shape.Columns[column].Name)
		}
	}
	return strconv.AppendInt(append(dst, `],"version":`...), int64(version), 10)
}

func appendName(dst []byte, name schema.Name) []byte {
	dst = appendText(append(dst, `"schema":`...), name.Schema)
	return appendText(append(dst, `,"table":`...), name.Table)
}

// appendTxn appends the keys ts, source and txn.
func appendTxn(dst []byte, txn *change.Txn, row uint64) []byte {
	dst = sqltext.AppendTimestamp(append(dst, `,"ts":"`...), txn.Time, sqltext.MaxScale)
	dst = appendText(append(dst, `","source":{"name":`...), txn.Source)
	dst = strconv.AppendUint(append(dst, `,"server_id":`...), uint64(txn.ServerID), 10)
	dst = appendText(append(dst, `,"file":`...), txn.File)
	dst = strconv.AppendUint(append(dst, `,"offset":`...), txn.Offset, 10)
	if txn.GTID != "" {
		dst = appendText(append(dst, `,"gtid":`...), txn.GTID)
	}
	dst = appendText(append(dst, `},"txn":{"id":`...), txn.ID)
	dst = strconv.AppendUint(append(dst, `,"row":`...), row, 10)
	return append(dst, `,"last":false}`...)
}

// appendCause appends the key cause, if there is one.
func appendCause(dst []byte, cause string) []byte {
	if cause == "" {
		return dst
	}
	return appendText(append(dst, `,"cause":`...), cause)
}

// appendText quotes a string that may hold any bytes, as SQL with a binary literal does.
func appendText(dst []byte, text string) []byte {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\ufffd")
	}
	return sqltext.AppendJSON(dst, []byte(text))
}

// comma appends the separator that goes before item i of a list.
func comma(dst []byte, i int) []byte {
	if i == 0 {
		return dst
	}
	return append(dst, ',')
}
