package mongodb

import (
	"bytes"
	"strconv"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// appendValue appends a field. A value that its column's BSON type cannot hold exactly is stored as its text.
func appendValue(dst []byte, field string, c *sink.Column, v sink.Value) []byte {
	if v.State != abi.Present {
		return bsoncore.AppendNullElement(dst, field)
	}
	switch c.Kind {
	case abi.Int, abi.Uint:
		if n, err := strconv.ParseInt(v.Text, 10, 64); err == nil {
			return appendInteger(dst, field, n, isNarrow(c))
		}
		fallthrough
	case abi.Decimal:
		if d, ok := parseDecimal(v.Text); ok {
			high, low := d.GetBytes()
			return bsoncore.AppendDecimal128Element(dst, field, high, low)
		}
	case abi.Float, abi.Double:
		// A FLOAT becomes the double that is spelled the same, so that a query for 0.1 finds it.
		if f, err := strconv.ParseFloat(v.Text, 64); err == nil {
			return bsoncore.AppendDoubleElement(dst, field, f)
		}
	case abi.Bytes:
		dst = bsoncore.AppendInt32(bsoncore.AppendHeader(dst, bsoncore.TypeBinary, field), int32(len(v.Text)))
		return append(append(dst, bson.TypeBinaryGeneric), v.Text...)
	case abi.Date, abi.DateTime, abi.Timestamp:
		if layout := timeLayout(c); len(layout) == len(v.Text) {
			if moment, err := time.Parse(layout, v.Text); err == nil {
				return bsoncore.AppendDateTimeElement(dst, field, moment.UnixMilli())
			}
		}
	case abi.JSON:
		return appendJSON(dst, field, v.Text)
	case abi.Vector:
		if with, ok := appendVector(dst, field, v.Text); ok {
			return with
		}
	}
	return bsoncore.AppendStringElement(dst, field, v.Text)
}

// isNarrow reports whether all values of an integer column fit in 32 bits.
func isNarrow(c *sink.Column) bool {
	switch c.Base {
	case "tinyint", "smallint", "mediumint", "year":
		return true
	case "bit":
		return c.Length < 32
	}
	return c.Base == "int" && c.Kind == abi.Int
}

var (
	dateTimeLayouts  = []string{time.DateTime, time.DateTime + ".0", time.DateTime + ".00", time.DateTime + ".000"}
	timestampLayouts = []string{"2006-01-02T15:04:05Z", "2006-01-02T15:04:05.0Z", "2006-01-02T15:04:05.00Z", "2006-01-02T15:04:05.000Z"}
)

// timeLayout is empty for a column that is finer than BSON's milliseconds. All its values are texts, so that they sort together.
func timeLayout(c *sink.Column) string {
	switch {
	case c.Scale > 3:
		return ""
	case c.Kind == abi.Date:
		return time.DateOnly
	case c.Kind == abi.Timestamp:
		return timestampLayouts[c.Scale]
	}
	return dateTimeLayouts[c.Scale]
}

func appendVector(dst []byte, field, text string) (with []byte, ok bool) {
	start, dst := bsoncore.AppendArrayElementStart(dst, field)
	for i, part := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(`[,]"`, r) }) {
		f, err := strconv.ParseFloat(part, 64)
		if err != nil {
			return nil, false
		}
		dst = bsoncore.AppendDoubleElement(dst, strconv.Itoa(i), f)
	}
	return end(dst, start), true
}

// readValue undoes appendValue. It returns Absent for what that would not have stored.
func readValue(c *sink.Column, stored bson.RawValue) sink.Value {
	var v sink.Value
	switch kind := stored.Type; {
	case kind == bson.TypeNull:
		return sink.Null
	case c.Kind == abi.JSON:
		v.Text = string(spellJSON(nil, stored))
	case kind == bson.TypeString:
		v.Text = stored.StringValue()
	case kind == bson.TypeInt32, kind == bson.TypeInt64:
		// Either width will do, so that a column can grow without a new copy.
		if v.Text = strconv.FormatInt(stored.AsInt64(), 10); c.Kind <= abi.Uint {
			return v
		}
	case kind == bson.TypeDecimal128:
		if exact := exactNumber(stored); exact != nil {
			_, exponent, _ := stored.Decimal128().BigInt()
			v.Text = exact.FloatString(max(c.Scale, -exponent))
		}
	case kind == bson.TypeDouble:
		v.Text = strings.Trim(spellFloat(stored.Double(), c.Kind), `"`)
	case kind == bson.TypeBinary:
		_, data := stored.Binary()
		v.Text = string(data)
	case kind == bson.TypeDateTime:
		v.Text = stored.Time().UTC().Format(timeLayout(c))
	case kind == bson.TypeArray:
		values, _ := stored.Array().Values()
		var parts []string
		for _, value := range values {
			f, _ := value.DoubleOK()
			parts = append(parts, spellFloat(f, abi.Float))
		}
		v.Text = "[" + strings.Join(parts, ",") + "]"
	}
	if again := encode(c, v); again.Type != stored.Type || !bytes.Equal(again.Value, stored.Value) {
		return sink.Absent
	}
	return v
}

func encode(c *sink.Column, v sink.Value) bson.RawValue {
	return bson.RawElement(appendValue(nil, "", c, v)).Value()
}

// readKey is readValue for a part of an _id, where numbers of all types are equal if their values are.
func readKey(c *sink.Column, stored bson.RawValue) sink.Value {
	v := readValue(c, stored)
	if v.State != abi.Absent {
		return v
	}
	exact := exactNumber(stored)
	if exact == nil {
		return sink.Absent
	}
	if v = (sink.Value{Text: exact.FloatString(c.Scale)}); c.Kind == abi.Float || c.Kind == abi.Double {
		f, _ := exact.Float64()
		v.Text = spellFloat(f, c.Kind)
	}
	if own := exactNumber(encode(c, v)); own == nil || own.Cmp(exact) != 0 {
		return sink.Absent
	}
	return v
}
