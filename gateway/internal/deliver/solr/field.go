package solr

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// class is what a field does to a value.
type class uint8

const (
	classOther class = iota // such as a location: Solr parses the text, and may give back another
	classString
	classText
	classBinary
	classDate
	classInteger
	classReal
	classBool
)

// maxTerm is the longest string that Lucene indexes.
const maxTerm = 32766

var classes = map[string]class{
	"Str": classString, "Text": classText, "SortableText": classText, "Binary": classBinary, "Bool": classBool,
	"DatePoint": classDate, "IntPoint": classInteger, "LongPoint": classInteger, "FloatPoint": classReal, "DoublePoint": classReal,
	"TrieDate": classDate, "TrieInt": classInteger, "TrieLong": classInteger, "TrieFloat": classReal, "TrieDouble": classReal,
}

func classOf(d definition) class {
	return classes[strings.TrimSuffix(d.Class[strings.LastIndex(d.Class, ".")+1:], "Field")]
}

// field is where a column goes.
type field struct {
	sink.Column
	name, typeName string
	class          class
	bits           int
	// layout is how a message spells the column, if that is a date.
	layout string
	// own says that the sink made the field.
	own, stored, hasDefault bool
}

func newField(c sink.Column, name string, d definition) field {
	f := field{Column: c, name: name, typeName: d.Type, class: classOf(d), bits: 64, own: ownTypes[d.Type] != "", stored: *d.Stored, hasDefault: d.Default != nil}
	if strings.Contains(d.Class, "Int") || strings.Contains(d.Class, "Float") {
		f.bits = 32
	}
	fraction := strings.TrimSuffix("."+strings.Repeat("0", c.Scale), ".")
	switch c.Kind {
	case abi.Date:
		f.layout = time.DateOnly
	case abi.DateTime:
		f.layout = time.DateTime + fraction
	case abi.Timestamp:
		f.layout = "2006-01-02T15:04:05" + fraction + "Z07:00"
	}
	return f
}

// nearest returns the value closest to text that the field can hold, if it has one.
func (f *field) nearest(text string) (string, bool) {
	switch f.class {
	case classString:
		return text, len(text) <= maxTerm || f.typeName != "sluice_string"
	case classBinary:
		return text, f.Kind == abi.Bytes
	case classInteger:
		whole, fraction, _ := strings.Cut(text, ".")
		number, err := strconv.ParseInt(whole, 10, f.bits)
		return strconv.FormatInt(number, 10), err == nil && strings.Trim(fraction, "0") == ""
	case classReal:
		number, err := strconv.ParseFloat(text, f.bits)
		if number == 0 {
			return strconv.FormatFloat(number, 'f', 1, 64), err == nil // Solr loses the sign of -0, and cannot parse 0e+00
		}
		return strconv.FormatFloat(number, 'e', -1, 64), err == nil && !math.IsNaN(number) && !math.IsInf(number, 0)
	case classBool:
		truth, err := strconv.ParseBool(text)
		return strconv.FormatBool(truth), err == nil
	case classDate:
		layout := f.layout
		if layout == "" {
			layout = time.RFC3339
		}
		moment, err := time.Parse(layout, text)
		return moment.UTC().Format("2006-01-02T15:04:05.999Z"), err == nil && moment.Year() > 0
	}
	return text, true
}

// restore spells what the field holds as a message would. It fails if that cannot be told from the field alone.
func (f *field) restore(held string) (string, bool) {
	switch f.class {
	case classOther:
		return "", false
	case classReal:
		number, err := strconv.ParseFloat(held, f.bits)
		return f.spell(number), err == nil
	case classBool:
		if held == "true" {
			return "1", true
		}
		return "0", held == "false"
	case classDate:
		moment, err := time.Parse(time.RFC3339, held)
		return moment.Format(f.layout), err == nil && f.layout != ""
	}
	return held, held != "" // a schemaless core drops empty strings
}

func (f *field) spell(number float64) string {
	if f.Kind == abi.Decimal {
		text := strconv.FormatFloat(number, 'f', -1, f.bits)
		whole, fraction, _ := strings.Cut(text, ".")
		if len(fraction) >= f.Scale {
			return text
		}
		return whole + "." + fraction + strings.Repeat("0", f.Scale-len(fraction))
	}
	var value any = number
	if f.bits == 32 {
		value = float32(number)
	}
	text, _ := json.Marshal(value) // it spells numbers as messages do, and NaN as nothing
	return string(text)
}

// bare reports whether the field's values are sent without quotes.
func (f *field) bare() bool {
	return f.class >= classInteger || f.class == classOther && f.Kind == abi.Vector
}
