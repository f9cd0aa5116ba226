package canalformat

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// valueStyle is one of Canal's ways to turn a value into text.
type valueStyle uint8

const (
	asText valueStyle = iota
	asInt
	asUint
	asYear
	asFloat
	asDouble
	asDecimal
	asBytes
	asBinary
	asEnum
	asSet
	asTimestamp
	asJSON
)

var styleOfKind = map[abi.Kind]valueStyle{
	abi.Int: asInt, abi.Uint: asUint, abi.Float: asFloat, abi.Double: asDouble, abi.Decimal: asDecimal,
	abi.Bytes: asBytes, abi.Vector: asBytes, abi.Timestamp: asTimestamp, abi.JSON: asJSON,
}

func styleOf(kind abi.Kind, base string) valueStyle {
	switch {
	case kind == abi.Uint && base == "year":
		return asYear
	case kind == abi.Bytes && base == "binary":
		return asBinary
	case base == "enum":
		return asEnum
	case base == "set":
		return asSet
	}
	return styleOfKind[kind]
}

// appendValue appends value as Canal prints it. Documents holds the binary form of JSON values.
func (c *column) appendValue(buf, value []byte, documents map[string][]byte) []byte {
	switch c.style {
	case asInt:
		return strconv.AppendInt(buf, int64(binary.LittleEndian.Uint64(value)), 10)
	case asUint, asYear:
		number := binary.LittleEndian.Uint64(value)
		if number == 0 && c.style == asYear {
			return append(buf, "0000"...)
		}
		return strconv.AppendUint(buf, number, 10)
	case asFloat:
		return appendJavaFloat(buf, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32)
	case asDouble:
		return appendJavaFloat(buf, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64)
	case asDecimal:
		return appendDecimal(buf, value)
	case asBytes:
		return appendLatin1(buf, value)
	case asBinary:
		return appendLatin1(buf, bytes.TrimRight(value, "\x00"))
	case asEnum:
		return c.appendOrdinal(buf, value)
	case asSet:
		return c.appendMask(buf, value)
	case asTimestamp:
		if string(value) == "0000-00-00T00:00:00Z" {
			return append(buf, c.zero...)
		}
		return appendTimestamp(buf, value, c.zone)
	case asJSON:
		return appendDocument(buf, value, documents[string(value)])
	case asText:
	}
	return append(buf, value...)
}

// appendJavaFloat prints as Float.toString and Double.toString do from Java 19 on.
func appendJavaFloat(buf []byte, number float64, bits int) []byte {
	start := len(buf)
	if size := math.Abs(number); size == 0 || size >= 1e-3 && size < 1e7 {
		buf = strconv.AppendFloat(buf, number, 'f', -1, bits)
		if bytes.IndexByte(buf[start:], '.') < 0 {
			buf = append(buf, ".0"...)
		}
		return buf
	}
	buf = strconv.AppendFloat(buf, number, 'E', -1, bits)
	if bytes.IndexByte(buf[start:], '.') < 0 {
		buf = strconv.AppendFloat(buf[:start], number, 'E', 1, bits)
	}
	mark := bytes.IndexByte(buf[start:], 'E')
	if mark < 0 { // NaN or an infinity, which only a plugin can make
		return buf
	}
	exponent, _ := strconv.Atoi(string(buf[start+mark+1:]))
	return strconv.AppendInt(buf[:start+mark+1], int64(exponent), 10)
}

// appendDecimal drops the digits after the last full group of nine if they are all zero: 10.00 is 10.0.
func appendDecimal(buf, text []byte) []byte {
	point := bytes.IndexByte(text, '.')
	if point < 0 {
		return append(buf, text...)
	}
	cut := len(text) - (len(text)-point-1)%9
	if len(bytes.TrimRight(text[cut:], "0")) > 0 {
		return append(buf, text...)
	}
	buf = append(buf, text[:cut]...)
	if cut == point+1 {
		buf = append(buf, '0')
	}
	return buf
}

func appendLatin1(buf, data []byte) []byte {
	for _, b := range data {
		buf = utf8.AppendRune(buf, rune(b))
	}
	return buf
}

// appendOrdinal prints an ENUM's number. Text that is no label came from a plugin, and stays.
func (c *column) appendOrdinal(buf, label []byte) []byte {
	if ordinal, ok := c.ordinals[string(label)]; ok {
		return strconv.AppendInt(buf, int64(ordinal+1), 10)
	}
	if len(label) == 0 {
		return append(buf, '0')
	}
	return append(buf, label...)
}

// appendMask prints a SET's bits. Text that is no list of labels came from a plugin, and stays.
func (c *column) appendMask(buf, labels []byte) []byte {
	if len(labels) == 0 {
		return append(buf, '0')
	}
	var mask uint64
	for label := range bytes.SplitSeq(labels, []byte{','}) {
		ordinal, ok := c.ordinals[string(label)]
		if !ok {
			return append(buf, labels...)
		}
		mask |= 1 << ordinal
	}
	return strconv.AppendUint(buf, mask, 10)
}

// appendTimestamp turns 2026-12-25T10:00:00.123Z into 2026-12-25 18:00:00.123.
func appendTimestamp(buf, text []byte, zone *time.Location) []byte {
	const dateSize, secondsSize = len(time.DateOnly), len(time.DateTime)
	if len(text) <= secondsSize || text[dateSize] != 'T' {
		return append(buf, text...)
	}
	start := len(buf)
	buf = append(buf, text[:len(text)-1]...)
	buf[start+dateSize] = ' '
	number := func(at int) int { return int(text[at]-'0')*10 + int(text[at+1]-'0') }
	if year := number(0)*100 + number(2); zone != time.UTC && year != 0 {
		local := time.Date(year, time.Month(number(5)), number(8), number(11), number(14), number(17), 0, time.UTC).In(zone)
		buf = append(local.AppendFormat(buf[:start], time.DateTime), text[secondsSize:len(text)-1]...)
	}
	return buf
}
