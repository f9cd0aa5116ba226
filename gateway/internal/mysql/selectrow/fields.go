package selectrow

import (
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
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
		column.Type = typeOf(field, scale)
		column.Kind, _ = decode.KindOf(column.Type)
		encode := encoderOf(column.Kind, scale)
		if field.Type == mysql.MYSQL_TYPE_BIT {
			encode = appendBits
		}
		c.Columns, c.encoders = append(c.Columns, column), append(c.encoders, encode)
	}
	return c
}

var fieldTypes = map[byte]string{
	mysql.MYSQL_TYPE_TINY: "tinyint", mysql.MYSQL_TYPE_SHORT: "smallint", mysql.MYSQL_TYPE_INT24: "mediumint",
	mysql.MYSQL_TYPE_LONG: "int", mysql.MYSQL_TYPE_LONGLONG: "bigint",
	mysql.MYSQL_TYPE_YEAR: "year", mysql.MYSQL_TYPE_BIT: "bit(64)",
	mysql.MYSQL_TYPE_FLOAT: "float", mysql.MYSQL_TYPE_DOUBLE: "double",
	mysql.MYSQL_TYPE_DECIMAL: "decimal", mysql.MYSQL_TYPE_NEWDECIMAL: "decimal",
	mysql.MYSQL_TYPE_DATE: "date", mysql.MYSQL_TYPE_NEWDATE: "date", mysql.MYSQL_TYPE_TIME: "time",
	mysql.MYSQL_TYPE_DATETIME: "datetime", mysql.MYSQL_TYPE_TIMESTAMP: "timestamp",
	mysql.MYSQL_TYPE_JSON: "json", mysql.MYSQL_TYPE_VECTOR: "vector", mysql.MYSQL_TYPE_GEOMETRY: "geometry",
}

func typeOf(field *mysql.Field, scale int) string {
	name := fieldTypes[field.Type]
	switch kind, known := decode.KindOf(name); {
	case !known && field.Charset == binaryCollation:
		return "longblob"
	case !known:
		return "longtext"
	case kind == abi.Int && field.Flag&mysql.UNSIGNED_FLAG != 0:
		return name + " unsigned"
	case kind == abi.Decimal:
		return fmt.Sprintf("decimal(65,%d)", field.Decimal)
	case kind >= abi.Time && kind <= abi.Timestamp && scale > 0:
		return fmt.Sprintf("%s(%d)", name, scale)
	}
	return name
}
