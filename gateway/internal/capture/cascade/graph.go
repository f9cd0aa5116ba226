package cascade

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// graph is the foreign keys that can change a captured table, and the tables that they join.
type graph struct {
	nodes map[schema.Name]*node
	// order has parents before their children, as far as cycles allow.
	order []*node
}

// node is a table of the graph.
type node struct {
	name     schema.Name
	captured bool
	rank     int
	// parents lead to it, and children away from it, in the order in which InnoDB applies them.
	parents, children []*link
	// wide has all its columns, and shape those that are followed. Both are nil if unknown says why.
	wide, shape *change.Table
	unknown     string
	// fingerprint stands for the table, its columns, and which of them its images must hold.
	fingerprint uint64
	// index is nil for a table whose changes say all that is needed, and during a replay.
	index *index
	// fresh is set if that was made with this graph, and lacks the table's rows.
	fresh bool
	// problem says why its rows cannot be worked out under this schema.
	problem string
	// known is set if its index and all above it are exact. Otherwise blocked may say why that cannot be mended now.
	known   bool
	blocked string
}

// link is a foreign key.
type link struct {
	schema.ForeignKey
	parent, child *node
	// from and to are its columns in the shapes of the parent and the child. From is nil if the parent's are not known.
	from, to []int
	// reference is its number in the child's index.
	reference int
	reached   map[abi.Op][]*node
}

// keysByTable has the cascading keys of each table that has any.
type keysByTable map[schema.Name][]schema.ForeignKey

func findKeys(catalog *schema.Catalog) keysByTable {
	all := keysByTable{}
	for table := range catalog.Tables() {
		all.note(table)
	}
	return all
}

// note keeps the last keys of a table whose definition is lost, so that their cascades are at least reported.
func (all keysByTable) note(table *schema.Table) {
	if keys := slices.DeleteFunc(slices.Clone(table.ForeignKeys), func(key schema.ForeignKey) bool { return !key.Acts() }); len(keys) > 0 {
		all[table.Name] = keys
	} else if table.Unknown == "" {
		delete(all, table.Name)
	}
}

// newGraph also takes in the kept tables, whether or not they are needed.
func newGraph(catalog *schema.Catalog, keys keysByTable, captures func(schema.Name) bool, kept ...schema.Name) *graph {
	g := &graph{nodes: map[schema.Name]*node{}}
	var visit func(schema.Name) *node
	visit = func(name schema.Name) *node {
		table := catalog.Table(name)
		if table != nil {
			name = table.Name
		}
		if n := g.nodes[name]; n != nil {
			return n
		}
		n := &node{name: name, captured: captures(name)}
		if g.nodes[name] = n; table != nil && table.Unknown == "" {
			n.wide = decode.Shape(table)
		} else if table != nil {
			n.unknown = fmt.Sprintf("the definition of %s is not known (%s): run `sluice schema resync %[1]s`", name, table.Unknown)
		} else {
			n.unknown = fmt.Sprintf("there is no table %s that the account may read: grant SELECT on it, and run `sluice schema resync %[1]s`", name)
		}
		for _, key := range keys[name] {
			l := &link{ForeignKey: key, parent: visit(key.Parent), child: n, reached: map[abi.Op][]*node{}}
			n.parents, l.parent.children = append(n.parents, l), append(l.parent.children, l)
		}
		n.rank, g.order = len(g.order), append(g.order, n)
		return n
	}
	for _, name := range slices.SortedFunc(maps.Keys(keys), schema.Name.Compare) {
		if captures(name) {
			visit(name)
		}
	}
	for _, name := range kept {
		visit(name)
	}
	for _, n := range g.order {
		slices.SortFunc(n.children, func(a, b *link) int {
			return cmp.Or(cmp.Compare(a.parentIndex(), b.parentIndex()), cmp.Compare(a.child.name.Schema+"/"+a.Name, b.child.name.Schema+"/"+b.Name))
		})
	}
	return g
}

// lacksParent reports whether the parent does not exist, or the account cannot see it.
func (l *link) lacksParent() bool { return l.parent.wide == nil }

// parentIndex is the place of the parent's index that the key refers to. InnoDB changes a row index by index.
func (l *link) parentIndex() int {
	if l.lacksParent() {
		return 0
	}
	return slices.IndexFunc(l.parent.wide.Origin.Indexes, func(index schema.Index) bool {
		return len(index.Parts) >= len(l.ParentColumns) && slices.EqualFunc(index.Parts[:len(l.ParentColumns)], l.ParentColumns,
			func(part schema.IndexPart, name string) bool { return strings.EqualFold(part.Column, name) })
	})
}

// effect returns what an operation on a parent does to its children, or 0 for nothing.
func (l *link) effect(op abi.Op) abi.Op {
	switch {
	case op == abi.Delete && l.OnDelete == schema.Cascade:
		return abi.Delete
	case op == abi.Delete && l.OnDelete != "", op == abi.Update && l.OnUpdate != "":
		return abi.Update
	}
	return 0
}

// reach returns every table that an operation on the parent may change through this key.
func (l *link) reach(op abi.Op) []*node {
	if nodes, found := l.reached[op]; found {
		return nodes
	}
	type step struct {
		*link
		effect abi.Op
	}
	nodes, seen := map[*node]bool{}, map[step]bool{}
	var walk func(step)
	walk = func(s step) {
		if s.effect == 0 || seen[s] {
			return
		}
		seen[s], nodes[s.child] = true, true
		for _, next := range s.child.children {
			if s.effect == abi.Delete || overlap(s.Columns, next.ParentColumns) {
				walk(step{next, next.effect(s.effect)})
			}
		}
	}
	walk(step{l, l.effect(op)})
	l.reached[op] = slices.SortedFunc(maps.Keys(nodes), func(a, b *node) int { return cmp.Compare(a.rank, b.rank) })
	return l.reached[op]
}

func overlap(names, others []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return slices.ContainsFunc(others, func(other string) bool { return strings.EqualFold(name, other) })
	})
}

// isRoot reports whether no cascade reaches a table. Its index only completes MINIMAL images, and may lack rows but has no wrong ones.
// So the tables below it need not wait for that.
func (n *node) isRoot() bool { return len(n.parents) == 0 }

// awaited reports whether a table is still to be read.
func (n *node) awaited() bool { return n.index != nil && !n.index.Exact && n.blocked == "" }

// descend visits a table and all below it, but goes no further where visit returns false.
func (n *node) descend(visit func(*node) bool) {
	seen := map[*node]bool{n: true}
	for queue := []*node{n}; len(queue) > 0; queue = queue[1:] {
		if !visit(queue[0]) {
			continue
		}
		for _, l := range queue[0].children {
			if !seen[l.child] {
				seen[l.child], queue = true, append(queue, l.child)
			}
		}
	}
}
