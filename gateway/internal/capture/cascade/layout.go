package cascade

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/schema"
)

// layout is what an index holds of each row.
type layout struct {
	// Columns begin with the Keys columns of the key. A table without a key has them all.
	Columns []column `json:"columns"`
	Keys    int      `json:"keys"`
	// References are the lists of Columns by which rows can be found.
	References [][]int `json:"references"`
}

type column struct {
	// Names ends in the present one.
	Names []string `json:"names"`
	// Kind is all that decides how values are stored and compared here. The rest says which values there can be.
	Kind     string   `json:"kind"`
	Size     int      `json:"size,omitempty"`
	Labels   []string `json:"labels,omitempty"`
	Nullable bool     `json:"nullable,omitempty"`
}

var integerTypes = []string{"tinyint", "smallint", "mediumint", "int", "bigint"}

func describe(c *schema.Column) column {
	base, size := c.Base, 0
	if rank := slices.Index(integerTypes, base); rank >= 0 {
		base, size = "integer", rank
	} else if base == "varchar" || base == "varbinary" {
		size = c.Length
	} else if c.Labels == nil {
		base = c.Type
	}
	return column{append(slices.Clip(c.FormerNames), c.Name), fmt.Sprint(base, " ", c.Collation, " ", c.Unsigned, c.Generated), size, c.Labels, c.Nullable}
}

// holds reports whether a column keeps every value that another can have.
func (c column) holds(old column) bool {
	return c.Kind == old.Kind && c.Size >= old.Size && (c.Nullable || !old.Nullable) &&
		len(c.Labels) >= len(old.Labels) && slices.Equal(c.Labels[:len(old.Labels)], old.Labels)
}

func newLayout(n *node, needed []int) layout {
	order := slices.Clone(n.wide.Key)
	order = append(order, slices.DeleteFunc(slices.Clone(needed), func(i int) bool { return slices.Contains(order, i) })...)
	l := layout{Keys: len(n.wide.Key)}
	for _, i := range order {
		l.Columns = append(l.Columns, describe(definition(n.wide, i)))
	}
	for _, parent := range n.parents {
		if columns := places(n.wide, parent.Columns); l.reference(order, columns) < 0 {
			l.References = append(l.References, pick(columns, func(i int) int { return slices.Index(order, i) }))
		}
	}
	return l
}

// reference returns the number of the reference on some columns, or -1. Order gives the place of each of l.Columns.
func (l *layout) reference(order, columns []int) int {
	return slices.IndexFunc(l.References, func(own []int) bool {
		return slices.Equal(pick(own, func(i int) int { return order[i] }), columns)
	})
}

// find returns the place of each of l.Columns in a shape, or nil unless all are there with their values.
func (l *layout) find(shape *change.Table) []int {
	order := places(shape, pick(l.Columns, func(c column) string { return c.Names[len(c.Names)-1] }))
	for i, place := range order {
		if !describe(definition(shape, place)).holds(l.Columns[i]) {
			return nil
		}
	}
	return order
}

// serves reports whether an index of this layout has all that a table needs. It may have more.
func (l *layout) serves(n *node, needed []int) bool {
	order := l.find(n.wide)
	return order != nil && slices.Equal(order[:l.Keys], n.wide.Key) &&
		!slices.ContainsFunc(needed, func(i int) bool { return !slices.Contains(order, i) }) &&
		!slices.ContainsFunc(n.parents, func(parent *link) bool { return l.reference(order, places(n.wide, parent.Columns)) < 0 })
}

// follow finds the columns in a table's next definition. It reports whether each is surely there, with its values.
func (l *layout) follow(c schema.Change) bool {
	for i, old := range l.Columns {
		var successors []column
		for j := range c.Table.Columns {
			if now := describe(&c.Table.Columns[j]); len(now.Names) >= len(old.Names) && slices.EqualFunc(now.Names[:len(old.Names)], old.Names, strings.EqualFold) {
				successors = append(successors, now)
			}
		}
		if len(successors) != 1 || !successors[0].holds(old) || overlap(old.Names[len(old.Names)-1:], c.Discarded) {
			return false
		}
		l.Columns[i] = successors[0]
	}
	return true
}

func pick[From, To any](list []From, one func(From) To) []To {
	picked := make([]To, len(list))
	for i, item := range list {
		picked[i] = one(item)
	}
	return picked
}
