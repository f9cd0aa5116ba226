package mongodb

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// samples has the values of each column type that are stored as one BSON type.
var samples = []struct {
	column string
	stored bson.Type
	values []string
}{
	{"int", bson.TypeInt32, []string{"0", "-2147483648", "2147483647"}},
	{"year", bson.TypeInt32, []string{"0", "2155"}},
	{"int unsigned", bson.TypeInt64, []string{"1", "4294967295"}},
	{"bigint", bson.TypeInt64, []string{"1", "-9223372036854775808", "9007199254740992", "9007199254740993"}},
	{"bigint unsigned", bson.TypeDecimal128, []string{"9223372036854775808", "18446744073709551614", "18446744073709551615"}},
	{"bit(64)", bson.TypeInt64, []string{"0", "9223372036854775807"}},
	{"float", bson.TypeDouble, []string{"0.1", "-0", "3.4028235e+38", "1e-45", "1e-6", "7.038531e-26", "16777216"}},
	{"double", bson.TypeDouble, []string{"0.1", "-0", "1e+21", "5e-324", "1.7976931348623157e+308", "0.000001"}},
	{"decimal(10,2)", bson.TypeDecimal128, []string{"0.00", "12.00", "-0.01"}},
	{"decimal(65,0)", bson.TypeDecimal128, []string{"1" + strings.Repeat("0", 64), strings.Repeat("9", 34)}},
	{"decimal(65,30)", bson.TypeDecimal128, []string{"0." + strings.Repeat("0", 30), "-123456.5" + strings.Repeat("0", 29), "0." + strings.Repeat("0", 29) + "1"}},
	{"decimal(65,30)", bson.TypeString, []string{strings.Repeat("9", 35) + "." + strings.Repeat("9", 30), "-10000." + strings.Repeat("0", 29) + "1"}},
	{"text", bson.TypeString, []string{"", "a", "A", "a ", "a\x00b", "$a", "书:%", "%_10", strings.Repeat("k", 5000)}},
	{"blob", bson.TypeBinary, []string{"", "\x00", "\xff\x00", strings.Repeat("\xfe", 1<<20)}},
	{"date", bson.TypeDateTime, []string{"0000-01-01", "1969-12-31", "9999-12-31"}},
	{"date", bson.TypeString, []string{"0000-00-00", "2026-02-30", "2026-00-01"}},
	{"time(3)", bson.TypeString, []string{"-838:59:59.000", "00:00:00.001"}},
	{"datetime", bson.TypeDateTime, []string{"1000-01-01 00:00:00", "9999-12-31 23:59:59"}},
	{"datetime(2)", bson.TypeDateTime, []string{"1969-12-31 23:59:59.99", "2026-12-25 10:00:00.00"}},
	{"datetime(6)", bson.TypeString, []string{"2026-12-25 10:00:00.000000", "2026-12-25 10:00:00.000001"}},
	{"timestamp(3)", bson.TypeDateTime, []string{"2026-12-25T10:00:00.120Z"}},
	{"timestamp(3)", bson.TypeString, []string{"0000-00-00T00:00:00Z"}},
	{"vector(5)", bson.TypeArray, []string{`[1,-0.5,"NaN","Infinity","-Infinity"]`, `[-0,0.1]`, `[]`}},
	{"json", bson.TypeString, []string{`"null"`, `""`}},
	{"json", bson.TypeDouble, []string{`1.0`, `-0.0`, `1e100`, `0.1`}},
	{"json", bson.TypeDecimal128, []string{`18446744073709551615`, `0.12345678901234567890`, "1" + strings.Repeat("0", 50)}},
	{"json", bson.TypeArray, []string{`[]`, `[1, null, true, [{}], 9223372036854775807]`, strings.Repeat("[", 100) + strings.Repeat("]", 100)}},
	{"json", bson.TypeEmbeddedDocument, []string{
		`null`, `{}`, `{"%json": "null"}`, `{"": 1, "$set": {"$ref": 2}, "a.b": 3, "a%2Eb": 4, "\u0000": "\u0000", "_id": [5]}`,
		strings.Repeat("7", 65), `1e400`, `1.234567890123456789e18`, `{"a": 1, "a": 2}`, `not JSON`, `1 2`, ``,
	}},
}

func TestValuesComeBackAsTheyWere(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		target := lead(t, optionsOf(t, s.URL()), 1)
		for n, sample := range samples {
			// Each value is also the key, alone and as a part.
			for keys := 1; keys <= 2; keys++ {
				table := newTable(fmt.Sprint("t", n, "_", keys), keys, "v "+sample.column, "n int", "empty "+sample.column)
				Must(t, target.Prepare(t.Context(), table))
				var puts, deletes []sink.Change
				for _, value := range sample.values {
					c := put(table, value, "1", "")
					c.Row[2] = sink.Null
					puts, deletes = append(puts, c), append(deletes, sink.Change{Table: table, ID: c.ID})
				}
				store(t, target, puts...)
				expectRows(t, target, table, puts...)
				typed := bson.M{"$expr": bson.M{"$eq": bson.A{bson.M{"$type": "$empty"}, "null"}}, "v": bson.M{"$type": int(sample.stored)}}
				count, err := s.root.Database("shop").Collection(table.Name.Table).CountDocuments(t.Context(), typed)
				if err != nil || int(count) != len(puts) {
					t.Errorf("%d of %d values of %s are stored as %v: %v", count, len(puts), sample.column, sample.stored, err)
				}
				store(t, target, deletes...)
				expectRows(t, target, table)
			}
		}
	})
}

