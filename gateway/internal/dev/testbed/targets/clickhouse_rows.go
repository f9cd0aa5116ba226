package targets

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var (
	clickhouseEscape   = strings.NewReplacer(`\`, `\\`, "`", "\\`", "\t", `\t`, "\n", `\n`, "\r", `\r`)
	clickhouseUnescape = strings.NewReplacer(`\\`, `\`, `\'`, "'", `\t`, "\t", `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\b`, "\b", `\f`, "\f")
	clickhouseReserved = regexp.MustCompile(`^_+(version$|deleted$|row_exists$|block_number$|block_offset$|part$|part_index$|partition_id$|sample_factor$|exact_)`)
	clickhouseSize     = regexp.MustCompile(`^(\w*)(?:\((\d+)(?:,(\d+))?\))?`)
)

func clickhouseQuote(name string) string { return "`" + clickhouseEscape.Replace(name) + "`" }

func clickhouseTable(schema, table string) string {
	return clickhouseQuote(schema) + "." + clickhouseQuote(table)
}

func clickhouseColumn(c abi.Column) string {
	if clickhouseReserved.MatchString(c.Name) {
		return "_" + c.Name
	}
	return c.Name
}

// clickhouseParts takes a MySQL type apart.
func clickhouseParts(c abi.Column) (base string, first, second int) {
	parts := clickhouseSize.FindStringSubmatch(c.Type)
	first, _ = strconv.Atoi(parts[2])
	second, _ = strconv.Atoi(parts[3])
	return parts[1], first, second
}

// lines runs a query, and returns its fields. NULL is nil.
func (s *clickhouse) lines(ctx context.Context, sql string) (lines [][]*string, err error) {
	reply, err := s.post(ctx, []byte(sql+" FORMAT TabSeparated"))
	for line := range strings.Lines(reply) {
		var fields []*string
		for field := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\t") {
			if field == `\N` {
				fields = append(fields, nil)
			} else {
				fields = append(fields, new(clickhouseUnescape.Replace(field)))
			}
		}
		lines = append(lines, fields)
	}
	return lines, err
}

func (s *clickhouse) Rows(ctx context.Context, table *abi.Table) ([]Row, error) {
	name := clickhouseTable(table.Schema, table.Name)
	described, err := s.lines(ctx, "DESCRIBE TABLE "+name)
	if err != nil {
		return nil, clickhouseUnlessMissing(err)
	}
	types := map[string]string{}
	for _, line := range described {
		types[*line[0]] = *line[1]
	}
	var selected []string
	for _, c := range table.Columns {
		column, exact := clickhouseColumn(c), "''"
		value := clickhouseQuote(column)
		// The bits of a float, as the server's own text may lose one.
		switch stored := types[column]; {
		case stored == "Array(Float32)":
			value = "arrayStringConcat(arrayMap(_exact_ -> toString(reinterpretAsUInt32(reinterpretAsString(_exact_))), " + value + "), ',')"
		case strings.Contains(stored, "Float"):
			value = "reinterpretAsUInt64(reinterpretAsString(" + value + "))"
		}
		if types["_exact_"+column] != "" {
			exact = clickhouseQuote("_exact_" + column)
		}
		selected = append(selected, value, exact)
	}
	lines, err := s.lines(ctx, "SELECT "+strings.Join(selected, ", ")+" FROM "+name+" FINAL WHERE _deleted = 0")
	rows := make([]Row, len(lines))
	for n, line := range lines {
		rows[n] = Row{}
		for i, c := range table.Columns {
			value, exact := line[2*i], line[2*i+1]
			if *exact != "" {
				value = exact
			} else if stored := types[clickhouseColumn(c)]; value != nil && !strings.Contains(stored, "String") {
				value = clickhouseText(c, *value)
			}
			rows[n][c.Name] = value
		}
	}
	return rows, clickhouseUnlessMissing(err)
}

func clickhouseUnlessMissing(err error) error {
	if err != nil && regexp.MustCompile(`^Code: (60|81)\b`).MatchString(err.Error()) {
		return nil
	}
	return err
}

// clickhouseText spells a value of one of the server's own types as a message does.
func clickhouseText(c abi.Column, text string) *string {
	_, first, second := clickhouseParts(c)
	withScale := func(scale int) string {
		whole, fraction, _ := strings.Cut(text, ".")
		fraction = strings.TrimRight(fraction, "0")
		return strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", max(scale-len(fraction), 0)), ".")
	}
	switch c.Kind {
	case abi.Float, abi.Double:
		text = clickhouseFloat(text, c.Kind)
	case abi.Decimal:
		text = withScale(second)
	case abi.Date, abi.DateTime, abi.Timestamp:
		// The old server prints the first day and second of 1970 as a zero date.
		text = strings.Replace(withScale(first), "0000-00-00", "1970-01-01", 1)
		if c.Kind == abi.Timestamp {
			text = strings.Replace(text, " ", "T", 1) + "Z"
		}
	case abi.Vector:
		if text == "" && c.Nullable {
			return nil
		}
		var numbers []string
		for bits := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			numbers = append(numbers, clickhouseFloat(bits, abi.Float))
		}
		text = "[" + strings.Join(numbers, ",") + "]"
	default:
	}
	return &text
}

