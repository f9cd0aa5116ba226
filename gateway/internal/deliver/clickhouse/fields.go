package clickhouse

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// exactPrefix names the column that has the text of a value that its own column cannot hold, and is otherwise empty.
const exactPrefix = "_exact_"

var reservedName = regexp.MustCompile(`^_+(version$|deleted$|row_exists$|block_number$|block_offset$|part$|part_index$|partition_id$|sample_factor$|exact_)`)

// storedName keeps a column apart from the sink's own and from ClickHouse's.
func storedName(name string) string {
	if reservedName.MatchString(name) {
		return "_" + name
	}
	return name
}

// field is a column as the target holds it. It writes and reads RowBinary.
type field struct {
	source sink.Column
	name   string
	dataType
	// exact says that the table has the column with exactPrefix, which then follows this one.
	exact bool
}

// fields reads how a table holds its columns now. RowBinary does not name its types, so a stale view would store wrong values.
func (c *target) fields(ctx context.Context, t *sink.Table) ([]*field, error) {
	columns, err := c.columns(ctx, tableName(t))
	if err != nil {
		return nil, err
	} else if len(columns) == 0 {
		return nil, fmt.Errorf("the table %s was dropped in the target", tableName(t))
	}
	fields := make([]*field, len(t.Columns))
	for i, source := range t.Columns {
		name := storedName(source.Name)
		f := &field{source: source, name: name, dataType: columns[name].dataType}
		if _, f.exact = columns[exactPrefix+name]; !f.suits(source, c.zone) {
			return nil, fmt.Errorf("the column %s of %s was dropped or changed in the target", name, tableName(t))
		}
		fields[i] = f
	}
	return fields, nil
}

func keyFields(t *sink.Table, fields []*field) (key []*field) {
	for _, i := range t.Key {
		key = append(key, fields[i])
	}
	return key
}

func columnList(fields []*field) string {
	var names []string
	for _, f := range fields {
		if names = append(names, quoteName(f.name)); f.exact {
			names = append(names, quoteName(exactPrefix+f.name))
		}
	}
	return strings.Join(names, ", ")
}

// append adds a value, and reports whether the field holds it.
func (f *field) append(dst []byte, v sink.Value) (_ []byte, held bool) {
	if v.State != abi.Present {
		return f.appendBlank(dst), f.nullable || f.family == vector
	}
	if f.nullable {
		dst = append(dst, 0)
	}
	switch dst, held = f.appendNearest(dst, v.Text); {
	case !f.exact:
		return dst, held
	case held:
		return append(dst, 0), true
	}
	return appendText(dst, v.Text), f.lossy() && v.Text != ""
}

// appendBlank adds NULL, or some value if the type has no NULL.
func (f *field) appendBlank(dst []byte) []byte {
	switch {
	case f.nullable:
		dst = append(dst, 1)
	case f.family == enum:
		dst = appendInteger(dst, slices.Min(slices.Collect(maps.Values(f.labels))), f.size)
	default:
		dst = append(dst, make([]byte, max(f.size, 1))...)
	}
	if f.exact {
		dst = append(dst, 0)
	}
	return dst
}

// appendNearest adds a value of the type, and reports whether that is the given one.
func (f *field) appendNearest(dst []byte, value string) ([]byte, bool) {
	switch f.family {
	case integer:
		n, ok := parseInteger(value, f.size, f.signed)
		return appendInteger(dst, n, f.size), ok
	case enum:
		n, ok := f.labels[value]
		return appendInteger(dst, n, f.size), ok
	case float:
		return appendFloat(dst, value, f.source.Kind, f.size)
	case decimal:
		return f.appendDecimal(dst, value)
	case date, instant:
		n, ok := f.parseTime(value)
		return appendInteger(dst, n, f.size), ok
	case vector:
		return appendVector(dst, value)
	default:
		return appendText(dst, value), true
	}
}

func appendText(dst []byte, value string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

func (f *field) read(r *reader) sink.Value {
	v := sink.Null
	if !f.nullable || r.bytes(1)[0] == 0 {
		v = f.readNative(r)
	}
	if f.exact {
		if exact := r.text(); exact != "" {
			return sink.Value{Text: exact}
		}
	}
	return v
}

func (f *field) readNative(r *reader) sink.Value {
	switch f.family {
	case text:
		return sink.Value{Text: r.text()}
	case vector:
		return formatVector(r.bytes(4 * r.length()))
	default:
		return sink.Value{Text: f.format(r.bytes(f.size))}
	}
}

// format spells a value of a fixed size.
func (f *field) format(raw []byte) string {
	switch f.family {
	case float:
		return formatFloat(raw, f.source.Kind)
	case decimal:
		return f.formatDecimal(raw)
	case date, instant:
		return f.formatTime(toInteger(raw, f.signed))
	}
	n := toInteger(raw, f.signed)
	for label, number := range f.labels {
		if number == n {
			return label
		}
	}
	if f.signed {
		return strconv.FormatInt(n, 10)
	}
	return strconv.FormatUint(uint64(n), 10)
}

// literal spells in SQL what appendNearest stores for a value.
func (f *field) literal(value string) string {
	raw, _ := f.appendNearest(nil, value)
	switch {
	case f.family == integer:
		return value
	case f.family == float && toFloat(raw) != 0 && math.Abs(toFloat(raw)) < 1e-300: // an old server cannot read the smallest numbers
		return fmt.Sprintf("%g * %g", toFloat(raw)*0x1p100, 0x1p-100)
	case f.family == float: // as a Float64, which is what the server takes a number for
		return strconv.FormatFloat(toFloat(raw), 'e', -1, 64)
	case f.family == enum, f.family == date, f.family == instant && !f.signed:
		return strconv.FormatInt(toInteger(raw, f.signed), 10)
	case f.family == instant:
		return fmt.Sprintf("toDateTime64('%s', %d, 'UTC')", f.toTime(toInteger(raw, true)).Format("2006-01-02 15:04:05.999999999"), f.scale)
	}
	return quoteText(value)
}
