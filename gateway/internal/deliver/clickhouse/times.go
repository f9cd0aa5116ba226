package clickhouse

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

const secondsInDay = 24 * 60 * 60

func startOf(year int) int64 { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC).Unix() }

var year1900, year2106, year2262, year2300 = startOf(1900), startOf(2106), startOf(2262), startOf(2300)

// timeRange gives the first and the last second that every server shows rightly in the type.
func (d *dataType) timeRange() (first, last int64) {
	switch {
	case !d.signed:
		return 0, year2106 - 1
	case d.scale == 9:
		return year1900, year2262 - 1
	}
	return year1900, year2300 - 1
}

// parseTime returns the nearest day or tick that the type has, and whether that is the given one.
func (f *field) parseTime(value string) (n int64, held bool) {
	pattern, zone := "0000-00-00", true
	if f.source.Kind == abi.Timestamp {
		pattern = "0000-00-00T00:00:00"
		value, zone = strings.CutSuffix(value, "Z")
	} else if f.source.Kind == abi.DateTime {
		pattern = "0000-00-00 00:00:00"
	}
	value, fraction, _ := strings.Cut(value, ".")
	parts, ok := readNumbers(value, pattern)
	held = ok && zone && (len(fraction) == f.source.Scale || len(fraction) > f.source.Scale && !strings.HasSuffix(fraction, "0"))

	month := time.Month(min(max(parts[1], 1), 12))
	day := max(parts[2], 1)
	if day > 28 {
		day = min(day, time.Date(parts[0], month+1, 0, 0, 0, 0, 0, time.UTC).Day())
	}
	given := time.Date(parts[0], month, day, parts[3], parts[4], parts[5], 0, time.UTC).Unix()
	first, last := f.timeRange()
	n = min(max(given, first), last)
	held = held && n == given && int(month) == parts[1] && day == parts[2] && parts[3] < 24 && parts[4] < 60 && parts[5] < 60
	if f.family == date {
		return n / secondsInDay, held
	}
	for i := range f.scale {
		if n *= 10; i < len(fraction) && held {
			n += int64(fraction[i] - '0')
		}
	}
	return n, held && len(strings.TrimRight(fraction, "0")) <= f.scale
}

// readNumbers reads the numbers that stand where the pattern has zeros.
func readNumbers(value, pattern string) (parts [6]int, ok bool) {
	if len(value) != len(pattern) {
		return parts, false
	}
	n := 0
	for i := range len(pattern) {
		switch digit := value[i] - '0'; {
		case pattern[i] == '0' && digit <= 9:
			parts[n] = parts[n]*10 + int(digit)
		case pattern[i] == value[i]:
			n++
		default:
			return parts, false
		}
	}
	return parts, true
}

func (d *dataType) toTime(n int64) time.Time {
	if d.family == date {
		return time.Unix(n*secondsInDay, 0).UTC()
	}
	ticks := int64(math.Pow10(d.scale))
	return time.Unix(n/ticks, n%ticks*(1e9/ticks)).UTC()
}

func (f *field) formatTime(n int64) string {
	t := f.toTime(n)
	if f.family == date {
		return t.Format(time.DateOnly)
	}
	fraction := f.formatFraction(fmt.Sprintf("%09d", t.Nanosecond()))
	if f.source.Kind == abi.Timestamp {
		return t.Format("2006-01-02T15:04:05") + fraction + "Z"
	}
	return t.Format(time.DateTime) + fraction
}
