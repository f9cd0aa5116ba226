package wire

import "strconv"

// EntryType says what an entry's store value is.
type EntryType uint8

// The types of entry.
const (
	TransactionBegin EntryType = iota + 1
	RowData
	TransactionEnd
)

// EventType says what a RowData entry did.
type EventType uint8

// The types of event.
const (
	Insert EventType = iota + 1
	Update
	Delete
	Create
	Alter
	Erase
	Query
	Truncate
	Rename
	CreateIndex
	DropIndex
)

var eventNames = [...]string{"", "INSERT", "UPDATE", "DELETE", "CREATE", "ALTER", "ERASE", "QUERY", "TRUNCATE", "RENAME", "CINDEX", "DINDEX"}

func (t EventType) String() string { return eventNames[t] }

// IsDDL reports whether t changes a table's definition. Query does not count.
func (t EventType) IsDDL() bool { return t >= Create && t != Query }

// Field numbers of entry.proto.
const (
	EntryHeader     = 1
	EntryKind       = 2
	EntryStoreValue = 3

	HeaderVersion     = 1
	HeaderFile        = 2
	HeaderOffset      = 3
	HeaderServerID    = 4
	HeaderEncoding    = 5
	HeaderExecuteTime = 6
	HeaderSourceType  = 7
	HeaderSchema      = 8
	HeaderTable       = 9
	HeaderEventLength = 10
	HeaderEventType   = 11
	HeaderProps       = 12
	HeaderGTID        = 13

	ChangeTableID   = 1
	ChangeEventType = 2
	ChangeIsDDL     = 10
	ChangeSQL       = 11
	ChangeRow       = 12
	ChangeDDLSchema = 14

	RowBefore = 1
	RowAfter  = 2

	ColumnIndex     = 1
	ColumnSQLType   = 2
	ColumnName      = 3
	ColumnIsKey     = 4
	ColumnUpdated   = 5
	ColumnIsNull    = 6
	ColumnValue     = 8
	ColumnMySQLType = 10

	BeginThreadID    = 4
	EndTransactionID = 2

	PairKey   = 1
	PairValue = 2
)

// RowsCount is the key of the header property that counts an entry's rows.
const RowsCount = "rowsCount"

// RenamedFromHeader is the NATS header with a renamed table's old schema.table, escaped as in a URL's path.
const RenamedFromHeader = "Canal-Renamed-From"

// Entry is what routing needs to know about an entry. Its slices point into the packet.
type Entry struct {
	// Framed is the entry as a field of Messages.
	Framed        []byte
	Schema, Table []byte
	ExecuteTime   int64 // milliseconds
	Rows          int
	Type          EntryType
	Event         EventType
}

// EachEntry calls visit for each entry of a MESSAGES packet, up to the first that is malformed.
func EachEntry(data []byte, visit func(Entry)) error {
	packet, err := ParsePacket(data)
	if err != nil || packet.Type != Messages {
		return ErrMalformed
	}
	var failed error
	err = fields(packet.Body, func(v value) {
		if v.field != MessagesEntry || failed != nil {
			return
		}
		entry := Entry{Framed: v.framed}
		if failed = entry.parse(v.bytes); failed == nil {
			visit(entry)
		}
	})
	if failed != nil {
		return failed
	}
	return err
}

func (e *Entry) parse(data []byte) error {
	var header []byte
	err := fields(data, func(v value) {
		switch v.field {
		case EntryHeader:
			header = v.bytes
		case EntryKind:
			e.Type = EntryType(v.number)
		}
	})
	if err != nil {
		return err
	}
	return fields(header, func(v value) {
		switch v.field {
		case HeaderExecuteTime:
			e.ExecuteTime = v.number
		case HeaderSchema:
			e.Schema = v.bytes
		case HeaderTable:
			e.Table = v.bytes
		case HeaderEventType:
			e.Event = EventType(v.number)
		case HeaderProps:
			e.Rows += countedRows(v.bytes)
		}
	})
}

// countedRows returns the number in a Pair whose key is RowsCount, or else 0.
func countedRows(pair []byte) int {
	var key, count []byte
	err := fields(pair, func(v value) {
		if v.field == PairKey {
			key = v.bytes
		} else {
			count = v.bytes
		}
	})
	if err != nil || string(key) != RowsCount {
		return 0
	}
	rows, _ := strconv.Atoi(string(count))
	return max(rows, 0)
}
