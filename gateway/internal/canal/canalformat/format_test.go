package canalformat

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var (
	idColumn   = abi.Column{Name: "id", Type: "int unsigned", Kind: abi.Uint}
	nameColumn = abi.Column{Name: "name", Type: "varchar(10)", Kind: abi.Text}
	orders     = Table("shop", "orders", idColumn, nameColumn)
	testTxn    = &change.Txn{File: "binlog.000001", Offset: 4, Time: time.Unix(1700000000, 0), Begin: change.Event{Offset: 80}, XID: 9}
)

// encode returns the sealed messages of a transaction that has only this batch.
func encode(t *testing.T, output conf.Output, batch *change.Routed) []format.Message {
	t.Helper()
	output.Prefix = "cdc.shop"
	f, err := New(output)
	Must(t, err)
	encoder, err := f.Table(batch.Table, 1)
	Must(t, err)
	var out format.Buffer
	Must(t, encoder.Rows(&out, testTxn, batch))
	for i, message := range out.Messages {
		out.Messages[i].Data = f.Seal(message.Data, testTxn, format.Place{First: i == 0, Last: i == len(out.Messages)-1})
	}
	return out.Messages
}

func flat(t *testing.T, message format.Message) (object Object) {
	t.Helper()
	Must(t, json.Unmarshal(message.Data, &object))
	return object
}

func TestValues(t *testing.T) {
	double := func(number float64) any { return int(math.Float64bits(number)) }
	for _, c := range []struct {
		mysqlType string
		kind      abi.Kind
		value     any
		want      string
	}{
		{"bigint unsigned", abi.Uint, -1, "18446744073709551615"},
		{"year", abi.Uint, 0, "0000"},
		{"decimal(10,2)", abi.Decimal, "10.00", "10.0"},
		{"decimal(10,2)", abi.Decimal, "10.50", "10.50"},
		{"decimal(20,11)", abi.Decimal, "1.10000000000", "1.100000000"},
		{"double", abi.Double, double(100), "100.0"},
		{"double", abi.Double, double(1e7), "1.0E7"},
		{"double", abi.Double, double(-0.00091), "-9.1E-4"},
		{"double", abi.Double, double(5e-324), "4.9E-324"},
		{"binary(4)", abi.Bytes, "\x00\xff\x00\x00", "\x00ÿ"},
		{"blob", abi.Bytes, "\"\x80\x00", "\"\u0080\x00"},
		{"enum('a','b')", abi.Text, "b", "2"},
		{"enum('a','b')", abi.Text, "", "0"},
		{"enum('a','b')", abi.Text, "***", "***"},
		{"set('a','b')", abi.Text, "a,b", "3"},
		{"timestamp(3)", abi.Timestamp, "2024-02-29T20:00:00.120Z", "2024-03-01 04:00:00.120"},
		{"timestamp", abi.Timestamp, "0000-00-00T00:00:00Z", "0000-00-00 00:00:00"},
		{"timestamp(2)", abi.Timestamp, "0000-00-00T00:00:00Z", "0000-00-00 00:00:00.00"},
		{"json", abi.JSON, `{"a": 1}`, `{"a": 1}`},
	} {
		table := Table("shop", "t", abi.Column{Name: "c", Type: c.mysqlType, Kind: c.kind})
		table.Origin.Columns[0].Labels = []string{"a", "b"}
		batch := Rows(table, abi.Insert, []any{c.value})
		inFlat := At(flat(t, encode(t, conf.Output{Format: JSON, TimeZone: "Asia/Shanghai"}, batch)[0]), "data", 0, "c")
		_, entries := Batch(t, encode(t, conf.Output{Format: Proto, TimeZone: "GMT+8"}, batch)[0].Data)
		if inEntry := At(entries[1], "storeValue", "rowDatas", 0, "afterColumns", 0, "value"); inFlat != c.want || inEntry != c.want {
			t.Errorf("%s %v: flat %q, entry %q, want %q", c.mysqlType, c.value, inFlat, inEntry, c.want)
		}
	}
}

