package decode

import "github.com/go-mysql-org/go-mysql/mysql"

// reader takes fields off the front of an event. Past the end it gives zeros and sets short.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) more() bool { return len(r.rest) > 0 }

func (r *reader) bytes(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.short = nil, true
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) fixed(size uint64) uint64 { return littleEndian(r.bytes(size)) }

// number reads the protocol's length-encoded integer.
func (r *reader) number() uint64 {
	var padded [9]byte
	copy(padded[:], r.rest)
	n, _, size := mysql.LengthEncodedInt(padded[:])
	r.bytes(uint64(size))
	return n
}

// field reads a length-encoded string.
func (r *reader) field() []byte { return r.bytes(r.number()) }

func littleEndian(data []byte) (n uint64) {
	for i := len(data) - 1; i >= 0; i-- {
		n = n<<8 | uint64(data[i])
	}
	return n
}

func bigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

func bit(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }

func bitmapSize(bits int) int { return (bits + 7) >> 3 }
