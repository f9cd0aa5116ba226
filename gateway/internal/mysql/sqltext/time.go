package sqltext

import "time"

// MaxScale is the most digits that follow a time's seconds.
const MaxScale = 6

// Time holds the fields of a DATE, TIME or DATETIME, which need not name a real day.
type Time struct {
	Negative                    bool
	Year, Month, Day            uint32
	Hour, Minute, Second, Micro uint32
}

// UnpackDateTime splits the number that MySQL packs a DATE or DATETIME into.
func UnpackDateTime(packed int64) Time {
	date := uint32(packed >> 41)
	t := UnpackTime(packed & (1<<41 - 1))
	t.Year, t.Month, t.Day = date>>5/13, date>>5%13, date&31
	return t
}

// UnpackTime splits the number that MySQL packs a TIME into.
func UnpackTime(packed int64) Time {
	negative := packed < 0
	if negative {
		packed = -packed
	}
	clock := uint32(packed >> 24)
	return Time{Negative: negative, Hour: clock >> 12 & 1023, Minute: clock >> 6 & 63, Second: clock & 63, Micro: uint32(packed) & (1<<24 - 1)}
}

// AppendDate appends 2026-12-25.
func (t *Time) AppendDate(dst []byte) []byte {
	century := t.Year / 100
	return append(dst, tens(century), units(century), tens(t.Year), units(t.Year),
		'-', tens(t.Month), units(t.Month), '-', tens(t.Day), units(t.Day))
}

// AppendTime appends -838:59:59.000, with scale digits after the seconds.
func (t *Time) AppendTime(dst []byte, scale int) []byte {
	if t.Negative {
		dst = append(dst, '-')
	}
	if t.Hour >= 100 {
		dst = append(dst, units(t.Hour/100))
	}
	dst = append(dst, tens(t.Hour), units(t.Hour), ':', tens(t.Minute), units(t.Minute), ':', tens(t.Second), units(t.Second))
	if scale == 0 {
		return dst
	}
	high, middle := t.Micro/1e4, t.Micro/100
	dst = append(dst, '.', tens(high), units(high), tens(middle), units(middle), tens(t.Micro), units(t.Micro))
	return dst[:len(dst)-MaxScale+scale]
}

// AppendDateTime appends 2026-12-25 10:00:00.000.
func (t *Time) AppendDateTime(dst []byte, scale int) []byte {
	return t.AppendTime(append(t.AppendDate(dst), ' '), scale)
}

// AppendTimestamp appends an instant as 2026-12-25T10:00:00.000Z.
func AppendTimestamp(dst []byte, instant time.Time, scale int) []byte {
	instant = instant.UTC()
	year, month, day := instant.Date()
	hour, minute, second := instant.Clock()
	t := Time{
		Year: uint32(year), Month: uint32(month), Day: uint32(day),
		Hour: uint32(hour), Minute: uint32(minute), Second: uint32(second), Micro: uint32(instant.Nanosecond() / 1e3),
	}
	return append(t.AppendTime(append(t.AppendDate(dst), 'T'), scale), 'Z')
}

// Micros converts a fraction of a second that is written with the given number of digits.
func Micros(fraction uint64, digits int) uint64 {
	return fraction * uint64(powers[MaxScale-digits])
}

func tens(n uint32) byte  { return '0' + byte(n/10%10) }
func units(n uint32) byte { return '0' + byte(n%10) }