func TestFlatMessagesLackCanalsDefects(t *testing.T) {
	batch := Rows(orders, abi.Update,
		[]any{1 << 31, "a"}, []any{1 << 31, "b"},
		[]any{2, "c"}, []any{3, "c"},
		[]any{4, abi.Absent}, []any{abi.Absent, nil})
	got := flat(t, encode(t, conf.Output{Format: JSON}, batch)[0])
	delete(got, "ts")
	want := Lines[Object](t, `{"data":[{"id":"2147483648","name":"b"},{"id":"3","name":"c"},{"id":"4","name":null}],"database":"shop",`+
		`"es":1700000000000,"gtid":"","id":1,"isDdl":false,"mysqlType":{"id":"int unsigned","name":"varchar(10)"},"old":[{"name":"a"},{"id":"2"},{}],`+
		`"pkNames":["id"],"sql":"","sqlType":{"id":-5,"name":12},"table":"orders","type":"UPDATE"}`)[0]
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestPartitionVectors(t *testing.T) {
	table := Table("shop", "orders", abi.Column{Name: "id", Type: "varchar(20)", Kind: abi.Text}, nameColumn)
	for _, v := range Vectors[struct {
		Rule                          string
		DatabaseHash                  bool
		PartitionsNum, Flat, Protobuf int
		Row                           Object
	}](t, "partition") {
		canal := conf.CanalOutput{Topic: "t", PartitionHash: v.Rule, Partitions: v.PartitionsNum, HashWithoutDatabase: !v.DatabaseHash}
		for name, want := range map[string]string{JSON: strconv.Itoa(v.Flat), Proto: strconv.Itoa(v.Protobuf)} {
			got := encode(t, conf.Output{Format: name, Canal: canal}, Rows(table, abi.Insert, []any{v.Row["id"], v.Row["name"]}))[0]
			if got.Subject != "cdc.shop.shop.orders."+want || got.Header[format.PartitionHeader][0] != want || got.Header[format.TopicHeader][0] != "t" {
				t.Errorf("%s, %+v: %s %v", name, v, got.Subject, got.Header)
			}
		}
	}
}

func TestAnUpdateThatMovesARow(t *testing.T) {
	// "a" and "c" hash to one of two partitions, and "b" to the other.
	batch := Rows(orders, abi.Update, []any{1, "a"}, []any{abi.Absent, "b"}, []any{2, "a"}, []any{2, "c"}, []any{1, "b"}, []any{1, "a"})
	for want, output := range map[string]conf.Output{
		"1 DELETE [[1 a]]; 0 INSERT [[1 b]]; 1 UPDATE [[2 c]]; 0 DELETE [[1 b]]; 1 INSERT [[1 a]]": {
			Partition: conf.Partition{Count: 2, By: "columns", Columns: []string{"name"}}},
		"0 UPDATE [[1 b]]; 1 UPDATE [[2 c] [1 a]]": {Canal: conf.CanalOutput{Partitions: 2, PartitionHash: ".*:name"}},
	} {
		var got []string
		output.Format = JSON
		messages := encode(t, output, batch)
		for _, message := range messages {
			got = append(got, fmt.Sprint(strings.TrimPrefix(message.Subject, "cdc.shop.shop.orders."), " ", flat(t, message)["type"], " ", rowsOf(t, JSON, message)))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("got %q, want %s", got, want)
		}
		output.Format = Proto
		for i, message := range encode(t, output, batch) {
			_, entries := Batch(t, message.Data)
			if kind := At(entries[0], "header", "eventType"); message.Subject != messages[i].Subject || kind != flat(t, messages[i])["type"] {
				t.Errorf("entry %d is %s on %s, unlike %s", i, kind, message.Subject, got[i])
			}
		}
	}
}

// However rows are cut and spread, each arrives once, in order within its subject, in a message within the limits.
func TestMessagesHoldEveryRow(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		output := conf.Output{Format: rapid.SampledFrom([]string{JSON, Proto}).Draw(r, "format"), RowsPerMessage: rapid.IntRange(0, 4).Draw(r, "rows"),
			MaxMessageBytes: conf.Size(rapid.IntRange(1024, 30000).Draw(r, "bytes")), Partition: conf.Partition{Count: rapid.IntRange(0, 3).Draw(r, "count")}}
		var images [][]any
		for id := range rapid.IntRange(1, 20).Draw(r, "size") {
			images = append(images, []any{id, strings.Repeat(rapid.String().Draw(r, "text"), rapid.IntRange(1, 100).Draw(r, "times"))})
		}
		batch := Rows(orders, abi.Insert, images...)
		for first := 0; first < len(images); first += rapid.IntRange(1, 5).Draw(r, "event") {
			batch.Events = append(batch.Events, change.RowsEvent{First: uint64(first), Event: change.Event{Offset: uint64(100 + first)}})
		}
		last, seen := map[string]int{}, 0
		for _, message := range encode(t, output, batch) {
			rows := rowsOf(t, output.Format, message)
			if len(rows) != message.Rows || fmt.Sprint(message.First) != rows[0][0] ||
				len(rows) > 1 && (len(message.Data) > int(output.MaxMessageBytes) || output.RowsPerMessage > 0 && len(rows) > output.RowsPerMessage) {
				r.Fatalf("%d rows in %d bytes, said to be %d from %d", len(rows), len(message.Data), message.Rows, message.First)
			}
			for _, row := range rows {
				id, _ := strconv.Atoi(fmt.Sprint(row[0]))
				if id < last[message.Subject] || row[1] != images[id][1] {
					r.Fatalf("row %d is out of order or changed", id)
				}
				last[message.Subject], seen = id+1, seen+1
			}
		}
		if seen != len(images) {
			r.Fatalf("%d rows of %d", seen, len(images))
		}
	})
}

