// Package charset converts text to UTF-8 exactly as MySQL and MariaDB convert it.
//
// A character that Unicode lacks becomes "?", as on the server. A lone surrogate, which
// the server lets through and UTF-8 forbids, becomes U+FFFD.
package charset

//go:generate go test -run TestGenerateTables -generate

import (
	"encoding/binary"
	"strings"
	"sync"
	"unicode/utf8"
)

// Charset is one of the server's character sets. It is safe for concurrent use.
type Charset struct {
	// Name is the server's name for it. The three-byte UTF-8 is "utf8mb3".
	Name string
	// MaxLen is the most bytes that a character takes.
	MaxLen  int
	convert func(dst, src []byte) []byte
}

// UTF8 is utf8mb4.
var UTF8 = &Charset{"utf8mb4", 4, appendUTF8}

var byName = index()

func index() map[string]*Charset {
	sets := map[string]*Charset{}
	add := func(set *Charset) { sets[set.Name] = set }
	add(UTF8)
	add(&Charset{"utf8mb3", 3, appendUTF8})
	add(&Charset{"binary", 1, appendUTF8})
	add(&Charset{"ucs2", 2, appendUCS2})
	add(&Charset{"utf16", 4, utf16In(binary.BigEndian)})
	add(&Charset{"utf16le", 4, utf16In(binary.LittleEndian)})
	add(&Charset{"utf32", 4, appendUTF32})
	for name, characters := range singleByteSets {
		add(&Charset{name, 1, singleByte(characters)})
	}
	for _, set := range multiByteSets {
		add(&Charset{set.name, set.maxLen, set.convert})
	}
	sets["utf8"] = sets["utf8mb3"]
	return sets
}

// Lookup finds a character set by its name, in any letter case.
func Lookup(name string) (*Charset, bool) {
	set, ok := byName[strings.ToLower(name)]
	return set, ok
}

// Collations names the character set of each collation id that means the same on every server that has it.
// The map is shared, and must not be changed.
var Collations = sync.OnceValue(func() map[uint16]string {
	names := map[uint16]string{}
	for name, ranges := range collations {
		for ; len(ranges) > 0; ranges = ranges[2:] {
			for id := ranges[0]; id <= ranges[1]; id++ {
				names[id] = name
			}
		}
	}
	return names
})

// AppendUTF8 appends src, converted. What it appends is valid UTF-8 whatever src holds.
func (c *Charset) AppendUTF8(dst, src []byte) []byte {
	return c.convert(dst, src)
}

// asciiPrefix counts the leading bytes that are below 0x80.
func asciiPrefix(src []byte) int {
	const tops = 0x8080808080808080
	rest := src
	for len(rest) >= 16 && (binary.LittleEndian.Uint64(rest)|binary.LittleEndian.Uint64(rest[8:]))&tops == 0 {
		rest = rest[16:]
	}
	for len(rest) > 0 && rest[0] < utf8.RuneSelf {
		rest = rest[1:]
	}
	return len(src) - len(rest)
}

// singleByte converts a set whose last bytes have the given characters. Those before them stand for themselves.
func singleByte(last string) func(dst, src []byte) []byte {
	var characters [256]rune
	for b := range characters {
		characters[b] = rune(b)
	}
	runes := []rune(last)
	copy(characters[256-len(runes):], runes)
	keepsASCII := len(runes) <= 128
	return func(dst, src []byte) []byte {
		if keepsASCII {
			n := asciiPrefix(src)
			dst, src = append(dst, src[:n]...), src[n:]
		}
		for _, b := range src {
			dst = utf8.AppendRune(dst, characters[b])
		}
		return dst
	}
}
