package sqldb

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

const point = "\x00\x00\x00\x00\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\xf8?\x00\x00\x00\x00\x00\x00\x00\xc0"

// edges has a type and then values of it.
var edges = [][]string{
	{"tinyint(1)", "-128", "127"},
	{"tinyint unsigned", "0", "255"},
	{"smallint(5) unsigned zerofill", "7", "65535"},
	{"mediumint", "-8388608", "8388607"},
	{"int unsigned", "4294967295"},
	{"bigint", "-9223372036854775808", "9223372036854775807", "9223372036854775806"},
	{"bigint unsigned", "18446744073709551615", "18446744073709551614"},
	{"bit(1)", "0", "1"},
	{"bit(64)", "18446744073709551615", "18446744073709551614", "49"},
	{"year", "0", "1901", "2155"},
	{"decimal(65,30)", strings.Repeat("9", 35) + "." + strings.Repeat("9", 30), "-0." + strings.Repeat("0", 29) + "1"},
	{"decimal(40,38)", "1." + strings.Repeat("3", 38)},
	{"decimal(5,0)", "0", "-99999", "100"},
	{"decimal(4,2) unsigned", "0.00", "12.50"},
	{"float", "0.1", "3.4028235e+38", "1e-45", "16777216", "-1.1754944e-38"},
	{"float(7,3)", "1.235"},
	{"double", "0.1", "1.7976931348623157e+308", "5e-324", "0.30000000000000004", "1e+21"},
	{"char(4)", "", "a", "A", " 书😀"},
	{"varchar(20)", "", "a", "A", "a ", "á", "a\x00", "\uFDD00", "\uFDD0\x00", `'\"%_:?`, `\`, "NULL", "\r\n\t\x1a", `\N`, `\.`},
	{"varchar(16383)", strings.Repeat("😀", 16383), strings.Repeat("😀", 16382) + "x"},
	{"tinytext", strings.Repeat("€", 255), "a", "a "},
	{"longtext", strings.Repeat("x", 1<<20), ""},
	{"binary(3)", "a\x00\x00", "\xff'\\"},
	{"varbinary(9)", "", "\x00", "\x00\x00", "\xe4'\xbf\\"},
	{"mediumblob", strings.Repeat("\xff\x00'", 1<<18), ""},
	{"enum('3','2','it''s','a,b','已付款','A','a')", "", "3", "2", "it's", "a,b", "已付款", "A", "a"},
	{`enum('','back\\slash','ok😀','why?','tail ')`, "", `back\slash`, "ok😀", "why?", "tail "},
	{"set('r','w x','1')", "", "r,1", "1", "w x"},
	{"date", "0000-00-00", "2020-00-15", "2021-02-31", "0000-01-01", "0001-01-01", "9999-12-31", "9999-12-00", "2024-02-29"},
	{"time(3)", "-838:59:59.000", "838:59:59.000", "-00:00:00.500", "00:00:00.000", "24:00:00.010"},
	{"datetime", "0000-00-00 00:00:00", "0000-00-00 10:00:00", "2021-02-31 10:00:00", "9999-12-31 23:59:59"},
	{"datetime(6)", "0000-00-00 00:00:00.000000", "9999-00-00 01:02:03.000004", "1000-01-01 00:00:00.100000"},
	{"timestamp(3)", "0000-00-00T00:00:00Z", "1970-01-01T00:00:01.000Z", "2038-01-19T03:14:07.999Z"},
	{"json", "null", `"a\u0000\\u0000` + "\uFDD0" + `"`, `{"": [1, "1e5"], "a.\"b/~": {"c": [0, 12345678901234567890.123456789]}}`,
		"18446744073709551615", "[1.50, 0.30000000000000004, 2.2250738585072014e-308, 1.7976931348623157e308]", "0.12345678901234567890123", "{}"},
	{"point", point},
	{"geometry", point},
	{"vector(3)", "[1,-0.5,1e-45]", "[-0]", `["NaN","-Infinity",0.1]`},
	{"uuid", "123e4567-e89b-12d3-a456-426614174000"},
	{"inet6", "2001:db8::", "::ffff:1.2.3.4"},
}

func TestEveryValueComesBackAsValueAsKeyAndWithoutAKey(t *testing.T) {
	onEach(t, func(r *rig) {
		for n, edge := range edges {
			r.Run(strings.FieldsFunc(edge[0], func(r rune) bool { return r == '(' })[0], func(t *testing.T) {
				r := &rig{r.server, t, r.Transactional, r.schema}
				column, values := "v|"+edge[0], edge[1:]
				if r.version == "9" && edge[0] == "vector(3)" {
					values = values[:2] // its VECTOR has no NaN
				}
				plain := r.ready(r.shape(fmt.Sprint("plain", n), 1, "id|int", column))
				puts := []sink.Change{put(plain, "-1", null)}
				for i, value := range values {
					puts = append(puts, put(plain, fmt.Sprint(i), value))
				}
				r.write(puts...)
				r.has(plain, puts...)

				for _, table := range []*sink.Table{
					r.shape(fmt.Sprint("key", n), 1, column, "id|int"), r.shape(fmt.Sprint("pair", n), 2, column, "id|int"), r.shape(fmt.Sprint("bag", n), 0, column, "id|int"),
				} {
					r.ready(table)
					puts = nil
					for _, value := range values {
						puts = append(puts, put(table, value, "1"))
					}
					if r.write(puts...); len(table.Key) > 0 {
						r.write(puts...)
					}
					for i := len(values) - 1; i >= 0; i-- {
						r.has(table, puts[:i+1]...)
						r.write(del(table, values[i], "1"))
					}
					r.has(table)
				}
			})
		}
	})
}

func TestADeleteRemovesOneOfTheEqualRows(t *testing.T) {
	onEach(t, func(r *rig) {
		bag := r.ready(r.shape("bag", 0, "note|varchar(9)", "n|double"))
		r.write(put(bag, "A", "0"), put(bag, "a ", "0"), put(bag, "a", "0"), put(bag, "a", "0"), put(bag, null, null), put(bag, null, "1"),
			del(bag, "a", "0"), del(bag, null, null), del(bag, "b", "1"), put(bag, "b", "1"))
		r.has(bag, put(bag, "A", "0"), put(bag, "a ", "0"), put(bag, "a", "0"), put(bag, null, "1"), put(bag, "b", "1"))
		must(r.T, r.Clear(r.Context(), bag))
		r.has(bag)
		r.sees("SELECT COUNT(*) FROM $s.bag", "5")

		if r.version != "mariadb" { // which has no -0
			r.write(put(bag, "z", "0"), put(bag, "z", "-0"), del(bag, "z", "-0"), put(bag, "y", "-0"), put(bag, "y", "0"), del(bag, "y", "0"))
			r.has(bag, put(bag, "z", "0"), put(bag, "y", "-0"))
		}
	})
}

func TestWideRowsAndOddNames(t *testing.T) {
	onEach(t, func(r *rig) {
		long := strings.Repeat("名", 63)
		columns := []string{"a`b\"c?|varchar(1000)", "xmin|varchar(2000)", long + "一|varchar(16000)", long + "二|varchar(16000)", "$1 %s|varbinary(9000)"}
		for i := range 120 {
			columns = append(columns, fmt.Sprintf("c%d|char(50)", i))
		}
		wide := r.ready(r.shape("it's `a\" t.\\"+strings.Repeat("é", 60), 2, columns...))
		start := strings.Repeat("é", 999)
		rest := slices.Repeat([]string{strings.Repeat("x", 50)}, len(columns)-1)
		puts := []sink.Change{put(wide, append([]string{start + "a"}, rest...)...), put(wide, append([]string{start + "b"}, rest...)...)}
		r.write(puts...)
		r.write(puts...)
		r.has(wide, puts...)
	})
}

