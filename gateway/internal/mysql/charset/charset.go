// Package charset converts text to UTF-8 exactly as MySQL and MariaDB convert it.
//
// A character that Unicode lacks becomes "?", as on the server. A lone surrogate, which
// the server lets through and UTF-8 forbids, becomes U+FFFD.
package charset

//go:generate go test -run TestGenerateTables -generate

import (
	"encoding/binary"
	"strings"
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
		add(&Charset{name, 1, newSingleByte(characters).convert})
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

// OfCollation names the character set of a collation id that means the same on every server that has it.
func OfCollation(id uint16) (name string, ok bool) {
	for name, ranges := range collations {
		for ; len(ranges) > 0; ranges = ranges[2:] {
			if id >= ranges[0] && id <= ranges[1] {
				return name, true
			}
		}
	}
	return "", false
}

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

// singleByte maps each byte to its character.
type singleByte struct {
	characters [256]rune
	keepsASCII bool
}

// newSingleByte takes the characters of the last bytes. Those before them stand for themselves.
func newSingleByte(last string) *singleByte {
	set := &singleByte{}
	for b := range set.characters {
		set.characters[b] = rune(b)
	}
	runes := []rune(last)
	copy(set.characters[256-len(runes):], runes)
	set.keepsASCII = len(runes) <= 128
	return set
}

func (s *singleByte) convert(dst, src []byte) []byte {
	if s.keepsASCII {
		n := asciiPrefix(src)
		dst, src = append(dst, src[:n]...), src[n:]
	}
	for _, b := range src {
		dst = utf8.AppendRune(dst, s.characters[b])
	}
	return dst
}
