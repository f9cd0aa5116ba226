package canalformat

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// storedBatchID is the batch id of every stored packet. Canal's consumers take -1 and 0 for no batch.
const storedBatchID = 1

// protoFormat makes each message a MESSAGES packet, as Canal's producers do with flatMessage off.
type protoFormat struct{ *settings }

func (f protoFormat) DDL(out *format.Buffer, txn *change.Txn, ddl *change.DDL, _ int) {
	if ddl.Ordinal > 0 && f.router.Splits() || f.omits(ddl) {
		return
	}
	// Canal gives one entry if any of a statement's tables passes the filter. Each TCP client has its own,
	// so every table gets an entry here, and the headers let the server pass on the first that matches.
	message := f.ddlAddress(ddl)
	if message.Header == nil {
		message.Header = map[string][]string{}
	}
	if ddl.Ordinal > 0 {
		message.Header[format.RepeatHeader] = []string{"true"}
	}
	if ddl.RenamedFrom.Table != "" {
		message.Header[wire.RenamedFromHeader] = []string{url.PathEscape(ddl.RenamedFrom.String())}
	}
	ddl = told(ddl)
	start, eventType := len(out.Bytes), classify(ddl)
	buf, entry := f.openEntry(out.Bytes, txn, header{kind: wire.RowData, event: orTransaction(ddl.Event, txn),
		eventType: eventType, schema: ddl.Name.Schema, table: ddl.Name.Table})
	buf = wire.Int(buf, wire.ChangeEventType, int64(eventType))
	buf = wire.Bool(buf, wire.ChangeIsDDL, ddl.Kind != change.Statement)
	buf = wire.String(buf, wire.ChangeSQL, validText(cmp.Or(ddl.WholeSQL, ddl.SQL))) // any entry may be the one that a client gets
	if ddl.DefaultSchema != "" {
		buf = wire.String(buf, wire.ChangeDDLSchema, ddl.DefaultSchema)
	}
	out.Bytes = replaceHead(closeEntry(buf, entry), start, 0, nil)
	f.finish(out, message, start, txn)
}

// Seal brackets a transaction, unless it is spread over topics or is a statement standing alone.
func (f protoFormat) Seal(data []byte, txn *change.Txn, place format.Place) []byte {
	if !place.First && !place.Last || f.router.Splits() {
		return data
	}
	size, alone := 0, false
	err := wire.EachEntry(data, func(entry wire.Entry) {
		size += len(entry.Framed)
		alone = entry.Event > wire.Delete && len(entry.Schema) > 0 && txn.Begin == change.Event{}
	})
	if err != nil || alone {
		return data
	}
	headSize := len(data) - size
	if place.Last {
		data = f.appendEnd(data, txn)
	}
	var scratch [headerAllowance]byte
	begin := scratch[:0]
	if place.First {
		begin = f.appendBegin(begin, txn)
	}
	return replaceHead(data, 0, headSize, begin)
}

// replaceHead makes buf[start:] a packet, by replacing its first size bytes with a head and the given entries.
func replaceHead(buf []byte, start, size int, entries []byte) []byte {
	var scratch [headerAllowance + 16]byte
	head := wire.AppendMessagesHead(scratch[:0], storedBatchID, len(entries)+len(buf)-start-size)
	return slices.Replace(buf, start, start+size, append(head, entries...)...)
}

// protoTable holds the bytes of a table's Column messages that no value changes.
type protoTable struct {
	*table
	parts   []protoColumn
	rowSize int
}

type protoColumn struct {
	head, nullHead, wideHead []byte // index, sqlType, name and isKey
	tail                     []byte // mysqlType
}

