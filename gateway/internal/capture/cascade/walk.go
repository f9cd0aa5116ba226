package cascade

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// A cascade is worked out as InnoDB does it, row by row and depth first. Each row leaves the index after its
// own children, and together with its record in the journal, so a cascade that a crash interrupts can be done again.

// visit is a row whose children are being worked on. InnoDB passes over such a row when a cycle leads back to it.
type visit struct {
	node *node
	id   string
}

// trigger returns the operation of a parent's change if that may set the key off, and otherwise 0.
func (l *link) trigger(before, after codec.Row) abi.Op {
	shape, op := l.parent.shape, abi.Delete
	if after != nil {
		op = abi.Update
	}
	changes := func(i int) bool { return l.changes(i, before, after) }
	if l.effect(op) == 0 || has(shape, before, l.from, abi.Null) || op == abi.Update && l.from != nil && !slices.ContainsFunc(l.from, changes) {
		return 0
	}
	return op
}

// changes compares bytes and not under a collation, as InnoDB does here.
func (l *link) changes(column int, before, after codec.Row) bool {
	v := valueOf(l.parent.shape, after, column)
	return v.state != abi.Absent && !v.equal(valueOf(l.parent.shape, before, column))
}

// cascade follows all that a change to a row does to others. After is nil for a delete, and may have only what changes.
func (t *Tracker) cascade(n *node, before, after codec.Row) {
	depth := len(t.txn.path)
	for _, l := range n.children {
		op := l.trigger(before, after)
		if op == 0 {
			continue
		}
		if len(t.txn.path) == depth && n.index != nil {
			t.txn.path = append(t.txn.path, visit{n, string(n.index.identify(before))})
		}
		t.follow(l, op, before, after)
	}
	t.txn.path = t.txn.path[:depth]
}

// children are the rows that refer to one parent through one key.
type children struct {
	firing
	prefix []byte
	// patch has the columns that are set in them, and is nil if they are deleted.
	patch codec.Row
	// reread is set if the pass that is under way will read them all again.
	reread bool
}

func (t *Tracker) follow(l *link, op abi.Op, before, after codec.Row) {
	x := l.child.index
	if !l.child.known {
		t.miss(l, op)
	}
	if x == nil {
		return
	}
	if has(l.parent.shape, before, l.from, abi.Absent) { // the parent's own index lacks the row
		t.miss(l, op)
		t.doubt(l.child)
		return
	}
	c := children{firing: firing{l, op}, prefix: slices.Clone(x.referenceTo(l.reference, l.parent.shape, before, l.from))}
	if l.effect(op) == abi.Update {
		c.patch = l.patch(op, before, after)
	}
	c.reread = op == abi.Update && l.OnUpdate == schema.Cascade && x.rereadMoved(l, c.prefix, before, after)
	for id := range t.store.each(c.prefix, nil) {
		old, found := x.get(id)
		if !found || !bytes.Equal(x.referenceTo(l.reference, x.shape, old.row, l.to), c.prefix) {
			t.store.remove(slices.Concat(c.prefix, id))
			continue
		}
		if slices.Contains(t.txn.path, visit{l.child, string(id)}) {
			if old.count > 1 { // its equals go too, but their deletes could not be told from repeats of its own
				t.miss(l, op)
				t.doubt(l.child)
			}
			continue
		}
		for range old.count {
			if t.changeChild(&c, old); t.commitIfFull() != nil {
				return
			}
		}
	}
}

// patch returns the columns that a parent's change sets in its children.
func (l *link) patch(op abi.Op, before, after codec.Row) codec.Row {
	return appendRow(nil, len(l.child.shape.Columns), func(column int) value {
		i := slices.Index(l.to, column)
		switch {
		case i < 0:
			return absent
		case op == abi.Delete || l.OnUpdate == schema.SetNull:
			return value{state: abi.Null}
		case !l.changes(l.from[i], before, after):
			return absent
		}
		v := valueOf(l.parent.shape, after, l.from[i])
		if definition(l.child.shape, column).Base == "char" {
			v.data = bytes.TrimRight(v.data, " ")
		}
		return v
	})
}

// changeChild deletes a row, or with a patch updates it.
func (t *Tracker) changeChild(c *children, old entry) {
	l, n, x, patch := c.link, c.child, c.child.index, c.patch
	var now codec.Row
	if patch != nil {
		if now = change.AppendUpdated(nil, old.row, patch, len(x.shape.Columns)); bytes.Equal(now, old.row) || !t.canUpdate(l, c.op) {
			return
		}
	}
	t.cascade(n, old.row, patch)
	if n.known && n.captured && !t.progress.Txn.Foreign {
		t.record(n, old.row, now)
	}
	if patch == nil {
		x.delete(old.row)
	} else if strayed := x.update(old, patch); !c.reread {
		x.rereadRow(strayed)
	}
}

// canUpdate reports whether the index can tell what an update leaves in a child's row.
func (t *Tracker) canUpdate(l *link, op abi.Op) bool {
	n := l.child
	var reason string
	switch {
	case op == abi.Update && l.OnUpdate == schema.Cascade && l.pads():
		reason = fmt.Sprintf("the foreign key %s of %s pads the values that it copies: give its columns the parent's types", l.Name, n.name)
	case computesFrom(n.shape, l.Columns):
		reason = fmt.Sprintf("the foreign key %s changes a generated column of %s that the index must hold", l.Name, n.name)
	case computesFrom(n.wide, l.Columns): // the update lacks that column
		t.missTable(n)
		return true
	default:
		return true
	}
	t.miss(l, op)
	t.fail(n, reason)
	return false
}
