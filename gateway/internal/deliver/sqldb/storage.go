package sqldb

import (
	"math"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const unlimited = math.MaxInt32

// storage is what a type in the target can hold.
type storage struct {
	// base names the type without its sizes.
	base string
	// kind is 0 for a type that the sink cannot write.
	kind abi.Kind
	// size counts bits, characters, bytes, or the digits before the point, and scale those after it.
	size, scale int
	// inBytes says that the size of a text counts bytes, and padded that a short value is filled up.
	inBytes, padded bool
	// special says that the type reads values in its own way, as YEAR does.
	special bool
	labels  []string
}

func (s storage) equal(other storage) bool {
	return s.base == other.base && s.kind == other.kind && s.size == other.size && s.scale == other.scale && slices.Equal(s.labels, other.labels)
}

// widens reports whether a column can go from the former type to this one and keep all its values.
func (s storage) widens(former storage) bool {
	switch {
	case s.special || former.special || s.padded && (!former.padded || s.kind == abi.Bytes):
		return false
	case s.labels != nil:
		return s.base == former.base && len(s.labels) >= len(former.labels) && slices.Equal(s.labels[:len(former.labels)], former.labels)
	case s.kind == abi.Int && former.kind == abi.Uint:
		return s.size > former.size
	case s.inBytes && !former.inBytes:
		return former.kind == abi.Text && s.size/4 >= former.size
	}
	return s.kind == former.kind && s.size >= former.size && s.scale >= former.scale
}

// holds reports whether each value of a column is either stored exactly or refused, and never changed.
func (s storage) holds(c sink.Column) bool {
	whole := c.Kind == abi.Int || c.Kind == abi.Uint || c.Kind == abi.Decimal && c.Scale == 0
	switch s.kind {
	case abi.Int, abi.Uint:
		return whole && (!s.special || s.base == c.Base)
	case abi.Decimal:
		return whole || c.Kind == abi.Decimal && c.Scale <= s.scale
	case abi.Float, abi.Double:
		// A type such as FLOAT(7,3) rounds all values but its own.
		return (c.Kind == abi.Float || c.Kind == s.kind) && (!s.special || c.Kind == s.kind && c.Length > 0 && c.Scale == s.scale)
	case abi.Text:
		return c.Kind != abi.Bytes && (!s.special || s.base == c.Base || s.base == "uuid" && c.Kind == abi.Text)
	case abi.Bytes:
		return !s.special || c.Kind == abi.Bytes || c.Kind == abi.Vector
	case abi.DateTime, abi.Timestamp:
		return (c.Kind == abi.DateTime || c.Kind == abi.Timestamp) && c.Scale <= s.scale
	case abi.Time:
		return c.Kind == abi.Time && c.Scale <= s.scale
	default:
		return s.kind == c.Kind
	}
}
