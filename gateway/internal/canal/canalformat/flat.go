package canalformat

import (
	"strconv"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// flatFormat makes each message one of Canal's flat JSON objects, whose keys are in alphabetical order.
type flatFormat struct{ *settings }

func (f flatFormat) DDL(out *format.Buffer, txn *change.Txn, ddl *change.DDL, _ int) {
	if ddl.Ordinal > 0 || f.omits(ddl) {
		return
	}
	start := len(out.Bytes)
	out.Bytes = f.appendStatement(out.Bytes, txn, told(ddl), classify(ddl))
	f.finish(out, f.ddlAddress(ddl), start, txn)
}

func (s *settings) appendStatement(buf []byte, txn *change.Txn, ddl *change.DDL, eventType wire.EventType) []byte {
	buf = s.appendOrigin(append(buf, `{"data":null`...), txn, ddl.Name.Schema, orTransaction(ddl.Event, txn))
	buf = strconv.AppendBool(append(buf, `,"isDdl":`...), ddl.Kind != change.Statement)
	buf = appendString(append(buf, `,"mysqlType":null,"old":null,"pkNames":null,"sql":`...), validText(ddl.SQL))
	return appendClosing(append(buf, `,"sqlType":null`...), ddl.Name.Table, eventType)
}

func (flatFormat) Seal(data []byte, _ *change.Txn, _ format.Place) []byte { return data }

// appendOrigin appends the keys from database to id.
func (s *settings) appendOrigin(buf []byte, txn *change.Txn, schema string, event change.Event) []byte {
	buf = appendString(append(buf, `,"database":`...), schema)
	buf = strconv.AppendInt(append(buf, `,"es":`...), milliseconds(event), 10)
	executed := ""
	if s.Canal.GTID {
		executed = txn.Executed
	}
	buf = appendString(append(buf, `,"gtid":`...), executed)
	return strconv.AppendInt(append(buf, `,"id":`...), storedBatchID, 10)
}

// appendClosing appends the keys from table to type.
func appendClosing(buf []byte, table string, eventType wire.EventType) []byte {
	buf = appendString(append(buf, `,"table":`...), table)
	buf = strconv.AppendInt(append(buf, `,"ts":`...), time.Now().UnixMilli(), 10)
	return append(appendString(append(buf, `,"type":`...), eventType.String()), '}')
}

// flatTable holds a table's names and types as JSON.
type flatTable struct {
	*table
	keys, types          [][]byte // `"name":` and `"type",` for each column
	pkNames              []byte
	messageSize, rowSize int
}

func newFlatTable(t *table) *flatTable {
	const punctuation = 8
	f := &flatTable{table: t, messageSize: t.entrySize() + t.longest(len(t.schema)+len(t.name)), rowSize: punctuation}
	names := []byte{'['}
	for _, c := range t.columns {
		key, mysqlType := append(appendString(nil, c.Name), ':'), append(appendString(nil, c.Type), ',')
		f.keys, f.types = append(f.keys, key), append(f.types, mysqlType)
		f.messageSize += 3*len(key) + len(mysqlType) + punctuation
		f.rowSize += 2 * len(key)
		if c.key {
			names = append(appendString(names, c.Name), ',')
		}
	}
	if f.pkNames = []byte("null"); len(names) > 1 {
		f.pkNames = endList(names, ']')
	}
	return f
}

func (f *flatTable) size() (message, row int) { return f.messageSize, f.rowSize }

func (f *flatTable) appendAnnotation(buf []byte, txn *change.Txn, event change.Event, sql string) []byte {
	statement := change.DDL{Kind: change.Statement, SQL: sql, Event: event}
	statement.Name.Table = f.name
	return f.appendStatement(buf, txn, &statement, wire.Query)
}

// endList closes an array or object, each of whose members ends in a comma.
func endList(buf []byte, bracket byte) []byte {
	if buf[len(buf)-1] == ',' {
		buf = buf[:len(buf)-1]
	}
	return append(buf, bracket)
}

func (f *flatTable) appendMessage(buf []byte, txn *change.Txn, batch *change.Batch, rows []format.Change) []byte {
	// Codes has the sqlType that fits all of a column's values, or 0 if no row carries the column.
	var scratch [128]int
	codes := append(scratch[:0], make([]int, len(f.columns))...)
	buf = append(buf, `{"data":[`...)
	for _, r := range rows {
		buf = append(f.appendData(buf, r, batch, codes), ',')
	}
	event, _ := eventOf(rows[0].Index, batch, txn)
	buf = f.appendOrigin(endList(buf, ']'), txn, f.schema, event.Event)
	buf = append(buf, `,"isDdl":false,"mysqlType":{`...)
	for i, code := range codes {
		if code != 0 {
			buf = append(append(buf, f.keys[i]...), f.types[i]...)
		}
	}
	buf = f.appendOld(append(endList(buf, '}'), `,"old":`...), rows, batch)
	buf = append(append(buf, `,"pkNames":`...), f.pkNames...)
	buf = append(buf, `,"sql":"","sqlType":{`...)
	for i, code := range codes {
		if code != 0 {
			buf = append(strconv.AppendInt(append(buf, f.keys[i]...), int64(code), 10), ',')
		}
	}
	return appendClosing(endList(buf, '}'), f.name, eventTypeOf(rows[0]))
}

func (f *flatTable) appendData(buf []byte, r format.Change, batch *change.Batch, codes []int) []byte {
	buf = append(buf, '{')
	for i := range f.columns {
		value, state := r.Value(i, len(f.columns))
		if state == abi.Absent {
			continue
		}
		if c := &f.columns[i]; state == abi.Present && c.wide(value) {
			codes[i] = c.wideCode
		} else if codes[i] == 0 {
			codes[i] = c.code
		}
		buf = f.appendMember(buf, i, value, state, batch)
	}
	return endList(buf, '}')
}

func (f *flatTable) appendOld(buf []byte, rows []format.Change, batch *change.Batch) []byte {
	if eventTypeOf(rows[0]) != wire.Update {
		return append(buf, "null"...)
	}
	buf = append(buf, '[')
	for _, r := range rows {
		buf = append(buf, '{')
		for i := range f.columns {
			value, was := r.Before.Value(i, len(f.columns))
			if _, is := r.After.Value(i, len(f.columns)); was != abi.Absent && is != abi.Absent && f.changed(r, i) {
				buf = f.appendMember(buf, i, value, was, batch)
			}
		}
		buf = append(endList(buf, '}'), ',')
	}
	return endList(buf, ']')
}

func (f *flatTable) appendMember(buf []byte, i int, value []byte, state abi.State, batch *change.Batch) []byte {
	buf = append(buf, f.keys[i]...)
	if state == abi.Null {
		return append(buf, "null,"...)
	}
	switch c := &f.columns[i]; c.style {
	case asText:
		return append(sqltext.AppendJSON(buf, value), ',')
	case asInt, asUint, asYear, asFloat, asDouble:
		return append(c.appendValue(append(buf, '"'), value, nil), '"', ',')
	default:
		return append(sqltext.QuoteJSON(c.appendValue(buf, value, batch.BinaryJSON), len(buf)), ',')
	}
}

func appendString(buf []byte, text string) []byte { return sqltext.AppendJSON(buf, []byte(text)) }
