package clickhouse

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
)

func TestColumnsChangeInPlace(t *testing.T) {
	onBoth(t, func(b *bed) {
		before := book("*id int", "n tinyint unsigned", "price decimal(5,2)", "?wide bigint", "born date", "at datetime")
		if l := b.layout(before); l.Exists || !strings.HasPrefix(l.Plan, "CREATE TABLE `shop`.`book`") {
			b.Errorf("got %+v", l)
		}
		b.put(b.prepare(before), row("1", "255", "-999.99", "7", "0000-00-00", "0000-00-00 00:00:00"))
		b.sql("ALTER TABLE shop.book ADD COLUMN mine String DEFAULT 'kept'")

		after := book("*id smallint", "?n int", "price decimal(30,2)", "wide int", "?at datetime", "?added date", "?v vector(2)")
		after.Dropped = []string{"born", "n"}
		b.holds(b.prepare(after), row("1", "255", "-999.99", "7", "0000-00-00 00:00:00", "NULL", "NULL"))
		has, err := b.columns(b.Context(), after.Target)
		must(b.T, err)
		b.same([]string{"String", "", ""}, []string{has["mine"].spelling, has["born"].spelling, has["_exact_born"].spelling})
	})
}

func TestWhatNeedsARebuild(t *testing.T) {
	onBoth(t, func(b *bed) {
		b.prepare(book("*id int", "n int", "price decimal(5,2)"))
		for _, columns := range [][]string{
			{"*id bigint", "n int"}, {"id int", "*n int"}, {"*id int", "*n int"}, {"*other int"},
			{"*id int", "n text"}, {"*id int", "n int unsigned"}, {"*id int", "price decimal(5,1)"},
		} {
			if !b.layout(book(columns...)).Rebuild {
				b.Errorf("no rebuild for %v", columns)
			}
		}
	})
}

func TestAShadowTakesItsTablesPlaceOnce(t *testing.T) {
	onBoth(t, func(b *bed) {
		before, after := b.prepare(book("*id int")), book("*code text")
		shadow := *after
		shadow.Shadow = true
		b.put(before, row("1"))
		b.put(b.prepare(&shadow), row("a"))
		b.holds(before, row("1"))
		// As after a crash in the middle of Swap.
		must(b.T, b.exchange(b.Context(), tableName(&shadow), after.Target))
		for range 2 {
			must(b.T, b.Swap(b.Context(), &shadow))
			b.holds(b.prepare(after), row("a"))
		}

		must(b.T, b.Drop(b.Context(), after))
		b.put(b.prepare(&shadow), row("b"))
		must(b.T, b.Swap(b.Context(), &shadow))
		b.holds(b.prepare(after), row("b"))
		names, err := b.texts(b.Context(), "FROM system.tables WHERE database = 'shop'", "name")
		must(b.T, err)
		b.same([][]string{{"book"}}, names)
	})
}

const (
	ownColumns = ", _version UInt64, _deleted UInt8) "
	replacing  = ownColumns + "ENGINE = ReplacingMergeTree(_version) "
)

func (b *bed) byHand(definition string, columns ...string) *sink.Table {
	b.Helper()
	b.sql("CREATE DATABASE IF NOT EXISTS shop", "DROP TABLE IF EXISTS shop.book", "CREATE TABLE shop.book "+definition)
	t := book(columns...)
	t.Own = false
	return t
}

