package binjson

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

var (
	errMalformedDiff = errors.New("a partial JSON update is malformed")
	errMisfit        = errors.New("a partial JSON update does not fit the value it changes")
)

// The operations of a partial update.
const (
	replace = iota
	insert
	remove
)

// Patch returns the document that a partial update's list of changes makes of the one before it.
func Patch(document, diffs []byte) ([]byte, error) {
	if len(diffs) == 0 {
		return document, nil
	}
	top := &node{value: root(document)}
	t := tree{room: len(document) + len(diffs)}
	for f := (binlog.Fields{Rest: diffs}); f.More(); {
		op, path := byte(f.Uint(1)), f.Sized()
		var operand []byte
		if op != remove {
			operand = f.Sized()
		}
		if f.Short || op > remove {
			return nil, errMalformedDiff
		}
		legs, err := parsePath(path)
		if err != nil {
			return nil, err
		}
		if err := t.apply(top, op, legs, &node{value: root(operand)}); err != nil {
			return nil, err
		}
	}
	return t.encode([]byte{top.encodedKind()}, top)
}

// node is a value being edited. Only containers on the way to a change are opened.
type node struct {
	value
	key      []byte
	opened   bool
	children []*node
}

// tree edits nodes. Room is how many bytes of input are yet unaccounted for: a document
// whose entries share bytes runs out of it, where it would otherwise grow without bound.
type tree struct{ room int }

func (t *tree) take(size int) error {
	if t.room -= size; t.room < 0 {
		return errMalformed
	}
	return nil
}

func (t *tree) open(n *node) error {
	if n.opened || !n.isContainer() {
		return nil
	}
	c, err := n.container()
	if err != nil {
		return err
	}
	n.opened, n.children = true, make([]*node, c.count)
	for i := range n.children {
		child := &node{}
		if child.value, err = c.element(i); err == nil && n.isObject() {
			child.key, err = c.key(i)
		}
		if err = cmp.Or(err, t.take(1+len(child.key))); err != nil {
			return err
		}
		n.children[i] = child
	}
	return nil
}

// find returns where a leg points among the children of n, and whether there is a child there.
func (n *node) find(l leg) (int, bool) {
	if l.isMember {
		return slices.BinarySearchFunc(n.children, l.key, func(child *node, key []byte) int {
			return cmp.Or(cmp.Compare(len(child.key), len(key)), bytes.Compare(child.key, key))
		})
	}
	i := l.index
	if l.fromEnd {
		i = len(n.children) - 1 - i
	}
	return min(max(i, 0), len(n.children)), i >= 0 && i < len(n.children)
}

func (t *tree) apply(n *node, op byte, path []leg, operand *node) error {
	if len(path) == 0 {
		if op != replace {
			return errMisfit
		}
		*n = node{value: operand.value, key: n.key}
		return nil
	}
	step, rest := path[0], path[1:]
	if isArray := n.isContainer() && !n.isObject(); !isArray && !step.isMember && step.index == 0 {
		return t.apply(n, op, rest, operand) // [0] of anything but an array is the thing itself
	}
	if !n.isContainer() || n.isObject() != step.isMember {
		return errMisfit
	}
	if err := t.open(n); err != nil {
		return err
	}
	i, found := n.find(step)
	switch {
	case len(rest) == 0 && op == insert && (!found || !step.isMember):
		operand.key = step.key
		n.children = slices.Insert(n.children, i, operand)
	case !found:
		return errMisfit
	case len(rest) == 0 && op == remove:
		n.children = slices.Delete(n.children, i, i+1)
	default:
		return t.apply(n.children[i], op, rest, operand)
	}
	return nil
}

// encodedKind is the type that encode writes: an opened container always takes the large form.
func (n *node) encodedKind() byte {
	switch {
	case !n.opened:
		return n.kind
	case n.isObject():
		return largeObject
	}
	return largeArray
}

func (t *tree) encode(dst []byte, n *node) ([]byte, error) {
	if n.opened {
		return t.encodeOpened(dst, n)
	}
	var whole []byte
	var err error
	if n.isContainer() {
		var c container
		c, err = n.container()
		whole = c.data
	} else {
		whole, _, err = n.scalar()
	}
	if err = cmp.Or(err, t.take(len(whole))); err != nil {
		return nil, err
	}
	return append(dst, whole...), nil
}

func (t *tree) encodeOpened(dst []byte, n *node) ([]byte, error) {
	const header, keyEntry, valueEntry = 8, 6, 5
	start, keys := len(dst), 0
	if n.isObject() {
		keys = len(n.children)
	}
	dst = append(dst, make([]byte, header+keys*keyEntry+len(n.children)*valueEntry)...)
	entry := start + header
	for _, child := range n.children[:keys] {
		binary.LittleEndian.PutUint32(dst[entry:], uint32(len(dst)-start))
		binary.LittleEndian.PutUint16(dst[entry+4:], uint16(len(child.key)))
		dst, entry = append(dst, child.key...), entry+keyEntry
	}
	for _, child := range n.children {
		end := len(dst)
		var err error
		if dst, err = t.encode(dst, child); err != nil {
			return nil, err
		}
		dst[entry] = child.encodedKind()
		if inlined(child.kind, 4) {
			copy(dst[entry+1:], dst[end:])
			dst = dst[:end]
		} else {
			binary.LittleEndian.PutUint32(dst[entry+1:], uint32(end-start))
		}
		entry += valueEntry
	}
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(n.children)))
	binary.LittleEndian.PutUint32(dst[start+4:], uint32(len(dst)-start))
	return dst, nil
}