func rowsOf(t *testing.T, name string, message format.Message) (rows [][2]any) {
	if name == JSON {
		for _, row := range List(flat(t, message), "data") {
			rows = append(rows, [2]any{row["id"], row["name"]})
		}
		return rows
	}
	_, entries := Batch(t, message.Data)
	for _, entry := range entries {
		for _, row := range List(entry, "storeValue", "rowDatas") {
			rows = append(rows, [2]any{At(row, "afterColumns", 0, "value"), At(row, "afterColumns", 1, "value")})
		}
	}
	return rows
}

func TestEntriesFollowEventsAndAreBracketedOnce(t *testing.T) {
	batch := Rows(orders, abi.Delete, []any{1, "a"}, []any{2, "b"}, []any{3, "c"}, []any{4, "d"})
	batch.Events = []change.RowsEvent{{Event: change.Event{Offset: 100}}, {Event: change.Event{Offset: 200}, First: 2}}
	var got []string
	for _, message := range encode(t, conf.Output{Format: Proto, RowsPerMessage: 3}, batch) {
		_, entries := Batch(t, message.Data)
		for _, entry := range entries {
			got = append(got, fmt.Sprint(entry["entryType"], "@", At(entry, "header", "logfileOffset"), "x", len(List(entry, "storeValue", "rowDatas"))))
		}
	}
	if want := "TRANSACTIONBEGIN@80x0 ROWDATA@100x2 ROWDATA@200x1 ROWDATA@200x1 TRANSACTIONEND@4x0"; strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
}

func TestFlatMessagesEndWithTheirStatement(t *testing.T) {
	batch := Rows(orders, abi.Insert, []any{1, "a"}, []any{2, "b"}, []any{3, "c"})
	batch.Events = []change.RowsEvent{{}, {First: 1, EndsStatement: true}, {First: 2, Event: change.Event{Seconds: 5}}}
	if got := encode(t, conf.Output{Format: JSON}, batch); len(got) != 2 || got[0].Rows != 2 || flat(t, got[1])["es"] != 5000.0 {
		t.Errorf("got %d messages, the first with %d rows", len(got), got[0].Rows)
	}
}

