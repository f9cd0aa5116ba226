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
	for i := 0; !n.isRoot() && len(n.wide.Key) == 0 && i < len(n.wide.Columns); i++ {
		needed = append(needed, i)
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

// needsIndex is false for a root, if even a MINIMAL image has all that its children refer to.
func (n *node) needsIndex(needed []int) bool {
	return !n.isRoot() || len(n.wide.Key) > 0 && len(needed) > len(n.wide.Key)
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
func (n *node) findProblem(logs func(database string) bool) string {
	for _, l := range n.parents {
		to, from := places(n.wide, l.Columns), places(l.parent.wide, l.ParentColumns)
		switch {
		case !logs(l.parent.name.Schema):
			return fmt.Sprintf("the binlog leaves out the database of %s, so its cascades are not seen: have the server log it", l.parent.name)
		case n.wide == nil:
			return n.unknown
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
	shared := min(len(x.Labels), len(y.Labels))
	return a.Columns[i].Kind == b.Columns[j].Kind && x.Scale == y.Scale && slices.Equal(x.Labels[:shared], y.Labels[:shared])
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