func TestAPreparedTableThatWouldGoWrongHalts(t *testing.T) {
	onBoth(t, func(b *bed) {
		cases := map[string]string{
			"(id Int32" + ownColumns + "ENGINE = MergeTree ORDER BY id":                         "ReplacingMergeTree(_version)",
			"(id Int32" + ownColumns + "ENGINE = ReplacingMergeTree ORDER BY id":                "ReplacingMergeTree(_version)",
			"(id Int32, _version UInt32) ENGINE = ReplacingMergeTree(_version) ORDER BY id":     "_version UInt64",
			"(id Int32, x Int8" + replacing + "ORDER BY (id, x)":                                "ORDER BY",
			"(id Int32" + replacing + "ORDER BY intHash32(id)":                                  "ORDER BY",
			"(id Int32, at DateTime('UTC')" + replacing + "PARTITION BY toYear(at) ORDER BY id": "PARTITION BY uses at",
			"(id Int32, d Float32" + replacing + "ORDER BY id":                                  "column d is Float32",
			"(id Int32, at DateTime('Asia/Tokyo')" + replacing + "ORDER BY id":                  "column at is DateTime",
			"(id Int32, at Date" + replacing + "ORDER BY id":                                    "column at is Date",
			"(id FixedString(4)" + replacing + "ORDER BY id":                                    "column id is FixedString",
			"(id Int32, d Float64 MATERIALIZED id" + replacing + "ORDER BY id":                  "column d is computed",
		}
		if b.modern() {
			cases["(id Int32, x Date"+replacing+"ORDER BY id TTL x + INTERVAL 1 DAY"] = "TTL"
		} else {
			cases["(id Int32, at DateTime"+replacing+"ORDER BY id"] = "column at is DateTime" // this server is not in UTC
		}
		for definition, words := range cases {
			_, err := b.Inspect(b.Context(), b.byHand(definition, "*id int", "d double", "at datetime"))
			b.halts(err, words)
		}
	})
}

func TestAPreparedTableRefusesWhatItWouldChange(t *testing.T) {
	onBoth(t, func(b *bed) {
		table := b.byHand("(id UInt8, day Date, price Decimal(4, 1), code Int32, state Enum8('it\\'s' = 5, 'b' = -1), f Float64, at DateTime('Asia/Tokyo'), "+
			"old String, _version UInt64) ENGINE = ReplacingMergeTree(_version) PARTITION BY toYYYYMM(day) ORDER BY (day, id)",
			"*id int", "*day date", "?price decimal(10,2)", "code text", "state text", "f float", "at timestamp(3)", "added date")
		table.Dropped = []string{"old"}
		b.same("ADD COLUMN _deleted UInt8, ADD COLUMN `added` "+chooseType(table.Columns[7], b.modern()).spelling+", ADD COLUMN `_exact_added` String", b.layout(table).Plan)
		good := row("255", "2026-12-25", "-999.90", "-7", "it's", "0.1", "2026-12-25T10:00:00.000Z", "0000-00-00")
		b.prepare(table)
		for column, values := range [][]string{
			{"256", "-1"}, {"0000-00-00", "1969-12-31"}, {"1000.00", "0.01", "NULL"}, {"007", "+7", "-0", "", "x", "2147483648"}, {"c"}, {}, {"2026-12-25T10:00:00.001Z"},
		} {
			for _, value := range values {
				bad := append(sink.Row{}, good...)
				bad[0], bad[column] = sink.Value{Text: "1"}, row(value)[0]
				refusals := b.write(puts(table, good, bad))
				if len(refusals) != 1 || refusals[0].Index != 1 || refusals[0].Column != table.Columns[column].Name {
					b.Errorf("%q: got %v", value, refusals)
				}
			}
		}
		b.remove(table, "511:2026-12-25", "255", "%zz")
		b.remove(table, b.holds(table, good)...)
		b.holds(table)
	})
}

func TestAPreparedTableOfACurrentServer(t *testing.T) {
	b := newBed(t, targets.ClickHouse)
	table := b.byHand("(id Int32, kind Enum8('a' = 1, 'b' = 2), note LowCardinality(Nullable(String)), ok Bool, at DateTime64(9, 'UTC'), _exact_at String, "+
		"CONSTRAINT even CHECK id % 2 = 0"+ownColumns+"ENGINE = ReplacingMergeTree(_version, _deleted) ORDER BY (kind, id) "+
		"TTL toDateTime(at) + INTERVAL 1 DAY RECOMPRESS CODEC(ZSTD(1))", "*id int", "*kind text", "?note text", "ok tinyint(1)", "at datetime(3)")
	rows := []sink.Row{
		row("1", "a", "x", "1", "2026-12-25 10:00:00.123"), row("2", "b", "NULL", "1", "2026-12-25 10:00:00.123"),
		row("4", "a", "x", "2", "2026-12-25 10:00:00.123"), row("6", "a", "x", "0", "2290-01-01 00:00:00.000"), row("7", "a", "x", "0", "2026-12-25 10:00:00.123"),
	}
	var refused []int
	for _, refusal := range b.write(puts(b.prepare(table), rows...)) {
		refused = append(refused, refusal.Index)
	}
	b.same([]int{0, 2, 4}, refused)
	b.remove(table, b.holds(table, rows[1], rows[3])[0])
	b.holds(table, rows[3])
}

