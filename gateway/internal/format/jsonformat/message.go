package jsonformat

import (
	"math"
	"slices"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// envelopeReserve is the room left for op, ts, source and txn. Their true size varies with file names
// and offsets, which must not move the cuts between messages, so it counts only when it is greater.
const envelopeReserve = 512

// messageWriter cuts a run of changes into messages.
type messageWriter struct {
	*tableEncoder
	out   *format.Buffer
	txn   *change.Txn
	notes []byte // the keys cause and sql
	op    abi.Op

	// The open message, if rows is not 0. Start and limit are offsets in out.Bytes.
	rows         int
	first        uint64
	start, limit int
}

func (w *messageWriter) add(index uint64, before, after codec.Row) {
	if len(before)+len(after) >= change.MeasuredRow {
		w.out.Bytes = slices.Grow(w.out.Bytes, len(w.head)+len(w.notes)+envelopeReserve+w.measure(before, after))
	}
	if w.rows > 0 {
		if w.rows != w.output.RowsPerMessage && len(w.out.Bytes) < w.limit {
			end := len(w.out.Bytes)
			grown := w.appendChange(append(w.out.Bytes, ','), w.op, before, after)
			if len(grown) <= w.limit {
				w.out.Bytes = grown
				w.rows++
				return
			}
			w.out.Bytes = grown[:end]
		}
		w.finish()
	}
	w.begin(index)
	w.out.Bytes = w.appendChange(w.out.Bytes, w.op, before, after)
}

// measure returns about how many bytes a change takes in a message.
func (w *messageWriter) measure(before, after codec.Row) (size int) {
	for _, row := range [...]codec.Row{before, after} {
		for i := 0; row != nil && i < len(w.fields); i++ {
			value, _ := row.Value(i, len(w.fields))
			size += len(w.fields[i].label) + len("null") + change.Measure(value, w.fields[i].write)
		}
	}
	return size
}

func (w *messageWriter) begin(index uint64) {
	dst := w.out.Bytes
	w.rows, w.first, w.start, w.limit = 1, index, len(dst), math.MaxInt
	dst = append(append(append(dst, `{"op":"`...), w.op.String()...), '"')
	dst = appendTxn(append(dst, w.head...), w.txn, index)
	dst = append(append(dst, w.notes...), `,"rows":[`...)
	if size := int(w.output.MaxMessageBytes); size > 0 {
		envelope := max(len(w.head)+len(w.notes)+envelopeReserve, len(dst)-w.start+len("]}"))
		w.limit = len(dst) + size - envelope
	}
	w.out.Bytes = dst
}

func (w *messageWriter) finish() {
	if w.rows == 0 {
		return
	}
	dst := append(w.out.Bytes, "]}"...)
	w.out.Messages = append(w.out.Messages, format.Message{Data: dst[w.start:len(dst):len(dst)], Rows: w.rows, First: w.first})
	w.out.Bytes, w.rows = dst, 0
}

// appendSQL appends the key sql, if there is a statement. Every message of the statement's rows
// repeats it, so it is cut short where it would leave them little room.
func (f *jsonFormat) appendSQL(dst []byte, sql string) []byte {
	if sql == "" {
		return dst
	}
	room := int(f.output.MaxMessageBytes) / 4
	if room == 0 || len(sql) <= room {
		return appendText(append(dst, `,"sql":`...), sql)
	}
	for room > 0 && !utf8.RuneStart(sql[room]) {
		room--
	}
	return append(appendText(append(dst, `,"sql":`...), sql[:room]), `,"sql_truncated":true`...)
}
