package selectrow

import (
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const binaryCollation = 63

// ForFields returns the converter for any query, given its result's fields. A result does not carry
// the declared lengths and labels, so a column's Type is only the nearest SQL type.
func ForFields(fields []*mysql.Field) *Converter {
	c := &Converter{}
	for _, field := range fields {
		column := abi.Column{Name: string(field.Name), Nullable: field.Flag&mysql.NOT_NULL_FLAG == 0}
		scale := min(int(field.Decimal), sqltext.MaxScale)
		column.Type, column.Kind = typeOf(field, scale)
		encode := encoderOf(column.Kind, scale)
		if field.Type == mysql.MYSQL_TYPE_BIT {
			encode = appendBits
		}
		c.Columns, c.encoders = append(c.Columns, column), append(c.encoders, encode)
	}
	return c
}

type sqlType struct {
	name string
	kind abi.Kind
}

var fieldTypes = map[byte]sqlType{
	mysql.MYSQL_TYPE_TINY: {"tinyint", abi.Int}, mysql.MYSQL_TYPE_SHORT: {"smallint", abi.Int}, mysql.MYSQL_TYPE_INT24: {"mediumint", abi.Int},
	mysql.MYSQL_TYPE_LONG: {"int", abi.Int}, mysql.MYSQL_TYPE_LONGLONG: {"bigint", abi.Int},
	mysql.MYSQL_TYPE_YEAR: {"year", abi.Uint}, mysql.MYSQL_TYPE_BIT: {"bit(64)", abi.Uint},
	mysql.MYSQL_TYPE_FLOAT: {"float", abi.Float}, mysql.MYSQL_TYPE_DOUBLE: {"double", abi.Double},
	mysql.MYSQL_TYPE_DECIMAL: {"decimal", abi.Decimal}, mysql.MYSQL_TYPE_NEWDECIMAL: {"decimal", abi.Decimal},
	mysql.MYSQL_TYPE_DATE: {"date", abi.Date}, mysql.MYSQL_TYPE_NEWDATE: {"date", abi.Date}, mysql.MYSQL_TYPE_TIME: {"time", abi.Time},
	mysql.MYSQL_TYPE_DATETIME: {"datetime", abi.DateTime}, mysql.MYSQL_TYPE_TIMESTAMP: {"timestamp", abi.Timestamp},
	mysql.MYSQL_TYPE_JSON: {"json", abi.JSON}, mysql.MYSQL_TYPE_VECTOR: {"vector", abi.Vector}, mysql.MYSQL_TYPE_GEOMETRY: {"geometry", abi.Bytes},
}

func typeOf(field *mysql.Field, scale int) (string, abi.Kind) {
	t, ok := fieldTypes[field.Type]
	switch {
	case !ok && field.Charset == binaryCollation:
		return "longblob", abi.Bytes
	case !ok:
		return "longtext", abi.Text
	case t.kind == abi.Int && field.Flag&mysql.UNSIGNED_FLAG != 0:
		return t.name + " unsigned", abi.Uint
	case t.kind == abi.Decimal:
		return fmt.Sprintf("decimal(65,%d)", field.Decimal), t.kind
	case t.kind >= abi.Time && t.kind <= abi.Timestamp && scale > 0:
		return fmt.Sprintf("%s(%d)", t.name, scale), t.kind
	}
	return t.name, t.kind
}
