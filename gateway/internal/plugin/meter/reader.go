package meter

import (
	"encoding/binary"
	"errors"
	"math"
)

var (
	errDamaged = errors.New("the module is damaged or cut short")
	errFeature = errors.New("the module is damaged, or uses a feature that is not part of WebAssembly 2.0")
)

// reader takes WebAssembly's encodings off the front of rest. After a fault it reads zeros.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.rest, r.err = nil, err
	}
}

func (r *reader) byte() byte {
	if len(r.rest) == 0 {
		r.fail(errDamaged)
		return 0
	}
	b := r.rest[0]
	r.rest = r.rest[1:]
	return b
}

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.rest)) {
		r.fail(errDamaged)
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) u32() uint32 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 || n > binary.MaxVarintLen32 || v > math.MaxUint32 {
		r.fail(errDamaged)
		return 0
	}
	r.rest = r.rest[n:]
	return uint32(v)
}

// count reads the length of a list, whose items each take at least a byte.
func (r *reader) count() uint32 {
	if n := r.u32(); uint64(n) <= uint64(len(r.rest)) {
		return n
	}
	r.fail(errDamaged)
	return 0
}

// skipNumber passes over a LEB128 number of any size and sign.
func (r *reader) skipNumber() {
	for more := true; more; {
		more = r.byte() >= 0x80
	}
}
