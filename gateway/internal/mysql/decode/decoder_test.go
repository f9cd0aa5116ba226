package decode

import (
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/format/jsonformat"
	"github.com/sluice-cdc/sluice/schema"
)

const (
	writeRows = byte(replication.WRITE_ROWS_EVENTv2)
	rowBytes  = 1 + 4 + 4 + 2 + 120 + 1 + 60
)

// benchmarkEvent inserts rows of id INT, k INT, c CHAR(120), pad CHAR(60).
func benchmarkEvent(tb testing.TB, rows int) (*Decoder, []byte) {
	tm, err := ParseTableMap([]byte("\x01\x00\x00\x00\x00\x00\x01\x00\x01d\x00\x01t\x00\x04\x03\x03\xfe\xfe\x04\xee\xe0\xfe\xf0\x00"))
	must(tb, err)
	decoder, err := New(Shape(&schema.Table{Name: tm.Name, Key: []int{0}, Columns: []schema.Column{
		{Name: "id", Base: "int"}, {Name: "k", Base: "int"},
		{Name: "c", Base: "char", Length: 120, Charset: "utf8mb4"}, {Name: "pad", Base: "char", Length: 60, Charset: "utf8mb4"},
	}}), tm, Options{})
	must(tb, err)
	body := []byte("\x01\x00\x00\x00\x00\x00\x01\x00\x02\x00\x04\xff")
	for i := range uint32(rows) {
		body = binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(append(body, 0), 1e6+i), i*7919)
		body = fmt.Appendf(body, "\x78\x00%0120d\x3c%060d", i, i)
	}
	return decoder, body
}

func TestMeasure(t *testing.T) {
	decoder, body := benchmarkEvent(t, 10)
	rows, err := ParseRows(writeRows, body)
	must(t, err)
	for _, c := range []struct{ maxRows, maxBytes, want int }{
		{0, 0, 1}, {3, math.MaxInt, 3}, {99, 2 * rowBytes, 2}, {99, 2*rowBytes + 1, 3}, {99, math.MaxInt, 10},
	} {
		if n, size, err := decoder.Measure(rows, c.maxRows, c.maxBytes); n != c.want || size != n*rowBytes || err != nil {
			t.Errorf("%+v takes %d rows in %d bytes (%v)", c, n, size, err)
		}
	}
}

func TestAppendExtendsABatchUntilCut(t *testing.T) {
	decoder, body := benchmarkEvent(t, 2)
	rows, _ := ParseRows(writeRows, body)
	var out Batches
	for range 2 {
		out.Reset()
		must(t, decoder.Append(&out, rows, 0))
		must(t, decoder.Append(&out, rows, 2))
		out.Cut()
		must(t, decoder.Append(&out, rows, 7))
		if len(out.List) != 2 || fmt.Sprint(out.List[0].Index, out.List[1].Index, out.List[0].SQL) != "[0 1 2 3] [7 8]" {
			t.Fatalf("got %v", changesOf(out.List))
		}
		out.List[0].SQL = "left over"
	}
}

// eventToJSON returns all the work that this package and the json format do for one event.
func eventToJSON(tb testing.TB, count int) func() {
	decoder, body := benchmarkEvent(tb, count)
	json := jsonformat.New(conf.Output{Prefix: "cdc.shop", MaxMessageBytes: 1 << 19})
	encoder, err := json.Table(decoder.shape, 1)
	must(tb, err)
	const gtid = "3e11fa47-71ca-11e1-9e33-c80aa9429562:23"
	txn := &change.Txn{Source: "shop", ID: gtid, GTID: gtid, File: "binlog.000002", Offset: 123456789}
	batches, routed, out := &Batches{}, &change.Routed{}, &format.Buffer{}
	return func() {
		batches.Reset()
		out.Reset()
		rows, _ := ParseRows(writeRows, body)
		measured, _, _ := decoder.Measure(rows, count, math.MaxInt)
		if decoder.Append(batches, rows, 0) == nil {
			routed.Batch = batches.List[0]
		}
		if encoder.Rows(out, txn, routed) != nil || out.Messages[0].Rows != measured {
			tb.Fatal("rows were lost")
		}
		json.Seal(out.Messages[0].Data, txn, format.Place{Last: true})
	}
}

func TestAnEventBecomesJSONWithoutAllocating(t *testing.T) {
	if n := testing.AllocsPerRun(20, eventToJSON(t, 3)); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkEventToJSON(b *testing.B) {
	for _, rows := range []int{1, 100} {
		b.Run(fmt.Sprint(rows, "rows"), func(b *testing.B) {
			run := eventToJSON(b, rows)
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
}

func BenchmarkMeasure100Rows(b *testing.B) {
	decoder, body := benchmarkEvent(b, 100)
	rows, _ := ParseRows(writeRows, body)
	for b.Loop() {
		if _, _, err := decoder.Measure(rows, 100, math.MaxInt); err != nil {
			b.Fatal(err)
		}
	}
}
