package canalformat

import (
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binjson"
)

var documentStyle = binjson.Style{
	String: appendDocumentString,
	Double: func(buf []byte, number float64) []byte { return appendJavaFloat(buf, number, 64) },
	Opaque: appendOpaque,
}

// appendDocument prints a JSON value from MySQL's binary form. One from a plugin or a snapshot has only its text.
func appendDocument(buf, text, binary []byte) []byte {
	if len(binary) > 0 {
		if printed, err := documentStyle.Append(buf, binary); err == nil {
			return printed
		}
	}
	return append(buf, text...)
}

func appendDocumentString(buf, text []byte) []byte {
	const digits = "0123456789abcdef"
	buf = append(buf, '"')
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch text = text[size:]; {
		case r == '"' || r == '\\':
			buf = append(buf, '\\', byte(r))
		case r == '\n':
			buf = append(buf, `\n`...)
		case r == '\r':
			buf = append(buf, `\r`...)
		case r == '\t':
			buf = append(buf, `\t`...)
		case r < ' ' || r >= 0x7F && r <= 0xA0:
			buf = append(buf, '\\', 'u', '0', '0', digits[r>>4], digits[r&15])
		default:
			buf = utf8.AppendRune(buf, r)
		}
	}
	return append(buf, '"')
}

func appendOpaque(buf []byte, value binjson.Opaque) ([]byte, error) {
	switch value.Type {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		var scratch [96]byte
		text, err := binjson.MySQL.Opaque(scratch[:0], value)
		return appendDecimal(buf, text), err
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		return binjson.MySQL.Opaque(buf, binjson.Opaque{Type: mysql.MYSQL_TYPE_DATETIME, Data: value.Data})
	case mysql.MYSQL_TYPE_TIME:
		return binjson.MySQL.Opaque(buf, value)
	}
	return appendDocumentString(buf, value.Data), nil
}
