package canalformat

import (
	"strconv"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
)

// headerAllowance is room for an entry's header, apart from its table's name and the executed GTID set.
const headerAllowance = 320

// header describes one entry.
type header struct {
	kind          wire.EntryType
	event         change.Event
	eventType     wire.EventType
	schema, table string
	rows          int
}

// openEntry appends an entry up to the content of its store value. Append that, then call closeEntry.
func (s *settings) openEntry(buf []byte, txn *change.Txn, h header) (grown []byte, starts [2]int) {
	const mysqlSource = 2
	buf, starts[0] = wire.Open(buf, wire.MessagesEntry)
	buf, start := wire.Open(buf, wire.EntryHeader)
	buf = wire.Int(buf, wire.HeaderVersion, 1)
	buf = wire.String(buf, wire.HeaderFile, txn.File)
	buf = wire.Int(buf, wire.HeaderOffset, int64(h.event.Offset))
	buf = wire.Int(buf, wire.HeaderServerID, int64(h.event.ServerID))
	buf = wire.String(buf, wire.HeaderEncoding, "UTF-8")
	buf = wire.Int(buf, wire.HeaderExecuteTime, milliseconds(h.event))
	buf = wire.Int(buf, wire.HeaderSourceType, mysqlSource)
	buf = wire.String(buf, wire.HeaderSchema, h.schema)
	if h.table != "" || h.kind != wire.RowData {
		buf = wire.String(buf, wire.HeaderTable, h.table)
	}
	buf = wire.Int(buf, wire.HeaderEventLength, int64(h.event.Length))
	if h.kind == wire.RowData {
		buf = wire.Int(buf, wire.HeaderEventType, int64(h.eventType))
	}
	withGTID := s.Canal.GTID && txn.GTID != ""
	if withGTID {
		buf = appendProperty(buf, "curtGtid", txn.GTID)
		buf = appendNumberProperty(buf, "curtGtidSn", txn.SequenceNumber)
		buf = appendNumberProperty(buf, "curtGtidLct", txn.LastCommitted)
	}
	if h.rows > 0 {
		buf = appendNumberProperty(buf, wire.RowsCount, int64(h.rows))
	}
	if withGTID {
		buf = wire.String(buf, wire.HeaderGTID, txn.Executed)
	}
	buf = wire.Int(wire.Close(buf, start), wire.EntryKind, int64(h.kind))
	buf, starts[1] = wire.Open(buf, wire.EntryStoreValue)
	return buf, starts
}

func closeEntry(buf []byte, starts [2]int) []byte {
	return wire.Close(wire.Close(buf, starts[1]), starts[0])
}

func appendProperty[T string | []byte](buf []byte, key string, value T) []byte {
	buf, start := wire.Open(buf, wire.HeaderProps)
	return wire.Close(wire.String(wire.String(buf, wire.PairKey, key), wire.PairValue, value), start)
}

func appendNumberProperty(buf []byte, key string, value int64) []byte {
	var digits [20]byte
	return appendProperty(buf, key, strconv.AppendInt(digits[:0], value, 10))
}

func (s *settings) appendBegin(buf []byte, txn *change.Txn) []byte {
	buf, entry := s.openEntry(buf, txn, header{kind: wire.TransactionBegin, event: orTransaction(txn.Begin, txn)})
	return closeEntry(wire.Int(buf, wire.BeginThreadID, int64(txn.ThreadID)), entry)
}

func (s *settings) appendEnd(buf []byte, txn *change.Txn) []byte {
	var digits [20]byte
	buf, entry := s.openEntry(buf, txn, header{kind: wire.TransactionEnd, event: orTransaction(txn.Commit, txn)})
	return closeEntry(wire.String(buf, wire.EndTransactionID, strconv.AppendUint(digits[:0], txn.XID, 10)), entry)
}