func clickhouseFloat(text string, kind abi.Kind) string {
	bits, _ := strconv.ParseUint(text, 10, 64)
	var number any = math.Float64frombits(bits)
	if kind == abi.Float {
		number = math.Float32frombits(uint32(bits))
	}
	if spelled, err := json.Marshal(number); err == nil {
		return string(spelled)
	}
	return map[string]string{"NaN": `"NaN"`, "+Inf": `"Infinity"`, "-Inf": `"-Infinity"`}[fmt.Sprint(number)]
}

func (s *clickhouse) columnType(c abi.Column) string {
	base, first, second := clickhouseParts(c)
	name := "String"
	switch {
	case c.Kind == abi.Vector:
		return "Array(Float32)"
	case c.Kind == abi.Int || c.Kind == abi.Uint:
		bits := map[string]string{"tinyint": "8", "smallint": "16", "year": "16", "mediumint": "32", "int": "32", "bigint": "64", "bit": "64"}[base]
		name = map[abi.Kind]string{abi.Int: "Int", abi.Uint: "UInt"}[c.Kind] + bits
	case c.Kind == abi.Float || c.Kind == abi.Double:
		name = map[abi.Kind]string{abi.Float: "Float32", abi.Double: "Float64"}[c.Kind]
	case c.Kind == abi.Decimal && (first <= 38 || !s.old):
		name = fmt.Sprintf("Decimal(%d, %d)", first, second)
	case c.Kind == abi.Date:
		name = map[bool]string{true: "Date", false: "Date32"}[s.old]
	case c.Kind == abi.DateTime || c.Kind == abi.Timestamp:
		name = map[bool]string{true: "DateTime('UTC')", false: fmt.Sprintf("DateTime64(%d, 'UTC')", first)}[s.old]
	}
	if c.Nullable {
		return "Nullable(" + name + ")"
	}
	return name
}

func (s *clickhouse) create(ctx context.Context, table schema.Name, columns, key []string) error {
	sql := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s, _version UInt64, _deleted UInt8) ENGINE = ReplacingMergeTree(_version) ORDER BY (%s)",
		clickhouseTable(table.Schema, table.Table), strings.Join(columns, ", "), strings.Join(key, ", "))
	if !s.old {
		sql += " SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"
	}
	return s.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+clickhouseQuote(table.Schema), sql)
}

// Load takes only the dates that ClickHouse's types hold, and cuts their fractions on the old server.
func (s *clickhouse) Load(ctx context.Context, table *abi.Table, next func() []Row) error {
	const rowsInBlock = 100_000
	var names, columns, key []string
	var writers []func([]byte, string) []byte
	for _, c := range table.Columns {
		names = append(names, clickhouseQuote(clickhouseColumn(c)))
		columns = append(columns, names[len(names)-1]+" "+s.columnType(c))
		writers = append(writers, s.writer(c))
	}
	for _, i := range table.Key {
		key = append(key, names[i])
	}
	if err := s.create(ctx, schema.Name{Schema: table.Schema, Table: table.Name}, columns, key); err != nil {
		return err
	}
	head := fmt.Appendf(nil, "INSERT INTO %s (%s) FORMAT TabSeparated\n", clickhouseTable(table.Schema, table.Name), strings.Join(names, ", "))
	body, count := slices.Clone(head), 0
	for {
		rows := next()
		for _, row := range rows {
			for i, c := range table.Columns {
				if value := row[c.Name]; value == nil {
					body = append(body, "\\N\t"...)
				} else {
					body = append(writers[i](body, *value), '\t')
				}
			}
			body[len(body)-1] = '\n'
		}
		if count += len(rows); count >= rowsInBlock || rows == nil && count > 0 {
			if _, err := s.post(ctx, body); err != nil {
				return err
			}
			body, count = body[:len(head)], 0
		}
		if rows == nil {
			return nil
		}
	}
}

func (s *clickhouse) writer(c abi.Column) func(dst []byte, text string) []byte {
	if c.Kind == abi.DateTime || c.Kind == abi.Timestamp {
		return func(dst []byte, text string) []byte {
			if s.old {
				text = text[:len("2026-12-25 10:00:00")]
			}
			return append(dst, strings.TrimSuffix(text, "Z")...)
		}
	}
	return func(dst []byte, text string) []byte { return append(dst, clickhouseEscape.Replace(text)...) }
}
