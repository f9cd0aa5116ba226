package clickhouse

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/schema"
)

func nines(whole, fraction int) string {
	return strings.Repeat("9", whole) + "." + strings.Repeat("9", fraction)
}

var edgeValues = map[string][]string{
	"tinyint":          {"-128", "0", "127"},
	"tinyint unsigned": {"0", "255"},
	"smallint":         {"-32768", "32767"},
	"mediumint":        {"-8388608", "8388607"},
	"int unsigned":     {"4294967295"},
	"bigint":           {"-9223372036854775808", "-1", "9223372036854775807"},
	"bit(64)":          {"0", "18446744073709551615"},
	"year":             {"0", "2155"},
	"float":            {"-0", "0.1", "1e-45", "3.4028235e+38", "-16777216"},
	"double":           {"-0", "0.1", "5e-324", "1.7976931348623157e+308", "100000000000000000000", "2.2250738585072014e-308"},
	"decimal(5,5)":     {"0.00000", "-0.00001", "0.99999"},
	"decimal(18,0)":    {"0", "-999999999999999999", "100"},
	"decimal(38,10)":   {nines(28, 10), "-" + nines(28, 10), "1.5000000000"},
	"decimal(65,30)":   {nines(35, 30), "-" + nines(35, 30), "0." + strings.Repeat("0", 30), "-18446744073709551616." + strings.Repeat("0", 30)},
	"text":             {"", "a", "A", "a ", "a\x00b", "书😀", "'\\`\"\n\t\r%:", `\N`, "\n"},
	"blob":             {"\xff\x00\xfe", strings.Repeat("\x00\xff", 1<<19)},
	"json":             {"null", `{"": 1.0, "a.b": 18446744073709551616}`},
	"time(3)":          {"-838:59:59.000", "00:00:00.001"},
	"date": {"0000-00-00", "0000-01-01", "1899-12-31", "1900-01-01", "1969-12-31", "1970-01-01", "2024-02-29", "2023-02-29", "2023-02-28",
		"2026-00-00", "2026-01-00", "2026-01-01", "2105-12-31", "2106-01-01", "2149-06-07", "2299-12-31", "2300-01-01", "9999-12-31"},
	"datetime": {"0000-00-00 00:00:00", "1000-01-01 00:00:00", "1900-01-01 00:00:00", "1970-01-01 00:00:00", "2026-02-31 10:00:00",
		"2105-12-31 23:59:59", "2299-12-31 23:59:59", "9999-12-31 23:59:59"},
	"datetime(6)": {"0000-00-00 00:00:00.000000", "1900-01-01 00:00:00.000001", "1969-12-31 23:59:59.250000", "2026-12-25 10:00:00.000000",
		"2026-12-25 10:00:00.000001", "2299-12-31 23:59:59.999999", "9999-12-31 23:59:59.999999"},
	"timestamp(3)": {"0000-00-00T00:00:00Z", "1970-01-01T00:00:01.000Z", "2038-01-19T03:14:07.999Z"},
	"vector(4)":    {"[]", "[1,-0.5]", `[-0,"NaN","Infinity","-Infinity"]`},
}

func TestEachValueComesBackAsAKeyAndAsAColumn(t *testing.T) {
	onBoth(t, func(b *bed) {
		for sqlType, values := range edgeValues {
			b.Log(sqlType)
			table := book("*k "+sqlType, "*n int", "plain "+sqlType, "?maybe "+sqlType)
			table.Target.Table = sqlType
			rows := []sink.Row{row(values[0], "2", values[0], "NULL")}
			for _, value := range values {
				rows = append(rows, row(value, "1", value, value))
			}
			b.put(b.prepare(table), rows...)
			b.sql("OPTIMIZE TABLE " + quoteTable(table.Target) + " FINAL")
			ids := b.holds(table, rows...)
			b.remove(table, ids[0])
			b.shows(table, rows[1:]...)
			b.remove(table, ids...)
			b.holds(table)
		}
	})
}

