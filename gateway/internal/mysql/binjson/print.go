package binjson

import (
	"encoding/binary"
	"math"
	"strconv"
)

// Style prints the scalars on which readers of binary JSON differ. Each function appends to dst.
// To change one, copy MySQL and set that field.
type Style struct {
	// String appends a key or a string, with its quotes.
	String func(dst, text []byte) []byte
	Double func(dst []byte, number float64) []byte
	// Opaque appends an SQL value that JSON has no type for, with its quotes if it needs them.
	Opaque func(dst []byte, value Opaque) ([]byte, error)
}

// No value prints more than this many bytes for each that it stores. Only a document
// whose entries point at the same bytes does, and it could print without end.
const maxGrowth = 16

// Append appends the text of a document, with ", " and ": " between its parts.
func (s *Style) Append(dst, document []byte) ([]byte, error) {
	p := printer{s, len(dst) + maxGrowth*len(document) + 512}
	return p.value(dst, root(document), 0)
}

type printer struct {
	*Style
	limit int
}

func (p *printer) value(dst []byte, v value, depth int) ([]byte, error) {
	if v.isContainer() {
		return p.container(dst, v, depth+1)
	}
	whole, content, err := v.scalar()
	if err != nil {
		return dst, err
	}
	switch v.kind {
	case stringType:
		return p.String(dst, content), nil
	case opaqueType:
		return p.Opaque(dst, Opaque{Type: whole[0], Data: content})
	case literal:
		if content[0] > 2 {
			return dst, errMalformed
		}
		return append(dst, [...]string{"null", "true", "false"}[content[0]]...), nil
	}
	var padded [8]byte
	spare := 64 - 8*copy(padded[:], content)
	bits := binary.LittleEndian.Uint64(padded[:])
	switch v.kind {
	case int16Type, int32Type, int64Type:
		return strconv.AppendInt(dst, int64(bits<<spare)>>spare, 10), nil
	case doubleType:
		number := math.Float64frombits(bits)
		if math.IsNaN(number) || math.IsInf(number, 0) {
			return dst, errMalformed
		}
		return p.Double(dst, number), nil
	}
	return strconv.AppendUint(dst, bits, 10), nil
}

func (p *printer) container(dst []byte, v value, depth int) ([]byte, error) {
	if depth > maxDepth {
		return dst, errTooDeep
	}
	c, err := v.container()
	if err != nil {
		return dst, err
	}
	brackets := "[]"
	if v.isObject() {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := range c.count {
		if len(dst) > p.limit {
			return dst, errMalformed
		}
		if i > 0 {
			dst = append(dst, ',', ' ')
		}
		if v.isObject() {
			key, err := c.key(i)
			if err != nil {
				return dst, err
			}
			dst = append(p.String(dst, key), ':', ' ')
		}
		element, err := c.element(i)
		if err != nil {
			return dst, err
		}
		if dst, err = p.value(dst, element, depth); err != nil {
			return dst, err
		}
	}
	return append(dst, brackets[1]), nil
}
