// Package binjson reads MySQL's binary JSON: it prints documents and applies partial updates.
package binjson

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// maxDepth is the deepest nesting that is read. MySQL itself stops at 100.
const maxDepth = 128

var (
	errMalformed = errors.New("a JSON value is malformed")
	errTooDeep   = fmt.Errorf("a JSON value is nested more than %d deep", maxDepth)
)

// The types of value.
const (
	smallObject = iota
	largeObject
	smallArray
	largeArray
	literal
	int16Type
	uint16Type
	int32Type
	uint32Type
	int64Type
	uint64Type
	doubleType
	stringType
	opaqueType = 15
)

// value is a type and the bytes from where the value starts. They may run on past its end.
type value struct {
	kind byte
	data []byte
}

// root returns a document's value. An empty document, left by forcing NULL into a NOT NULL column, is null.
func root(document []byte) value {
	if len(document) == 0 {
		return value{literal, []byte{0}}
	}
	return value{document[0], document[1:]}
}

func (v value) isContainer() bool { return v.kind <= largeArray }
func (v value) isObject() bool    { return v.kind <= largeObject }

// scalar returns the bytes that a scalar takes, and the part of them that follows any length.
func (v value) scalar() (whole, content []byte, err error) {
	var start int
	var size uint64
	switch v.kind {
	case literal:
		size = 1
	case int16Type, uint16Type:
		size = 2
	case int32Type, uint32Type:
		size = 4
	case int64Type, uint64Type, doubleType:
		size = 8
	case stringType, opaqueType:
		if v.kind == opaqueType {
			start = min(1, len(v.data)) // the SQL type comes first
		}
		var n int
		if size, n = binary.Uvarint(v.data[start:]); n <= 0 {
			return nil, nil, errMalformed
		}
		start += n
	default:
		return nil, nil, errMalformed
	}
	if size > uint64(len(v.data)-start) {
		return nil, nil, errMalformed
	}
	whole = v.data[:start+int(size)]
	return whole, whole[start:], nil
}

// container is an object or array: its count and size, an entry for each key,
// an entry for each value, and then whatever the entries point to.
type container struct {
	data   []byte
	count  int
	word   int // the bytes in a count or offset
	values int // where the value entries start
}

func (v value) container() (container, error) {
	c := container{data: v.data, word: 2}
	if v.kind == largeObject || v.kind == largeArray {
		c.word = 4
	}
	if len(c.data) < 2*c.word {
		return c, errMalformed
	}
	count, size := c.wordAt(0), c.wordAt(c.word)
	values := uint64(2 * c.word)
	if v.isObject() {
		values += count * uint64(c.word+2)
	}
	if size > uint64(len(c.data)) || values+count*uint64(c.word+1) > size {
		return c, errMalformed
	}
	c.data, c.count, c.values = c.data[:size], int(count), int(values)
	return c, nil
}

func (c *container) wordAt(offset int) uint64 {
	if c.word == 2 {
		return uint64(binary.LittleEndian.Uint16(c.data[offset:]))
	}
	return uint64(binary.LittleEndian.Uint32(c.data[offset:]))
}

func (c *container) key(i int) ([]byte, error) {
	entry := 2*c.word + i*(c.word+2)
	start := c.wordAt(entry)
	end := start + uint64(binary.LittleEndian.Uint16(c.data[entry+c.word:]))
	if end > uint64(len(c.data)) {
		return nil, errMalformed
	}
	return c.data[start:end], nil
}

func (c *container) element(i int) (value, error) {
	entry := c.values + i*(c.word+1)
	kind := c.data[entry]
	if inlined(kind, c.word) {
		return value{kind, c.data[entry+1:]}, nil
	}
	start := c.wordAt(entry + 1)
	if start > uint64(len(c.data)) {
		return value{}, errMalformed
	}
	return value{kind, c.data[start:]}, nil
}

// inlined reports whether a value stands in its entry, in place of an offset.
func inlined(kind byte, word int) bool {
	return kind >= literal && (kind <= uint16Type || word == 4 && kind <= uint32Type)
}