func TestRandomFloatsAreFoundByTheirKeys(t *testing.T) {
	onBoth(t, func(b *bed) {
		table := b.prepare(book("*f float", "*d double"))
		random := rand.New(rand.NewPCG(1, 2))
		var rows []sink.Row
		for len(rows) < valuesInQuery {
			raw := appendInteger(nil, int64(random.Uint64()), 8)
			if sum := toFloat(raw) + toFloat(raw[:4]); !math.IsNaN(sum) && !math.IsInf(sum, 0) {
				rows = append(rows, row(string(format.AppendFloat(nil, raw)), string(format.AppendDouble(nil, raw))))
			}
		}
		b.put(table, rows...)
		b.holds(table, rows...)
	})
}

func TestAnOddDateIsTheNearestOneBesideItsText(t *testing.T) {
	b := newBed(t, targets.ClickHouse)
	table := b.prepare(book("*id int", "day date", "at datetime(2)"))
	b.put(table, row("1", "2026-12-25", "2026-12-25 10:00:00.50"), row("2", "0000-00-00", "9999-12-31 23:59:59.99"), row("3", "2026-02-31", "2026-00-00 10:00:00.00"))
	got, err := b.texts(t.Context(), "FROM shop.book FINAL ORDER BY id", "day", "_exact_day", "at", "_exact_at")
	must(t, err)
	b.same([][]string{
		{"2026-12-25", "", "2026-12-25 10:00:00.50", ""},
		{"1900-01-01", "0000-00-00", "2299-12-31 23:59:59.00", "9999-12-31 23:59:59.99"},
		{"2026-02-28", "2026-02-31", "2026-01-01 10:00:00.00", "2026-00-00 10:00:00.00"},
	}, got)
}

func TestOddNames(t *testing.T) {
	onBoth(t, func(b *bed) {
		table := book("*a`b\\'\n,书 int", "*_version date", "__version int", "_deleted text", "_row_exists int", "_block_number int", "_part text",
			"d date", "_exact_d text", "?a int", "a.null int", "a.b vector(2)", "a.c vector(2)", "D int", "select int", "%s int")
		table.Target = schema.Name{Schema: "my `shop`.%d", Table: "../order\titems'"}
		rows := []sink.Row{row("1", "0000-00-00", "2", "x", "0", "4", "p", "0000-00-00", "y", "NULL", "5", "[1]", "[1,2]", "6", "7", "8")}
		b.put(b.prepare(table), rows...)
		b.holds(table, rows...)
		b.shows(table, rows...)
	})
}

func TestAKeyOfAnyName(t *testing.T) {
	onBoth(t, func(b *bed) {
		for i, name := range []string{"order", "null", "1", "a.b", "(x)", "desc", "inf", "tuple", "true"} {
			table := book("*" + name + " int")
			table.Target.Table = strconv.Itoa(i)
			b.put(b.prepare(table), row("7"))
			b.holds(table, row("7"))
		}
	})
}

func TestThePlainLoaderStoresWhatTheSinkWould(t *testing.T) {
	onBoth(t, func(b *bed) {
		table := book("*id bigint", "?note text", "price decimal(10,2)", "at timestamp")
		var rows []sink.Row
		var loaded []targets.Row
		for i := range 3 {
			rows = append(rows, row(fmt.Sprint(i), "a\t\\b", "9.50", "2026-12-25T10:00:00Z"))
			loaded = append(loaded, targets.Row{"id": &rows[i][0].Text, "note": &rows[i][1].Text, "price": &rows[i][2].Text, "at": &rows[i][3].Text})
		}
		must(b.T, b.server.Load(b.Context(), shape(table), func() (some []targets.Row) {
			some, loaded = slices.Clone(loaded), nil
			return some
		}))
		table.Own = false
		b.holds(b.prepare(table), rows...)
	})
}
