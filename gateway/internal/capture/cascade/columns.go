package cascade

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// places finds columns in a shape. It returns nil unless all are there.
func places(shape *change.Table, names []string) (found []int) {
	for _, name := range names {
		if shape == nil {
			return nil
		}
		i := slices.IndexFunc(shape.Columns, func(c abi.Column) bool { return strings.EqualFold(c.Name, name) })
		if found = append(found, i); i < 0 {
			return nil
		}
	}
	return found
}

func definition(shape *change.Table, column int) *schema.Column {
	return &shape.Origin.Columns[shape.From[column]]
}

// needs returns the columns of a table that must be followed, given those that the plan reads.
func (n *node) needs(reads []int) []int {
	needed := slices.Concat(n.wide.Key, reads)
	for _, l := range n.parents {
		needed = append(needed, places(n.wide, l.Columns)...)
	}
	for _, l := range n.children {
		needed = append(needed, places(n.wide, l.ParentColumns)...)
	}
	for i := 0; len(n.parents) > 0 && len(n.wide.Key) == 0 && i < len(n.wide.Columns); i++ {
		needed = append(needed, i)
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

// needsIndex is false for a table that is nobody's child, if even a MINIMAL image has all that its children refer to.
func (n *node) needsIndex(needed []int) bool {
	return len(n.parents) > 0 || len(n.wide.Key) > 0 && len(needed) > len(n.wide.Key)
}

func fingerprint(wide *change.Table, needed []int) uint64 {
	var w codec.Writer
	w.Table(wide.Table)
	w.Indexes(needed)
	return hash(w)
}

func hash(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

// findProblem says why the rows that a table's foreign keys change cannot be worked out, if they cannot.
func (n *node) findProblem() string {
	for _, l := range n.parents {
		to, from := places(n.wide, l.Columns), places(l.parent.wide, l.ParentColumns)
		switch {
		case n.wide == nil:
			return fmt.Sprintf("the definition of %s is not known: run `sluice schema resync %[1]s`", n.name)
		case to == nil, !l.lacksParent() && len(from) != len(to):
			return fmt.Sprintf("the columns of the foreign key %s are not in the tracked tables: run `sluice schema resync %s`", l.Name, n.name)
		}
		for i := range to {
			own := definition(n.wide, to[i])
			if isCollated(own) && own.Collation == "" {
				return fmt.Sprintf("the collation of %s.%s is not known: run `sluice schema resync %[1]s`", n.name, own.Name)
			}
			if from != nil && !storeAlike(l.parent.wide, from[i], n.wide, to[i]) {
				return fmt.Sprintf("the foreign key %s of %s joins columns of different types: give them the same", l.Name, n.name)
			}
		}
	}
	return ""
}

func isCollated(c *schema.Column) bool { return c.Charset != "" && c.Labels == nil }

// storeAlike reports whether two columns give the same flat value for the same stored one, which is all that InnoDB compares.
func storeAlike(a *change.Table, i int, b *change.Table, j int) bool {
	x, y := definition(a, i), definition(b, j)
	// A CHAR is stored with its padding, which counts under these collations.
	if (strings.Contains(y.Collation, "_0900_") || strings.Contains(y.Collation, "nopad")) && (x.Base == "char") != (y.Base == "char") {
		return false
	}
	return a.Columns[i].Kind == b.Columns[j].Kind && x.Scale == y.Scale && slices.Equal(x.Labels, y.Labels)
}

// pads reports whether a value changes on its way from the parent to the child, as InnoDB copies a CHAR with its padding.
func (l *link) pads() bool {
	for i, to := range l.to {
		from, own := definition(l.parent.shape, l.from[i]), definition(l.child.shape, to)
		if from.Base == "char" && own.Base != "char" || own.Base == "binary" && from.Type != own.Type {
			return true
		}
	}
	return false
}

// computesFrom reports whether a shape has a generated column that changes with some of the table's columns.
func computesFrom(shape *change.Table, names []string) bool {
	return slices.ContainsFunc(shape.From, func(i int) bool {
		return shape.Origin.Columns[i].Generated && overlap(shape.Origin.ComputedFrom(i), names)
	})
}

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
	Type  string   `json:"type"`
}

func describe(c *schema.Column) column {
	return column{append(slices.Clip(c.FormerNames), c.Name), fmt.Sprint(c.Type, " ", c.Collation, " ", c.Nullable, c.Generated)}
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

// find returns the place of each of l.Columns in a shape, or nil unless all are there unchanged.
func (l *layout) find(shape *change.Table) []int {
	order := places(shape, pick(l.Columns, func(c column) string { return c.Names[len(c.Names)-1] }))
	for i, place := range order {
		if describe(definition(shape, place)).Type != l.Columns[i].Type {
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
	table := c.Table
	for i, old := range l.Columns {
		var successors [][]string
		for j := range table.Columns {
			if names := describe(&table.Columns[j]).Names; len(names) >= len(old.Names) && slices.EqualFunc(names[:len(old.Names)], old.Names, strings.EqualFold) {
				successors = append(successors, names)
			}
		}
		if len(successors) != 1 || overlap(old.Names[len(old.Names)-1:], c.Discarded) {
			return false
		}
		l.Columns[i].Names = successors[0]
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
