package binlog

import (
	"fmt"
	"math/bits"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Fields takes little-endian fields off the front of Rest. Past the end it gives zeros and sets Short.
type Fields struct {
	Rest  []byte
	Short bool
}

// More reports whether any bytes are left.
func (f *Fields) More() bool { return len(f.Rest) > 0 }

// Bytes reads n bytes in place.
func (f *Fields) Bytes(n int) []byte {
	if n < 0 || n > len(f.Rest) {
		f.Rest, f.Short = nil, true
		return nil
	}
	taken := f.Rest[:n:n]
	f.Rest = f.Rest[n:]
	return taken
}

// Uint reads a number of size bytes.
func (f *Fields) Uint(size int) uint64 { return mysql.FixedLengthInt(f.Bytes(size)) }

// Sized reads the protocol's length-encoded string.
func (f *Fields) Sized() []byte { return f.Bytes(int(f.Packed())) }

// Packed reads the protocol's length-encoded integer.
func (f *Fields) Packed() uint64 {
	switch first := f.Uint(1); first {
	case 252:
		return f.Uint(2)
	case 253:
		return f.Uint(3)
	case 254:
		return f.Uint(8)
	default:
		return first
	}
}

// varint reads the integer of MySQL's newer events, whose first byte has a low one bit for each byte that follows.
func (f *Fields) varint() uint64 {
	first := f.Uint(1)
	more := bits.TrailingZeros8(^uint8(first))
	if more == 8 {
		return f.Uint(8)
	}
	return (f.Uint(more)<<8 | first) >> (more + 1)
}

func (f *Fields) err(what string) error {
	if f.Short {
		return fmt.Errorf("%w: short %s", ErrMalformed, what)
	}
	return nil
}