func TestAReaderCanUndoTheMappings(t *testing.T) {
	s := emptyServer(t, "standalone")
	target := lead(t, optionsOf(t, s.URL()), 1)
	for n, sample := range samples {
		table := newTable(strconv.Itoa(n), 1, "id int", "v "+sample.column)
		// MySQL has only valid JSON.
		values := slices.DeleteFunc(slices.Clone(sample.values), func(v string) bool { return v == "not JSON" || v == "1 2" || v == "" })
		for i, value := range values {
			store(t, target, put(table, strconv.Itoa(i), value))
		}
		rows, err := s.Rows(t.Context(), &abi.Table{Schema: "shop", Name: table.Name.Table, Columns: []abi.Column{table.Columns[1].Column}})
		if err != nil || len(rows) != len(values) {
			t.Fatalf("%d rows of %s: %v", len(rows), sample.column, err)
		}
		for i, row := range rows {
			if !sink.Equal(table.Columns[1].Kind, sink.Value{Text: *row["v"]}, sink.Value{Text: values[i]}) {
				t.Errorf("%s: read %.100q, not %.100q", sample.column, *row["v"], values[i])
			}
		}
	}
}

func TestADocumentHoldsOnlyItsRow(t *testing.T) {
	for want, c := range map[string]sink.Change{
		`{"_id":7,"id":7,"tags":{"a":[1,null],"%24b":2.5}}`:     put(newTable("t", 1, "id int", "tags json"), "7", `{"a": [1, null], "$b": 2.5}`),
		`{"_id":{"a%2Eb":1,"%5Fid":"x"},"a%2Eb":1,"%5Fid":"x"}`: put(newTable("t", 2, "a.b int", "_id text"), "1", "x"),
		`{"_id":7,"n":1}`:            put(newTable("t", 1, "_id int", "n int"), "7", "1"),
		`{"_id":7,"id":7,"%5Fid":1}`: put(newTable("t", 1, "id int", "_id int"), "7", "1"),
	} {
		s := newShape(c.Table)
		both, size := s.appendDocuments(nil, c.Row)
		got, err := bson.MarshalExtJSON(bson.Raw(both[size:]), false, false)
		if row := s.row(both[size:]); err != nil || string(got) != want || !slices.Equal(row, c.Row) {
			t.Errorf("got %s, not %s, and from it %v: %v", got, want, row, err)
		}
	}
}

func TestWhatOthersStoredIsAbsent(t *testing.T) {
	s := newShape(newTable("t", 1, "a int", "b date", "c text", "d json", "e blob", "f double", "missing int"))
	document, err := bson.Marshal(bson.M{"a": "1", "b": bson.DateTime(1), "c": 1, "d": bson.A{bson.NewObjectID()}, "e": bson.Binary{Subtype: 4}, "f": true})
	Must(t, err)
	if row := s.row(document); !slices.Equal(row, sink.NewRow(7)) {
		t.Errorf("got %v", row)
	}
}

func TestASweepDeletesFormerKeysAndKeepsRows(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		for name, keys := range map[string]int{"single": 1, "pair": 2} {
			table := newTable(name, keys, "a decimal(10,2)", "b bigint")
			target := lead(t, optionsOf(t, s.URL()), 1, table)
			pair := func(a, b any) bson.D { return bson.D{{Key: "a", Value: a}, {Key: "b", Value: b}} }
			for _, id := range []any{
				1, 2.5, 0.1, "1.00", nil, true, bson.NewObjectID(), bson.MinKey{}, bson.D{},
				pair(1, 1.0), pair(2.5, 1), pair("1.00", 1), pair(1, nil), bson.D{{Key: "b", Value: 1}, {Key: "a", Value: 1}},
			} {
				_, err := s.root.Database("shop").Collection(name).InsertOne(t.Context(), bson.M{"_id": id})
				Must(t, err)
			}
			// The row comes after the scan, and MongoDB holds its _id equal to one that was scanned.
			row, ids := put(table, "1.00", "1"), scan(t, target, table)
			store(t, target, row)
			for _, id := range ids {
				if id != row.ID {
					store(t, target, sink.Change{Table: table, ID: id})
				}
			}
			expectRows(t, target, table, row)
		}
	})
}

func TestEveryNameHasACollectionOfItsOwn(t *testing.T) {
	s := emptyServer(t, "standalone")
	target := lead(t, optionsOf(t, s.URL()), 1)
	long := strings.Repeat("书", 63)
	for _, name := range [][2]string{
		{"admin", "system.users"}, {"Local", "a$b"}, {"config", "a%24b"}, {"config", "a$b"}, {"sluice", "_sluice"},
		{`a.b /\"$*<>:|?`, ".a."}, {long + "a", long + "a"}, {long + "a", long + "b"}, {long + "b", long + "a"}, {"Shop", "Book"}, {"Shop", "book"},
	} {
		table := newTable("", 1, "id text")
		table.Name = schema.Name{Schema: name[0], Table: name[1]}
		var err error
		table.Target, err = target.Name(table.Name, "")
		Must(t, err)
		Must(t, target.Prepare(t.Context(), table))
		store(t, target, put(table, table.Name.String()))
		rows, err := s.Rows(t.Context(), &abi.Table{Schema: name[0], Name: name[1]})
		if err != nil || len(rows) != 1 || isServers(table.Target.Schema) {
			t.Errorf("%s went to %s, which has %d rows: %v", table.Name, table.Target, len(rows), err)
		}
	}
	table := newTable("book", 1, "id int")
	_, err := target.Inspect(t.Context(), table)
	expectHalt(t, err, "differs only in case")
	expectHalt(t, target.Prepare(t.Context(), table), "differs only in case")
}
