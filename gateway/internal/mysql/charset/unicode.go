package charset

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

func appendUTF8(dst, src []byte) []byte {
	if utf8.Valid(src) {
		return append(dst, src...)
	}
	for len(src) > 0 {
		r, size := utf8.DecodeRune(src)
		if r == utf8.RuneError && size == 1 {
			if len(src) >= 3 && src[0] == 0xed && src[1]&0xe0 == 0xa0 && src[2]&0xc0 == 0x80 {
				size = 3 // a surrogate
			} else {
				r = '?'
			}
		}
		dst, src = utf8.AppendRune(dst, r), src[size:]
	}
	return dst
}

func appendUCS2(dst, src []byte) []byte {
	for ; len(src) >= 2; src = src[2:] {
		dst = utf8.AppendRune(dst, rune(binary.BigEndian.Uint16(src)))
	}
	return markLeftover(dst, src)
}

func utf16In(order binary.ByteOrder) func(dst, src []byte) []byte {
	return func(dst, src []byte) []byte {
		for ; len(src) >= 2; src = src[2:] {
			r := rune(order.Uint16(src))
			if utf16.IsSurrogate(r) && len(src) >= 4 {
				if pair := utf16.DecodeRune(r, rune(order.Uint16(src[2:]))); pair != utf8.RuneError {
					r, src = pair, src[2:]
				}
			}
			dst = utf8.AppendRune(dst, r)
		}
		return markLeftover(dst, src)
	}
}

func appendUTF32(dst, src []byte) []byte {
	for ; len(src) >= 4; src = src[4:] {
		dst = utf8.AppendRune(dst, rune(binary.BigEndian.Uint32(src)))
	}
	return markLeftover(dst, src)
}

// markLeftover shows that the text ended inside a character.
func markLeftover(dst, leftover []byte) []byte {
	if len(leftover) > 0 {
		return append(dst, '?')
	}
	return dst
}
