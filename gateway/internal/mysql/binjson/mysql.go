package binjson

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/charset"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
)

var (
	// MySQL prints what SELECT returns on MySQL 8.0 and later.
	MySQL = Style{String: appendString, Double: appendDoubleWithPoint, Opaque: lineBreak(`\n`).appendOpaque}
	// MySQL57 prints what SELECT returns on MySQL 5.7, where 1.0 is 1 and a long binary string has bare line breaks.
	MySQL57 = Style{String: appendString, Double: appendDouble, Opaque: lineBreak("\n").appendOpaque}
)

// Opaque is an SQL value inside a document, such as a DECIMAL, a time or a binary string.
type Opaque struct {
	Type byte // a MYSQL_TYPE code
	Data []byte
}

func appendString(dst, text []byte) []byte {
	if !utf8.Valid(text) {
		text = charset.UTF8.AppendUTF8(nil, text)
	}
	return sqltext.AppendJSON(dst, text)
}

func appendDoubleWithPoint(dst []byte, number float64) []byte {
	start := len(dst)
	dst = appendDouble(dst, number)
	if !bytes.ContainsAny(dst[start:], ".e") {
		dst = append(dst, ".0"...)
	}
	return dst
}

// appendDouble uses an exponent for numbers below 1e-15, and for whole numbers from 1e15.
func appendDouble(dst []byte, number float64) []byte {
	var room [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], number, 'e', -1, 64), []byte("e"))
	exponent, _ := strconv.Atoi(string(power))
	_, fraction, _ := bytes.Cut(mantissa, []byte("."))
	if exponent >= -15 && (exponent < 15 || len(fraction) > exponent) {
		return strconv.AppendFloat(dst, number, 'f', -1, 64)
	}
	return strconv.AppendInt(append(append(dst, mantissa...), 'e'), int64(exponent), 10)
}

// lineBreak is what separates lines of base64.
type lineBreak string

func (l lineBreak) appendOpaque(dst []byte, o Opaque) ([]byte, error) {
	switch o.Type {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		if len(o.Data) < 2 {
			return dst, errMalformed
		}
		return sqltext.AppendDecimal(dst, o.Data[2:], int(o.Data[0]), int(o.Data[1]))
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		if len(o.Data) != 8 {
			return dst, errMalformed
		}
		return append(appendTime(append(dst, '"'), o.Type, int64(binary.LittleEndian.Uint64(o.Data))), '"'), nil
	}
	dst = append(strconv.AppendInt(append(dst, `"base64:type`...), int64(o.Type), 10), ':')
	const bytesPerLine = 57
	data := o.Data
	for ; len(data) > bytesPerLine; data = data[bytesPerLine:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, data[:bytesPerLine]), l...)
	}
	return append(base64.StdEncoding.AppendEncode(dst, data), '"'), nil
}

func appendTime(dst []byte, sqlType byte, packed int64) []byte {
	if sqlType == mysql.MYSQL_TYPE_TIME {
		t := sqltext.UnpackTime(packed)
		return t.AppendTime(dst, sqltext.MaxScale)
	}
	t := sqltext.UnpackDateTime(packed)
	if sqlType == mysql.MYSQL_TYPE_DATE {
		return t.AppendDate(dst)
	}
	return t.AppendDateTime(dst, sqltext.MaxScale)
}
