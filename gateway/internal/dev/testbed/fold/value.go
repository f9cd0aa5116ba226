package fold

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Value is a JSON value in a form that == compares exactly. Numbers are in plain decimal, and
// a string is its text after one leading quote.
type Value string

// Null is SQL NULL.
const Null Value = "null"

// Text is the Value of a JSON string.
func Text(text string) Value { return Value(`"` + text) }

// UnmarshalJSON implements json.Unmarshaler.
func (v *Value) UnmarshalJSON(data []byte) (err error) {
	switch *v = Value(data); {
	case data[0] == '"':
		var text string
		err = json.Unmarshal(data, &text)
		*v = Text(text)
	case data[0] == '[':
		var items []Value
		err = json.Unmarshal(data, &items)
		*v = array(items)
	case strings.ContainsAny(string(data), ".eE"):
		if number, ok := new(big.Rat).SetString(string(data)); ok {
			digits, _ := number.FloatPrec()
			*v = Value(number.FloatString(digits))
		}
	}
	return err
}

func array(items []Value) Value { return Value(fmt.Sprint(items)) }

func shortest(number float64, bits int) Value {
	return Value(strconv.FormatFloat(number, 'f', -1, bits))
}

// column turns values into the contract's spelling and back. It leans on the server, never on Sluice's decoder.
type column struct {
	name      string
	kind      string
	generated bool
}

// kindOf groups information_schema's data types by how they are spelled.
func kindOf(dataType string) string {
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "year":
		return "integer"
	case "date", "time", "datetime", "uuid", "inet4", "inet6":
		return "printed"
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "geometry", "point", "linestring", "polygon",
		"multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		return "bytes"
	}
	return dataType
}

func (c column) expression() string {
	switch name := quote(c.name); c.kind {
	case "integer":
		return "CAST(" + name + " + 0 AS CHAR)"
	case "bit":
		return "CAST(CAST(" + name + " AS UNSIGNED) AS CHAR)"
	case "decimal", "timestamp", "printed":
		return "CAST(" + name + " AS CHAR)"
	default:
		return name
	}
}

var zeroFill = regexp.MustCompile(`^0+(\d)`)

// valueOf takes what a prepared SELECT of the expression gives. Its protocol carries floats bit for bit.
func (c column) valueOf(selected any) Value {
	switch value := selected.(type) {
	case float32:
		return shortest(float64(value), 32)
	case float64:
		return shortest(value, 64)
	case []byte:
		return c.valueOfBytes(value)
	case nil:
		return Null
	}
	panic(fmt.Sprintf("fold: a %s column gave a %T", c.kind, selected))
}

func (c column) valueOfBytes(value []byte) Value {
	switch c.kind {
	case "integer", "bit":
		return Value(value)
	case "decimal":
		return Text(zeroFill.ReplaceAllString(string(value), "$1"))
	case "timestamp":
		if strings.HasPrefix(string(value), "0000") {
			return Text("0000-00-00T00:00:00Z")
		}
		return Text(strings.Replace(string(value), " ", "T", 1) + "Z")
	case "bytes":
		return Text(base64.StdEncoding.EncodeToString(value))
	case "vector":
		items := make([]Value, len(value)/4)
		for i := range items {
			items[i] = shortest(float64(math.Float32frombits(binary.LittleEndian.Uint32(value[4*i:]))), 32)
		}
		return array(items)
	case "enum", "set":
		labels := []string{string(value)}
		if c.kind == "set" {
			labels = strings.Split(labels[0], ",")
		}
		for i, label := range labels {
			if !utf8.ValidString(label) {
				labels[i] = fmt.Sprintf("x'%X'", label)
			}
		}
		return Text(strings.Join(labels, ","))
	}
	return Text(string(value))
}

// literal is SQL that stores the value. A misspelt value shows when the row is read back.
func (c column) literal(value Value) string {
	text, isText := strings.CutPrefix(string(value), `"`)
	switch {
	case value == Null:
		return "NULL"
	case c.kind == "bytes":
		data, _ := base64.StdEncoding.DecodeString(text)
		return fmt.Sprintf("X'%x'", data)
	case c.kind == "vector":
		var data []byte
		for item := range strings.FieldsSeq(strings.Trim(text, "[]")) {
			number, _ := strconv.ParseFloat(item, 32)
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(number)))
		}
		return fmt.Sprintf("X'%x'", data)
	case c.kind == "float":
		number, _ := strconv.ParseFloat(text, 32)
		return strconv.FormatFloat(number, 'e', -1, 64)
	case c.kind == "double":
		number, _ := strconv.ParseFloat(text, 64)
		return strconv.FormatFloat(number, 'e', -1, 64)
	case c.kind == "timestamp":
		text = strings.NewReplacer("T", " ", "Z", "").Replace(text)
	case !isText:
		return text
	}
	return fmt.Sprintf("CONVERT(X'%x' USING utf8mb4)", text)
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }
