package clickhouse

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

type family int

const (
	unknown family = iota
	text
	enum
	integer
	float
	decimal
	date
	instant
	vector
)

// dataType is a type of ClickHouse, taken apart.
type dataType struct {
	spelling string
	family   family
	nullable bool
	// size is the bytes of a value, or 0 if they vary.
	size   int
	signed bool
	// digits is a Decimal's precision, and scale the digits after the point.
	digits, scale int
	zone          string
	labels        map[string]int64
}

var (
	wrapper   = regexp.MustCompile(`(?s)^(Nullable|LowCardinality)\((.*)\)$`)
	typeParts = regexp.MustCompile(`^([A-Za-z]+)(\d*)(?:\((\d*)(?:, )?(\d*)(?:'(.*)')?)?`)
	enumLabel = regexp.MustCompile(`('(?:[^'\\]|\\.)*') = (-?\d+)`)
)

func parseType(spelling string) dataType {
	if parts := wrapper.FindStringSubmatch(spelling); parts != nil {
		d := parseType(parts[2])
		d.spelling, d.nullable = spelling, d.nullable || parts[1] == "Nullable"
		return d
	}
	d, parts := dataType{spelling: spelling}, typeParts.FindStringSubmatch(spelling)
	if parts == nil {
		return d
	}
	bits, _ := strconv.Atoi(parts[2])
	first, _ := strconv.Atoi(parts[3])
	switch name := parts[1]; {
	case name == "String":
		d.family = text
	case (name == "Int" || name == "UInt") && bits <= 64:
		d.family, d.size, d.signed = integer, bits/8, name == "Int"
	case name == "Bool":
		d.family, d.size, d.labels = enum, 1, map[string]int64{"0": 0, "1": 1}
	case name == "Enum":
		d.family, d.size, d.signed, d.labels = enum, bits/8, true, map[string]int64{}
		for _, label := range enumLabel.FindAllStringSubmatch(spelling, -1) {
			d.labels[unquote(label[1])], _ = strconv.ParseInt(label[2], 10, 64)
		}
	case name == "Float":
		d.family, d.size = float, bits/8
	case name == "Decimal":
		wider, _ := slices.BinarySearch([]int{9, 18, 38}, first)
		d.family, d.size, d.digits = decimal, 4<<wider, first
		d.scale, _ = strconv.Atoi(parts[4])
	case name == "Date":
		d.family, d.size, d.signed = date, cmp.Or(bits/8, 2), bits > 0
	case name == "DateTime":
		d.family, d.size, d.signed, d.scale, d.zone = instant, cmp.Or(bits/8, 4), bits > 0, first, parts[5]
	case spelling == "Array(Float32)":
		d.family = vector
	}
	return d
}

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "year": 16, "mediumint": 32, "int": 32}

// chooseType returns the type that the sink gives a column.
func chooseType(c sink.Column, modern bool) dataType {
	name := "String"
	switch {
	case c.Kind == abi.Int:
		name = fmt.Sprint("Int", cmp.Or(integerBits[c.Base], 64))
	case c.Kind == abi.Uint:
		name = fmt.Sprint("UInt", cmp.Or(integerBits[c.Base], 64))
	case c.Kind == abi.Float:
		name = "Float32"
	case c.Kind == abi.Double:
		name = "Float64"
	case c.Kind == abi.Decimal && c.Length > 0 && (c.Length <= 38 || modern && c.Length <= 76):
		name = fmt.Sprintf("Decimal(%d, %d)", c.Length, c.Scale)
	case c.Kind == abi.Date && modern:
		name = "Date32"
	case c.Kind == abi.Date:
		name = "Date"
	case (c.Kind == abi.DateTime || c.Kind == abi.Timestamp) && modern:
		name = fmt.Sprintf("DateTime64(%d, 'UTC')", c.Scale)
	case c.Kind == abi.DateTime || c.Kind == abi.Timestamp:
		name = "DateTime('UTC')"
	case c.Kind == abi.Vector && !strings.Contains(c.Name, "."): // with a dot, an array is a part of a Nested column
		return parseType("Array(Float32)")
	}
	if c.Nullable {
		name = "Nullable(" + name + ")"
	}
	return parseType(name)
}

// lossy reports whether MySQL has values that the type lacks, however it is declared.
func (d *dataType) lossy() bool { return d.family == date || d.family == instant || d.family == vector }

// covers reports whether the type has each value of another, and gives it back with the same text.
func (d *dataType) covers(other dataType) bool {
	switch {
	case d.family != other.family || d.scale != other.scale || other.nullable && !d.nullable:
		return false
	case d.family == integer && d.signed != other.signed:
		return d.signed && d.size > other.size
	case d.family == integer || d.family == decimal:
		return d.size >= other.size && d.digits >= other.digits
	}
	return d.size == other.size && d.zone == other.zone
}

// suits reports whether a column's values may be stored in the type. Each of them is still checked.
func (d *dataType) suits(c sink.Column, serverZone string) bool {
	switch d.family {
	case text:
		return true
	case integer, enum:
		return c.Kind == abi.Int || c.Kind == abi.Uint || c.Kind == abi.Text || c.Kind == abi.Decimal && c.Scale == 0
	case float:
		return c.Kind == abi.Float || c.Kind == abi.Double && d.size == 8
	case decimal:
		return c.Kind == abi.Int || c.Kind == abi.Uint || c.Kind == abi.Decimal
	case date:
		return c.Kind == abi.Date
	case instant:
		// A DATETIME has no zone. In any other than UTC it would show another time of day.
		utc := slices.Contains([]string{"UTC", "UCT", "GMT", "Universal", "Zulu"}, strings.TrimPrefix(cmp.Or(d.zone, serverZone), "Etc/"))
		return c.Kind == abi.Timestamp || c.Kind == abi.DateTime && utc
	case vector:
		return c.Kind == abi.Vector
	default:
		return false
	}
}
