// Package abi describes the tables, columns and values that a plugin sees, as docs/abi.md gives them.
package abi

// Kind says how a column's values are laid out. Numbers are little-endian.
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

// State tells a value from the two ways of having none.
type State uint8

// The states of a value.
const (
	Present State = iota
	Null          // SQL NULL
	Absent        // the binlog did not carry the column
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

// The images of a change.
const (
	Before = iota
	After
)

// Has tells whether a change of this operation has the image.
func (op Op) Has(image uint8) bool {
	if image == Before {
		return op == Update || op == Delete
	}
	return image == After && op != Delete
}

// MayBecome tells whether an edit may give a change this other operation.
func (op Op) MayBecome(other Op) bool { return op == other || other >= Insert && other <= Delete }

// As returns the operation under which a change is published if an edit gives it the other, and whether it is published.
// A snapshot lists the rows that exist, so its row stays one unless it is deleted.
func (op Op) As(other Op) (_ Op, published bool) {
	if op == Snapshot {
		return op, other != Delete
	}
	return other, true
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

// RuleKind says what Sluice does about a rule in a plugin's settings.
type RuleKind uint8

// The kinds of rule.
const (
	// Required is refused unless it matches something in a source, or once did.
	Required RuleKind = iota
	// Optional may match nothing.
	Optional
	// Choice may match nothing, unless a real name is one letter away from it.
	Choice
	// Reveal lets the columns that it matches be published, although they come from hidden ones.
	Reveal
)