func TestAMissedCascadeIsAQueryOfNoDatabase(t *testing.T) {
	ddl := &change.DDL{Kind: change.Statement, Cause: change.ByCascade, Name: schema.Name{Schema: "shop", Table: "*/ delete"}, SQL: "/* shop.*/ delete */"}
	var out format.Buffer
	for _, name := range []string{JSON, Proto} {
		f, err := New(conf.Output{Format: name, Prefix: "p"})
		Must(t, err)
		f.DDL(&out, testTxn, ddl, 0)
	}
	if m := flat(t, out.Messages[0]); m["type"] != "QUERY" || m["isDdl"] != false || m["database"] != "" || m["table"] != ddl.Name.Table || m["sql"] != ddl.SQL {
		t.Errorf("the flat message is %v", m)
	}
	var entries []string
	Must(t, wire.EachEntry(out.Messages[1].Data, func(e wire.Entry) { entries = append(entries, fmt.Sprintf("%v %s.%s", e.Event, e.Schema, e.Table)) }))
	if diff := cmp.Diff([]string{"QUERY .*/ delete"}, entries); diff != "" {
		t.Error(diff)
	}
	if subject := out.Messages[1].Subject; subject != change.TableSubject("p", "shop", ddl.Name.Table) {
		t.Errorf("the subject is %s", subject)
	}
}

func TestAlterTypes(t *testing.T) {
	for sql, want := range map[string]wire.EventType{
		"CREATE UNIQUE INDEX i ON t (a)":                          wire.CreateIndex,
		"/* app */ drop index i on t":                             wire.DropIndex,
		"ALTER TABLE `a``b`.`add` ADD KEY (a), ADD COLUMN b INT":  wire.CreateIndex,
		"alter table t add constraint c unique (a)":               wire.CreateIndex,
		"ALTER TABLE t ADD CONSTRAINT PRIMARY KEY (a)":            wire.CreateIndex,
		"/*!40000 ALTER TABLE t DROP KEY i */":                    wire.DropIndex,
		"ALTER TABLE t ADD INDEX (a, comment) COMMENT ', ENGINE'": wire.CreateIndex,
		"ALTER TABLE t ADD INDEX (a), ENGINE=InnoDB":              wire.Alter,
		"ALTER TABLE t ADD COLUMN b INT, ADD INDEX (b)":           wire.Alter,
		"ALTER TABLE t ADD `index` INT":                           wire.Alter,
		"ALTER TABLE t DROP PRIMARY KEY":                          wire.Alter,
		"ALTER TABLE":                                             wire.Alter,
	} {
		if got := classify(&change.DDL{Kind: change.Alter, Name: schema.Name{Schema: "s", Table: "t"}, SQL: sql}); got != want {
			t.Errorf("%s: %s", sql, got)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for want, output := range map[string]conf.Output{
		"time_zone":        {TimeZone: "Mars/Olympus"},
		"pack":             {Pack: true},
		"dynamic_topic":    {Canal: conf.CanalOutput{DynamicTopic: "t:(a"}},
		"topic_partitions": {Canal: conf.CanalOutput{TopicPartitions: "t:0"}},
		"keep one":         {Canal: conf.CanalOutput{PartitionHash: ".*"}, Partition: conf.Partition{Count: 2}},
	} {
		output.Format = JSON
		if _, err := New(output); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", want, err)
		}
	}
}

func BenchmarkRows(b *testing.B) {
	table := Table("shop", "sbtest", abi.Column{Name: "id", Type: "int", Kind: abi.Int}, abi.Column{Name: "k", Type: "int", Kind: abi.Int},
		abi.Column{Name: "c", Type: "char(120)", Kind: abi.Text}, abi.Column{Name: "pad", Type: "char(60)", Kind: abi.Text})
	var images [][]any
	for id := range 100 {
		images = append(images, []any{1000000 + id, id, strings.Repeat("c", 120), strings.Repeat("p", 60)})
	}
	batch := Rows(table, abi.Insert, images...)
	for _, name := range []string{JSON, Proto} {
		b.Run(name, func(b *testing.B) {
			f, err := New(conf.Output{Format: name})
			Must(b, err)
			encoder, err := f.Table(table, 1)
			Must(b, err)
			var out format.Buffer
			for b.ReportAllocs(); b.Loop(); out.Reset() {
				Must(b, encoder.Rows(&out, testTxn, batch))
				f.Seal(out.Messages[0].Data, testTxn, format.Place{First: true, Last: true})
			}
		})
	}
}
