package mongodb

import (
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	// rawJSON is the only field of a document that holds, as text, JSON for which BSON has no form. fieldName never returns it.
	rawJSON = "%json"
	// maxDepth leaves room within the 100 levels that a document may have.
	maxDepth = 90
)

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// appendJSON appends a JSON column's document as nested BSON.
func appendJSON(dst []byte, field, text string) []byte {
	d := decoders.Get().(*jsontext.Decoder)
	defer decoders.Put(d)
	// BSON's null stands for SQL's NULL here.
	if d.Reset(strings.NewReader(text)); d.PeekKind() != 'n' {
		if with, err := appendNext(dst, field, d); err == nil {
			if _, err = d.ReadToken(); errors.Is(err, io.EOF) {
				return with
			}
		}
	}
	return appendRaw(dst, field, text)
}

func appendRaw(dst []byte, field, text string) []byte {
	start, dst := bsoncore.AppendDocumentElementStart(dst, field)
	return end(bsoncore.AppendStringElement(dst, rawJSON, text), start)
}

func appendNext(dst []byte, field string, d *jsontext.Decoder) ([]byte, error) {
	if kind := d.PeekKind(); d.StackDepth() >= maxDepth && (kind == '{' || kind == '[') {
		text, err := d.ReadValue()
		return appendRaw(dst, field, string(text)), err
	}
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case 'n':
		return bsoncore.AppendNullElement(dst, field), nil
	case 't', 'f':
		return bsoncore.AppendBooleanElement(dst, field, token.Bool()), nil
	case '"':
		return bsoncore.AppendStringElement(dst, field, token.String()), nil
	case '0':
		return appendNumber(dst, field, token.String()), nil
	case '[':
		return appendMembers(bsoncore.AppendHeader(dst, bsoncore.TypeArray, field), d, ']')
	}
	return appendMembers(bsoncore.AppendHeader(dst, bsoncore.TypeEmbeddedDocument, field), d, '}')
}

func appendMembers(dst []byte, d *jsontext.Decoder, closing jsontext.Kind) (_ []byte, err error) {
	start, dst := bsoncore.ReserveLength(dst)
	for i := 0; d.PeekKind() != closing; i++ {
		field := strconv.Itoa(i)
		if closing == '}' {
			key, err := d.ReadToken()
			if err != nil {
				return nil, err
			}
			field = fieldName(key.String())
		}
		if dst, err = appendNext(dst, field, d); err != nil {
			return nil, err
		}
	}
	_, err = d.ReadToken()
	return end(dst, start), err
}

// appendNumber takes the first type that gives the number back unchanged.
func appendNumber(dst []byte, field, text string) []byte {
	fractional := strings.ContainsAny(text, ".eE")
	if !fractional {
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			return appendInteger(dst, field, n, true)
		}
	} else if f, err := strconv.ParseFloat(text, 64); err == nil && significant(strconv.FormatFloat(f, 'e', -1, 64)) == significant(text) {
		return bsoncore.AppendDoubleElement(dst, field, f)
	}
	// spellDecimal must write an integer for an integer, and for nothing else.
	d, ok := parseDecimal(text)
	if _, exponent, _ := d.BigInt(); ok && fractional == (exponent < 0) {
		high, low := d.GetBytes()
		return bsoncore.AppendDecimal128Element(dst, field, high, low)
	}
	return appendRaw(dst, field, text)
}

// spellJSON undoes appendJSON, with MySQL's spacing. It writes null for the types that JSON lacks.
func spellJSON(dst []byte, v bson.RawValue) []byte {
	switch v.Type {
	case bson.TypeBoolean:
		return strconv.AppendBool(dst, v.Boolean())
	case bson.TypeString:
		return sqltext.AppendJSON(dst, []byte(v.StringValue()))
	case bson.TypeInt32, bson.TypeInt64:
		return strconv.AppendInt(dst, v.AsInt64(), 10)
	case bson.TypeDecimal128:
		return append(dst, spellDecimal(v)...)
	case bson.TypeDouble:
		text := strings.Replace(spellFloat(v.Double(), abi.Double), "e+", "e", 1)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}
		return append(dst, text...)
	case bson.TypeArray:
		return append(spellMembers(append(dst, '['), v), ']')
	case bson.TypeEmbeddedDocument:
		if text, ok := v.Document().Lookup(rawJSON).StringValueOK(); ok {
			return append(dst, text...)
		}
		return append(spellMembers(append(dst, '{'), v), '}')
	}
	return append(dst, "null"...)
}

// spellDecimal writes a long integer in full, since with an exponent it could come back as a double.
func spellDecimal(v bson.RawValue) string {
	digits, exponent, err := v.Decimal128().BigInt()
	if err == nil && exponent > 0 {
		return digits.String() + strings.Repeat("0", exponent)
	}
	return v.Decimal128().String()
}

func spellMembers(dst []byte, v bson.RawValue) []byte {
	members, _ := bson.Raw(v.Value).Elements()
	for i, member := range members {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if v.Type == bson.TypeEmbeddedDocument {
			key, _ := url.PathUnescape(member.Key())
			dst = append(sqltext.AppendJSON(dst, []byte(key)), ": "...)
		}
		dst = spellJSON(dst, member.Value())
	}
	return dst
}
