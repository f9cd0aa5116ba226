package decode

import (
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
)

const zeroTimestamp = "0000-00-00T00:00:00Z"

// scale is the number of digits after the seconds.
type scale int

// temporal returns the size and converter of a TIME, DATETIME or TIMESTAMP. There are three formats:
// today's, the one before MySQL 5.6, which has no fraction, and that of MariaDB 5.3, which adds one.
func temporal(got *logged, digits int) (size int, convert converter) {
	s, fraction := scale(digits), (digits+1)/2
	switch {
	case !got.old && got.code == typeTime:
		return 3 + fraction, s.appendTime
	case !got.old && got.code == typeDateTime:
		return 5 + fraction, s.appendDateTime
	case !got.old:
		return 4 + fraction, s.appendTimestamp
	case got.code == typeTime:
		return [...]int{3, 4, 4, 5, 5, 5, 6}[s], s.appendOldTime
	case got.code == typeDateTime:
		return [...]int{8, 6, 6, 7, 7, 7, 8}[s], s.appendOldDateTime
	}
	return 4 + fraction, s.appendOldTimestamp
}

func appendDate(dst, raw []byte) ([]byte, error) {
	n := uint32(littleEndian(raw))
	t := sqltext.Time{Year: n >> 9, Month: n >> 5 & 15, Day: n & 31}
	return t.AppendDate(dst), nil
}

// micros reads a fraction that has two digits in each byte.
func micros(fraction []byte) int64 {
	return int64(sqltext.Micros(bigEndian(fraction), 2*len(fraction)))
}

// appendTime reads the clock and its fraction as one number, offset so that negative times sort first.
func (s scale) appendTime(dst, raw []byte) ([]byte, error) {
	n := int64(bigEndian(raw)) - 1<<(8*len(raw)-1)
	size, fraction := uint64(max(n, -n)), len(raw)-3
	t := sqltext.UnpackTime(int64(size >> (8 * fraction) << 24))
	t.Negative, t.Micro = n < 0, uint32(sqltext.Micros(size&(1<<(8*fraction)-1), 2*fraction))
	return t.AppendTime(dst, int(s)), nil
}

func (s scale) appendDateTime(dst, raw []byte) ([]byte, error) {
	t := sqltext.UnpackDateTime(int64(bigEndian(raw[:5])&(1<<39-1))<<24 | micros(raw[5:]))
	return t.AppendDateTime(dst, int(s)), nil
}

func (s scale) appendTimestamp(dst, raw []byte) ([]byte, error) {
	return s.appendInstant(dst, bigEndian(raw[:4]), micros(raw[4:])), nil
}

func (s scale) appendInstant(dst []byte, seconds uint64, micros int64) []byte {
	if seconds == 0 && micros == 0 {
		return append(dst, zeroTimestamp...)
	}
	return sqltext.AppendTimestamp(dst, time.Unix(int64(seconds), micros*1e3), int(s))
}

func (s scale) appendOldTimestamp(dst, raw []byte) ([]byte, error) {
	if s == 0 {
		return s.appendInstant(dst, littleEndian(raw), 0), nil
	}
	return s.appendInstant(dst, bigEndian(raw[:4]), int64(sqltext.Micros(bigEndian(raw[4:]), int(s)))), nil
}

// places takes the fields off a number, lowest first.
type places uint64

func (p *places) next(base places) uint32 {
	field := *p % base
	*p /= base
	return uint32(field)
}

func (s scale) appendOldTime(dst, raw []byte) ([]byte, error) {
	var t sqltext.Time
	if s == 0 { // the digits HHMMSS
		n := signed(raw)
		p := places(max(n, -n))
		t = sqltext.Time{Negative: n < 0, Second: p.next(100), Minute: p.next(100), Hour: p.next(1000)}
	} else { // fractions of a second since -839:00:00
		n := int64(sqltext.Micros(bigEndian(raw), int(s))) - (839 * time.Hour).Microseconds()
		p := places(max(n, -n))
		t = sqltext.Time{Negative: n < 0, Micro: p.next(1e6), Second: p.next(60), Minute: p.next(60), Hour: p.next(1000)}
	}
	return t.AppendTime(dst, int(s)), nil
}

func (s scale) appendOldDateTime(dst, raw []byte) ([]byte, error) {
	var t sqltext.Time
	if s == 0 { // the digits YYYYMMDDHHMMSS
		p := places(littleEndian(raw))
		t = sqltext.Time{Second: p.next(100), Minute: p.next(100), Hour: p.next(100), Day: p.next(100), Month: p.next(100), Year: p.next(1e4)}
	} else {
		p := places(sqltext.Micros(bigEndian(raw), int(s)))
		t = sqltext.Time{Micro: p.next(1e6), Second: p.next(60), Minute: p.next(60), Hour: p.next(24), Day: p.next(32), Month: p.next(13), Year: p.next(1e4)}
	}
	return t.AppendDateTime(dst, int(s)), nil
}