func newProtoTable(t *table) *protoTable {
	const framing = 32
	p := &protoTable{table: t, rowSize: t.entrySize()}
	for _, c := range t.columns {
		head := func(code int) []byte {
			buf := wire.Int(wire.Int(nil, wire.ColumnIndex, int64(c.index)), wire.ColumnSQLType, int64(code))
			return wire.Bool(wire.String(buf, wire.ColumnName, c.Name), wire.ColumnIsKey, c.key)
		}
		part := protoColumn{head(c.code), head(c.nullCode), head(c.wideCode), wire.String(nil, wire.ColumnMySQLType, c.Type)}
		p.parts = append(p.parts, part)
		p.rowSize += 2 * (len(part.head) + len(part.tail) + framing)
	}
	return p
}

// entrySize is room for an entry without its rows. Any row may need one, if the server logged it alone.
func (t *table) entrySize() int {
	const gtidAllowance = 512
	size := headerAllowance + len(t.schema) + len(t.name)
	if t.Canal.GTID {
		size += gtidAllowance
	}
	return size
}

func (p *protoTable) size() (message, row int) { return 3 * p.entrySize(), p.rowSize }

func (p *protoTable) appendMessage(buf []byte, txn *change.Txn, batch *change.Batch, rows []format.Change) []byte {
	start := len(buf)
	for len(rows) > 0 {
		event, next := eventOf(rows[0].Index, batch, txn)
		count := 1 // which is how Canal leaves rows that it has hashed
		for p.route.Count == 0 && count < len(rows) && rows[count].Index < next {
			count++
		}
		buf = p.appendEntry(buf, txn, batch, event, rows[:count])
		rows = rows[count:]
	}
	return replaceHead(buf, start, 0, nil)
}

func (p *protoTable) appendAnnotation(buf []byte, txn *change.Txn, event change.Event, sql string) []byte {
	start := len(buf)
	buf, entry := p.openEntry(buf, txn, header{kind: wire.RowData, event: event, eventType: wire.Query, table: p.name})
	buf = wire.Int(buf, wire.ChangeEventType, int64(wire.Query))
	return replaceHead(closeEntry(wire.String(buf, wire.ChangeSQL, validText(sql)), entry), start, 0, nil)
}

func (p *protoTable) appendEntry(buf []byte, txn *change.Txn, batch *change.Batch, event change.RowsEvent, rows []format.Change) []byte {
	eventType := eventTypeOf(rows[0])
	buf, entry := p.openEntry(buf, txn, header{kind: wire.RowData, event: event.Event, eventType: eventType,
		schema: p.schema, table: p.name, rows: len(rows)})
	buf = wire.Int(buf, wire.ChangeTableID, int64(event.TableID))
	buf = wire.Int(buf, wire.ChangeEventType, int64(eventType))
	buf = wire.Bool(buf, wire.ChangeIsDDL, false)
	for _, r := range rows {
		var start int
		buf, start = wire.Open(buf, wire.ChangeRow)
		if r.Before != nil {
			buf = p.appendImage(buf, wire.RowBefore, r.Before, r, batch)
		}
		if r.After != nil {
			buf = p.appendImage(buf, wire.RowAfter, r.After, r, batch)
		}
		buf = wire.Close(buf, start)
	}
	return closeEntry(buf, entry)
}

func (p *protoTable) appendImage(buf []byte, field wire.Field, image codec.Row, r format.Change, batch *change.Batch) []byte {
	for i := range p.columns {
		value, state := image.Value(i, len(p.columns))
		if state == abi.Absent {
			continue
		}
		c, part := &p.columns[i], &p.parts[i]
		head := part.head
		if state == abi.Null {
			head = part.nullHead
		} else if c.wide(value) {
			head = part.wideHead
		}
		var start, valueStart int
		buf, start = wire.Open(buf, field)
		buf = wire.Bool(append(buf, head...), wire.ColumnUpdated, field == wire.RowAfter && p.changed(r, i))
		buf = wire.Bool(buf, wire.ColumnIsNull, state == abi.Null)
		if state == abi.Present {
			buf, valueStart = wire.Open(buf, wire.ColumnValue)
			buf = wire.Close(c.appendValue(buf, value, batch.BinaryJSON), valueStart)
		}
		buf = wire.Close(append(buf, part.tail...), start)
	}
	return buf
}
