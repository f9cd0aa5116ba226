package decode

import (
	"encoding/hex"
	"net/netip"
	"strconv"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// fixedBinary reads a type that is logged as BINARY(size), without its trailing zeros.
func fixedBinary(size int, format func(dst []byte, value [16]byte) []byte) converter {
	return func(dst, raw []byte) ([]byte, error) {
		if len(raw) > size {
			return dst, errLength
		}
		var value [16]byte
		copy(value[:], raw)
		return format(dst, value), nil
	}
}

func appendUUID(dst []byte, value [16]byte) []byte {
	dst = hex.AppendEncode(dst, value[:4])
	for i := 4; i < 12; i += 2 {
		dst = hex.AppendEncode(append(dst, '-'), value[i:i+2])
	}
	return hex.AppendEncode(dst, value[12:])
}

func appendINET4(dst []byte, value [16]byte) []byte {
	return netip.AddrFrom4([4]byte(value[:4])).AppendTo(dst)
}

// appendINET6 differs from netip as MariaDB does: "::" also stands for a single zero group,
// and an address that begins with six of them ends in dotted form.
func appendINET6(dst []byte, value [16]byte) []byte {
	group := func(i int) uint64 { return bigEndian(value[2*i : 2*i+2]) }
	gapStart, gapSize := -1, 0
	for i, run := 0, 0; i < 8; i++ {
		if run++; group(i) != 0 {
			run = 0
		} else if run > gapSize {
			gapStart, gapSize = i+1-run, run
		}
	}
	endsDotted := gapStart == 0 && (gapSize == 6 || gapSize == 5 && group(5) == 0xffff)
	for i := 0; i < 8; i++ {
		if i == gapStart {
			dst, i = append(dst, "::"...), i+gapSize-1
			continue
		}
		if i > 0 && i != gapStart+gapSize {
			dst = append(dst, ':')
		}
		if i == 6 && endsDotted {
			return netip.AddrFrom4([4]byte(value[12:])).AppendTo(dst)
		}
		dst = strconv.AppendUint(dst, group(i), 16)
	}
	return dst
}

// isHistory reports whether the end of a system-versioned row's period has passed.
// A current row has the greatest TIMESTAMP, which is in 2038 or 2106, or the greatest transaction id.
func isHistory(rowEnd []byte, state abi.State) bool {
	if state != abi.Present {
		return false
	}
	return len(rowEnd) < 4 || bigEndian(rowEnd[:4])|1<<31 != 1<<32-1
}

// current returns what a change to a system-versioned table means for the rows that SELECT shows.
// It returns 0 for a change to history alone.
func (d *Decoder) current(w *walker) abi.Op {
	was := w.op != abi.Insert && !isHistory(d.value(&w.before, d.rowEnd))
	is := w.op != abi.Delete && !isHistory(d.value(&w.after, d.rowEnd))
	switch {
	case was && is:
		return abi.Update
	case was:
		return abi.Delete
	case is:
		return abi.Insert
	}
	return 0
}

// decompressing reads a COMPRESSED column. A value too short to gain is stored as it is, after a zero.
func decompressing(convert converter) converter {
	return func(dst, raw []byte) ([]byte, error) {
		if len(raw) == 0 {
			return dst, nil
		}
		if raw[0] == 0 {
			return convert(dst, raw[1:])
		}
		plain, err := binlog.Inflate(raw)
		if err != nil {
			return dst, err
		}
		return convert(dst, plain)
	}
}
