package plugin

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Value is a column's value, NULL, or absent because the binlog did not carry the column.
type Value struct {
	Kind  abi.Kind
	State abi.State
	// Data is laid out as Kind says. In a value read from a change it must be copied to be kept.
	Data []byte
}

// Null returns SQL NULL, which suits a column of any kind.
func Null() Value { return Value{Kind: abi.Text, State: abi.Null} }

// Text returns a value for a text, DECIMAL, JSON, date, time or binary column.
func Text(s string) Value { return Value{Kind: abi.Text, Data: []byte(s)} }

// Bytes returns a value for a binary column.
func Bytes(b []byte) Value { return Value{Kind: abi.Bytes, Data: b} }

// Int returns a value for a signed integer column.
func Int(n int64) Value { return word(abi.Int, uint64(n)) }

// Uint returns a value for an unsigned integer, YEAR or BIT column.
func Uint(n uint64) Value { return word(abi.Uint, n) }

// Double returns a value for a DOUBLE column.
func Double(f float64) Value { return word(abi.Double, math.Float64bits(f)) }

// Float returns a value for a FLOAT column.
func Float(f float32) Value {
	return Value{Kind: abi.Float, Data: binary.LittleEndian.AppendUint32(nil, math.Float32bits(f))}
}

func word(kind abi.Kind, bits uint64) Value {
	return Value{Kind: kind, Data: binary.LittleEndian.AppendUint64(nil, bits)}
}

// Present tells whether v is neither NULL nor absent.
func (v Value) Present() bool { return v.State == abi.Present }

// IsNull tells whether v is SQL NULL.
func (v Value) IsNull() bool { return v.State == abi.Null }

// IsAbsent tells whether the binlog left v out, or its image does not exist.
func (v Value) IsAbsent() bool { return v.State == abi.Absent }

// Equal tells whether two values of one column are the same. NULL equals NULL.
func (v Value) Equal(other Value) bool {
	return v.State == other.State && bytes.Equal(v.Data, other.Data)
}

// Int returns the value of an integer column, and 0 for anything else.
func (v Value) Int() int64 { return int64(v.Uint()) }

// Uint returns the value of an integer column, and 0 for anything else.
func (v Value) Uint() uint64 {
	if !v.Present() || v.Kind != abi.Int && v.Kind != abi.Uint {
		return 0
	}
	return binary.LittleEndian.Uint64(v.Data)
}

// Float returns any number, DECIMAL included, as the nearest float64, and 0 for anything else.
func (v Value) Float() float64 {
	switch {
	case !v.Present():
	case v.Kind == abi.Int:
		return float64(v.Int())
	case v.Kind == abi.Uint:
		return float64(v.Uint())
	case v.Kind == abi.Float:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(v.Data)))
	case v.Kind == abi.Double:
		return math.Float64frombits(binary.LittleEndian.Uint64(v.Data))
	case v.Kind == abi.Decimal:
		f, _ := strconv.ParseFloat(string(v.Data), 64) // Sluice sends only valid decimals
		return f
	}
	return 0
}

// String returns a number in decimal, and a copy of the data of any other kind. NULL and absent are "".
func (v Value) String() string {
	switch {
	case !v.Present():
		return ""
	case v.Kind == abi.Int:
		return strconv.FormatInt(v.Int(), 10)
	case v.Kind == abi.Uint:
		return strconv.FormatUint(v.Uint(), 10)
	case v.Kind == abi.Float || v.Kind == abi.Double:
		return strconv.FormatFloat(v.Float(), 'f', -1, 8*len(v.Data))
	}
	return string(v.Data)
}
