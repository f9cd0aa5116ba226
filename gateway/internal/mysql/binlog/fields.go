package binlog

import (
	"fmt"
	"math/bits"
)

// fields reads little-endian fields. Past the end it gives zeros and remembers that it did.
type fields struct {
	rest  []byte
	short bool
}

func (f *fields) bytes(n int) []byte {
	if n < 0 || n > len(f.rest) {
		f.rest, f.short = nil, true
		return nil
	}
	taken := f.rest[:n]
	f.rest = f.rest[n:]
	return taken
}

func (f *fields) uint(size int) (value uint64) {
	for i, b := range f.bytes(size) {
		value |= uint64(b) << (8 * i)
	}
	return value
}

// packed reads the protocol's length-encoded integer.
func (f *fields) packed() uint64 {
	switch first := f.uint(1); first {
	case 252:
		return f.uint(2)
	case 253:
		return f.uint(3)
	case 254:
		return f.uint(8)
	default:
		return first
	}
}

// varint reads the integer of MySQL's newer events, whose first byte has a low one bit for each byte that follows.
func (f *fields) varint() uint64 {
	first := f.uint(1)
	more := bits.TrailingZeros8(^uint8(first))
	if more == 8 {
		return f.uint(8)
	}
	return (f.uint(more)<<8 | first) >> (more + 1)
}

func (f *fields) err(what string) error {
	if f.short {
		return fmt.Errorf("%w: short %s", ErrMalformed, what)
	}
	return nil
}
