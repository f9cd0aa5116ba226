// Package abi defines the bytes that pass between Sluice and its plugins, as docs/abi.md gives them.
//
// A plugin written with package plugin needs only the descriptions: Table, Column, Kind, Op and State.
// The rest reads and writes the bytes themselves, and is for the gateway and for SDKs.
package abi

// Kind says how a column's values are laid out in a Row. Numbers are little-endian.
type Kind uint8

// The kinds of value.
const (
	Int       Kind = iota + 1 // 8 bytes, signed
	Uint                      // 8 bytes; also YEAR and BIT
	Float                     // 4 bytes, IEEE 754
	Double                    // 8 bytes, IEEE 754
	Decimal                   // text, at the declared scale
	Text                      // UTF-8; also ENUM, SET, UUID and INET
	Bytes                     // as SELECT returns them; also spatial types
	Date                      // text, as MySQL prints it
	Time                      // text, as MySQL prints it
	DateTime                  // text, as MySQL prints it
	Timestamp                 // text, 2026-12-25T10:00:00.123Z
	JSON                      // the text that SELECT returns
	Vector                    // 4 bytes for each dimension, IEEE 754
)

// Op is what happened to a row.
type Op uint8

// The operations.
const (
	Insert Op = iota + 1
	Update
	Delete
	Snapshot
)

func (op Op) String() string {
	switch op {
	case Insert:
		return "insert"
	case Update:
		return "update"
	case Delete:
		return "delete"
	case Snapshot:
		return "snapshot"
	}
	return "unknown"
}

// Column describes one column of a Table.
type Column struct {
	Name     string `json:"name"`
	Type     string `json:"type"` // as MySQL spells it
	Kind     Kind   `json:"kind"`
	Nullable bool   `json:"nullable"`
}

// Table is the shape of a table's rows at one point in a plugin chain.
type Table struct {
	Schema  string   `json:"schema"`
	Name    string   `json:"table"`
	Columns []Column `json:"columns"`
	Key     []int    `json:"key"` // indexes into Columns
}
