package consumer_test

import (
	"database/sql"
	"encoding/json"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/sdk/consumer"
)

func TestScanConvertsEachKindOfValue(t *testing.T) {
	type Audit struct{ CreatedAt time.Time }
	type book struct {
		Audit
		ID, Quoted    uint64
		Name          string `db:"Title"`
		Title         string `db:"-"`
		Price         float64
		Exact, Digits string
		InStock       bool
		Cover         []byte
		Day, Zero     time.Time
		Stamp         *time.Time
		Gone          *int
		Tags          struct{ A int }
		Nested        map[string]int
		Document      json.RawMessage
		Vector        []float32
		Address       netip.Addr
		Note          sql.NullString
		Sold          sql.NullTime
		Thumb         sql.Null[[]byte]
		Any           any
		Absent        string
	}
	row := consumer.Row(`{"id":18446744073709551615,"quoted":"9007199254740993","title":"三体","price":"9.50","exact":"9.50","digits":12,
		"in_stock":2,"cover":"AP8=","created_at":"2026-12-25 10:00:00.5","day":"2026-12-25","zero":"0000-00-00T00:00:00Z",
		"stamp":"2026-12-25T10:00:00.123Z","gone":null,"tags":"{\"a\": 1}","nested":{"b":2},"document":"[1.0]","vector":[1,-0.5,"-Infinity"],
		"address":"2001:db8::","note":null,"sold":"2026-12-25","thumb":"AP8=","any":9007199254740993,"unknown":1}`)
	got := book{Absent: "kept", Gone: new(1), Note: sql.NullString{String: "old", Valid: true}, Nested: map[string]int{"old": 1}}
	if err := row.Scan(&got); err != nil {
		t.Fatal(err)
	}
	day := time.Date(2026, 12, 25, 0, 0, 0, 0, time.UTC)
	want := book{
		Audit: Audit{day.Add(10*time.Hour + 500*time.Millisecond)}, ID: 1<<64 - 1, Quoted: 1<<53 + 1, Name: "三体",
		Price: 9.5, Exact: "9.50", Digits: "12", InStock: true, Cover: []byte{0, 255}, Day: day,
		Stamp: new(day.Add(10*time.Hour + 123*time.Millisecond)), Tags: struct{ A int }{1}, Nested: map[string]int{"b": 2},
		Document: json.RawMessage("[1.0]"), Vector: []float32{1, -0.5, float32(math.Inf(-1))}, Address: netip.MustParseAddr("2001:db8::"),
		Sold: sql.NullTime{Time: day, Valid: true}, Thumb: sql.Null[[]byte]{V: []byte{0, 255}, Valid: true},
		Any: json.Number("9007199254740993"), Absent: "kept",
	}
	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b netip.Addr) bool { return a == b })); diff != "" {
		t.Error(diff)
	}
}

func TestScanRefusesWhatDoesNotFit(t *testing.T) {
	for _, test := range []struct {
		row  consumer.Row
		dest any
		want string
	}{
		{nil, &struct{}{}, "no such row"},
		{consumer.Row(`{}`), struct{}{}, "not a pointer"},
		{consumer.Row(`{"n":null}`), &struct{ N int }{}, "column n into field N: the value is NULL: make the field a *int"},
		{consumer.Row(`{}`), new(*struct{}), "not a pointer"},
		{consumer.Row(`{}`), (*struct{})(nil), "not a pointer"},
		{consumer.Row(`{"id":1,"_id":2}`), &struct{ ID int }{}, "columns _id and id both match field ID"},
		{consumer.Row(`{"n":"null"}`), &struct{ N int }{}, "text"},
		{consumer.Row(`{"n":300}`), &struct{ N int8 }{}, "number 300"},
		{consumer.Row(`{"n":"9.50"}`), &struct{ N int }{}, "number 9.50"},
		{consumer.Row(`{"n":"12 monkeys"}`), &struct{ N int }{}, "text"},
		{consumer.Row(`{"n":"2026-02-31"}`), &struct{ N time.Time }{}, "day out of range"},
	} {
		if err := test.row.Scan(test.dest); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s into %T: %v; want %q", test.row, test.dest, err, test.want)
		}
	}
}
