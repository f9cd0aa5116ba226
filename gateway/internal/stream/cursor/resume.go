package cursor

import (
	"math"
	"strings"
)

// Bound says where the unit that holds a row must end, so that a replay cuts the units that are
// stored in part just as before. With exact set it must also not end earlier.
func (c *Cut) Bound(row uint64) (end uint64, exact bool) {
	end = math.MaxUint64
	if c == nil {
		return end, false
	}
	for output, part := range c.Stored {
		switch {
		case strings.HasSuffix(output, derivedMark):
		case row < part.First:
			end = min(end, part.First)
		case row < part.End:
			return part.End, true
		}
	}
	return end, false
}

// DerivedUnits returns how many units of rows that the binlog does not hold are stored, in whole or in part.
func (c *Cut) DerivedUnits() (count uint64) {
	for output, part := range c.Stored {
		if strings.HasSuffix(output, derivedMark) {
			count = max(count, part.End)
		}
	}
	return count
}

// Began reports whether the output has the message that opens the transaction.
func (c *Cut) Began(output string) bool {
	opened := func(part Part) bool { return part.Of > 0 && !part.OnlyRaw }
	return c != nil && (opened(c.Stored[output]) || opened(c.Stored[Derived(output)]))
}

// Holds reports whether the output needs nothing more from the unit that ends at end.
func (c *Cut) Holds(output string, end uint64) bool {
	if c == nil {
		return false
	}
	part, ok := c.Stored[output]
	return ok && (end <= part.First || end <= part.End && part.completes())
}

// Remaining says how to publish a unit that came out as fresh.Of parts: how many of them to skip,
// and whether the rest may repeat stored rows because the plugins gave another result this time.
func (c *Cut) Remaining(output string, fresh Part) (skip int, replay bool) {
	if c == nil {
		return 0, false
	}
	if c.Holds(output, fresh.End) {
		return fresh.Of, false
	}
	stored, ok := c.Stored[output]
	if !ok || fresh.First >= stored.End {
		return 0, false
	}
	if stored.First == fresh.First && stored.Of == fresh.Of && stored.Layout == fresh.Layout {
		return stored.Number, false
	}
	return 0, true
}
