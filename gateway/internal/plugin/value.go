package plugin

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// validValue tells whether data is a value of the kind. The formats rely on it, and escape only text.
func validValue(kind abi.Kind, data []byte) bool {
	switch kind {
	case abi.Int, abi.Uint:
		return len(data) == 8
	case abi.Float:
		return len(data) == 4 && finiteFloats(data)
	case abi.Double:
		const exponent = 0x7ff << 52
		return len(data) == 8 && binary.LittleEndian.Uint64(data)&exponent != exponent
	case abi.Vector:
		return len(data)%4 == 0 && finiteFloats(data)
	case abi.Text:
		return utf8.Valid(data)
	case abi.JSON:
		return utf8.Valid(data) && json.Valid(data)
	case abi.Bytes:
		return true
	case abi.Decimal:
		whole, fraction, point := bytes.Cut(bytes.TrimPrefix(data, []byte("-")), []byte("."))
		return digits(whole) && (!point || digits(fraction))
	case abi.Date:
		return fitsLayout(data, "0000-00-00")
	case abi.Time:
		clock := withoutFraction(bytes.TrimPrefix(data, []byte("-")))
		return fitsLayout(clock, "00:00:00") || fitsLayout(clock, "000:00:00")
	case abi.DateTime:
		return fitsLayout(withoutFraction(data), "0000-00-00 00:00:00")
	case abi.Timestamp:
		instant, utc := bytes.CutSuffix(data, []byte("Z"))
		return utc && fitsLayout(withoutFraction(instant), "0000-00-00T00:00:00")
	}
	return false
}

func unfit(c abi.Column) error {
	if c.Kind == abi.Text {
		return guestErrorf("its value for column %q is not valid UTF-8", c.Name)
	}
	return guestErrorf("its value for column %q is not a valid %.64s", c.Name, c.Type)
}

func finiteFloats(data []byte) bool {
	const exponent = 0xff << 23
	for ; len(data) > 0; data = data[4:] {
		if binary.LittleEndian.Uint32(data)&exponent == exponent {
			return false
		}
	}
	return true
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func digits(text []byte) bool {
	for _, b := range text {
		if !isDigit(b) {
			return false
		}
	}
	return len(text) > 0
}

// withoutFraction removes a well-formed fraction of a second.
func withoutFraction(text []byte) []byte {
	const maxDigits = 6
	if whole, fraction, _ := bytes.Cut(text, []byte(".")); digits(fraction) && len(fraction) <= maxDigits {
		return whole
	}
	return text
}

// fitsLayout compares text with a layout in which 0 stands for any digit.
func fitsLayout(text []byte, layout string) bool {
	if len(text) != len(layout) {
		return false
	}
	for i, b := range text {
		if b != layout[i] && (layout[i] != '0' || !isDigit(b)) {
			return false
		}
	}
	return true
}
