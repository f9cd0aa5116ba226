package sqltext

import (
	"encoding/binary"
	"slices"
)

// AppendJSON appends text, which must be valid UTF-8, in quotes.
func AppendJSON(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		n := plainPrefix(text)
		dst = append(dst, text[:n]...)
		if n == len(text) {
			return append(dst, '"')
		}
		dst = appendEscape(dst, text[n])
		text = text[n+1:]
	}
}

// QuoteJSON turns the end of buf, from start on, into what AppendJSON makes of it, without a second copy.
func QuoteJSON(buf []byte, start int) []byte {
	size, added := len(buf)-start, JSONOverhead(buf[start:])
	// From the far end of the room, the text is always read before it is overwritten.
	buf = slices.Grow(buf, added)[:len(buf)+added]
	text := buf[start+added:]
	copy(text, buf[start:start+size])
	return AppendJSON(buf[:start], text)
}

// JSONOverhead returns how many bytes quoting adds to text.
func JSONOverhead(text []byte) int {
	added := len(`""`)
	for _, b := range text[plainPrefix(text):] {
		added += int(addedByEscape[b])
	}
	return added
}

var addedByEscape = func() (added [256]uint8) {
	for b := range added {
		added[b] = uint8(len(AppendJSON(nil, []byte{byte(b)})) - len(`"b"`))
	}
	return added
}()

// plainPrefix counts the leading bytes that need no escape.
func plainPrefix(text []byte) int {
	rest := text
	for len(rest) >= 16 && special(binary.LittleEndian.Uint64(rest))|special(binary.LittleEndian.Uint64(rest[8:])) == 0 {
		rest = rest[16:]
	}
	if len(rest) >= 8 && special(binary.LittleEndian.Uint64(rest)) == 0 {
		rest = rest[8:]
	}
	if len(rest) < 8 && len(text) >= 8 && special(binary.LittleEndian.Uint64(text[len(text)-8:])) == 0 {
		return len(text)
	}
	for i, b := range rest {
		if b < ' ' || b == '"' || b == '\\' {
			return len(text) - len(rest) + i
		}
	}
	return len(text)
}

// special is zero unless a byte of word is a control character, a quote or a backslash.
// Subtracting sets the top bit of a byte that was smaller. Flipping bit 1 turns the quote
// into 0x20 and keeps control characters below it, so one subtraction finds both.
func special(word uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	return ((word ^ ones*0x02) - ones*0x21 | ((word ^ ones*'\\') - ones)) &^ word & tops
}

func appendEscape(dst []byte, b byte) []byte {
	const hex = "0123456789abcdef"
	switch b {
	case '"', '\\':
		return append(dst, '\\', b)
	case '\b', '\t', '\n', '\f', '\r':
		return append(dst, '\\', "btn-fr"[b-'\b'])
	}
	return append(dst, '\\', 'u', '0', '0', hex[b>>4], hex[b&15])
}
