package selectrow

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/charset"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// encoder appends a value that is not NULL. It reports false if the value is of another type.
type encoder func(dst []byte, v *mysql.FieldValue) ([]byte, bool)

func encoderOf(kind abi.Kind, scale int) encoder {
	switch kind {
	case abi.Int, abi.Uint:
		return appendInteger
	case abi.Float:
		return appendFloat
	case abi.Double:
		return appendDouble
	case abi.Decimal:
		return appendDecimal
	case abi.Text, abi.JSON:
		return appendText
	case abi.Time, abi.DateTime:
		return fraction(scale).appendTime
	case abi.Timestamp:
		return fraction(scale).appendTimestamp
	default:
		return appendBytes
	}
}

func isString(v *mysql.FieldValue) bool { return v.Type == mysql.FieldValueTypeString }

func appendInteger(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
	return binary.LittleEndian.AppendUint64(dst, v.AsUint64()), v.Type == mysql.FieldValueTypeSigned || v.Type == mysql.FieldValueTypeUnsigned
}

func appendFloat(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.AsFloat64()))), v.Type == mysql.FieldValueTypeFloat
}

func appendDouble(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
	return binary.LittleEndian.AppendUint64(dst, v.AsUint64()), v.Type == mysql.FieldValueTypeFloat
}

func appendBits(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
	return binary.LittleEndian.AppendUint64(dst, mysql.BFixedLengthInt(v.AsString())), isString(v)
}

// appendDecimal takes off the padding of ZEROFILL.
func appendDecimal(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
	text := v.AsString()
	for len(text) > 1 && text[0] == '0' && text[1] != '.' {
		text = text[1:]
	}
	return append(dst, text...), isString(v)
}

func appendText(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
	return charset.UTF8.AppendUTF8(dst, v.AsString()), isString(v)
}

func appendBytes(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
	return append(dst, v.AsString()...), isString(v)
}

// binaryLabels encodes the labels of a binary ENUM or SET as schema.Column does.
func binaryLabels(base string) encoder {
	return func(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
		labels := [][]byte{v.AsString()}
		if base == "set" {
			labels = bytes.Split(labels[0], []byte(","))
		}
		for i, label := range labels {
			if !utf8.Valid(label) {
				labels[i] = fmt.Appendf(nil, "x'%X'", label)
			}
		}
		return append(dst, bytes.Join(labels, []byte(","))...), isString(v)
	}
}

// fraction is the number of digits after the seconds.
type fraction int

// appendTime takes the server's text or go-mysql's, which has six digits or none, and NUL for a plus sign.
func (f fraction) appendTime(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
	whole, digits, _ := bytes.Cut(bytes.TrimPrefix(v.AsString(), []byte{0}), []byte("."))
	if dst = append(dst, whole...); f > 0 {
		digits = digits[:min(len(digits), int(f))]
		dst = append(append(append(dst, '.'), digits...), "000000"[:int(f)-len(digits)]...)
	}
	return dst, isString(v)
}

func (f fraction) appendTimestamp(dst []byte, v *mysql.FieldValue) ([]byte, bool) {
	const dateLength = len("2026-12-25")
	text := v.AsString()
	if !isString(v) || len(text) <= dateLength {
		return dst, false
	}
	if text[0] == '0' {
		return append(dst, "0000-00-00T00:00:00Z"...), true
	}
	start := len(dst)
	dst, _ = f.appendTime(dst, v)
	dst[start+dateLength] = 'T'
	return append(dst, 'Z'), true
}