func TestEnginesOfAClusterAreAccepted(t *testing.T) {
	has := map[string]column{"_version": {dataType: parseType("UInt64")}}
	for engine, good := range map[string]bool{
		"ReplicatedReplacingMergeTree('/tables/{shard}', '{replica}', _version) ORDER BY id":       true,
		"SharedReplacingMergeTree('/tables/{shard}', '{replica}', _version, _deleted) ORDER BY id": true,
		"ReplicatedReplacingMergeTree('/tables/_version)', '{replica}') ORDER BY id":               false,
		"Distributed('all', 'shop', 'book', _version)":                                             false,
	} {
		if fault := checkEngine(engine, has); (fault == "") != good {
			t.Errorf("%s: got %q", engine, fault)
		}
	}
}

func TestRowsWithAnotherProgramsVersionsAreReplaced(t *testing.T) {
	onBoth(t, func(b *bed) {
		table := b.byHand("(id Int32, note String"+replacing+"ORDER BY id", "*id int", "note text")
		occupied := func(want bool) {
			b.Helper()
			missing := book("*id int")
			missing.Target.Schema = "missing"
			got, err := b.Occupied(b.Context(), []*sink.Table{table, missing})
			must(b.T, err)
			b.same([]bool{want, false}, got)
		}
		b.sql("INSERT INTO shop.book VALUES (1, 'theirs', 1798761600000000000, 0), (2, 'theirs', 5, 0)")
		occupied(true)
		b.put(b.prepare(table), row("1", "ours"))
		b.remove(table, "2")
		b.holds(table, row("1", "ours"))

		next := b.successor()
		next.remove(next.prepare(table), "1")
		b.same(b.offsets, next.offsets)
		occupied(false)

		b.sql("INSERT INTO shop.book VALUES (1, 'theirs', 18446744073709551615, 0)")
		b.halts(next.Prepare(b.Context(), table), "too high")
	})
}

func TestATableInPlaceOfTheSinksOwnIsLeftAlone(t *testing.T) {
	onBoth(t, func(b *bed) {
		table, shadow := b.prepare(book("*id int")), book("*id int")
		shadow.Shadow = true
		b.prepare(shadow)
		theirs := b.byHand("(id Int64"+replacing+"ORDER BY id", "*id int")
		b.put(b.prepare(theirs), row("1"))
		b.same(sink.Layout{Exists: true, Foreign: true}, b.layout(book("*code text")))
		for _, err := range []error{b.Prepare(b.Context(), table), b.Swap(b.Context(), shadow)} {
			if err == nil || !strings.Contains(err.Error(), "not the one that the sink created") {
				b.Errorf("got %v", err)
			}
		}
		b.holds(theirs, row("1"))
		b.same("", creator("ReplicatedReplacingMergeTree(_version)", map[string]column{"_version": {comment: markPrefix + "copied"}}))
	})
}

func TestAnotherSinksTableHalts(t *testing.T) {
	onBoth(t, func(b *bed) {
		table := b.prepare(book("*id int"))
		table.Own, b.options.Owner = false, "shop.second"
		_, err := b.Inspect(b.Context(), table)
		b.halts(err, "the sink shop.warehouse")
		b.options.TakeOver = true
		b.same(sink.Layout{Exists: true}, b.layout(table))
	})
}

func TestADetachedTableIsNotMissing(t *testing.T) {
	onBoth(t, func(b *bed) {
		table := b.byHand("(id Int32"+replacing+"ORDER BY id", "*id int")
		b.sql("DETACH TABLE shop.book")
		if l, err := b.Inspect(b.Context(), table); err == nil || !strings.Contains(err.Error(), "detached") {
			b.Errorf("got %+v, %v", l, err)
		}
		b.sql("ATTACH TABLE shop.book")
		b.same(sink.Layout{Exists: true}, b.layout(table))
	})
}