func TestAValueThatBeliesItsTypeIsRefusedAndNeverRun(t *testing.T) {
	onEach(t, func(r *rig) {
		table := r.ready(r.shape("t", 1, "id|int", "d|decimal(4,1)", "e|enum('a') DEFAULT 'x'"))
		r.refuses("0 id, 1 d, 2 d", put(table, "1+1", "0.0", "a"), put(table, "2", "1),(2", "a"), put(table, "3", "0.25", "a"),
			del(table, "0 OR 1"), put(table, "4", "0.0", "a"), del(table, "4 OR 1"))
		r.has(table, put(table, "4", "0.0", "a"))
	})
}

func TestLargeBatchesOfNewAndOfStoredRows(t *testing.T) {
	onEach(t, func(r *rig) {
		columns := []string{"k|int"}
		for i, edge := range edges {
			if len(edge[1]) < 100 && edge[0] != "vector(3)" {
				columns = append(columns, fmt.Sprintf("c%d|%s", i, edge[0]))
			}
		}
		table := r.ready(r.shape("t", 1, columns...))
		batch := func(first, turn int) (puts []sink.Change) {
			for n := first; n < first+manyRows; n++ {
				texts := []string{fmt.Sprint(n)}
				for _, edge := range edges {
					if len(edge[1]) < 100 && edge[0] != "vector(3)" {
						texts = append(texts, append([]string{null}, edge[1:]...)[(n+turn)%len(edge)])
					}
				}
				puts = append(puts, put(table, texts...))
			}
			return puts
		}
		early, late := batch(0, 0), batch(manyRows-1, 1)
		r.write(early...)
		r.has(table, early...)
		r.write(late...)
		r.has(table, append(early[:manyRows-1], late...)...)

		// The server refuses a row in the middle of new ones.
		late = batch(2*manyRows, 0)
		late[100].Row[slices.IndexFunc(table.Columns, func(c sink.Column) bool { return c.Base == "date" })].Text = "soon"
		if refused := r.refused(late...); len(refused) != 1 || !strings.HasPrefix(refused[0], "100") {
			r.Fatal(refused)
		}
		r.sees("SELECT COUNT(*) FROM $s.t", fmt.Sprint(3*manyRows-2))
	})
}
