package charset

import (
	"iter"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// multiByte is an East Asian character set. Its table is made on first use,
// from the nearest encoding in x/text and the corrections that make it the server's.
type multiByte struct {
	name    string
	maxLen  int
	nearest encoding.Encoding
	// leads and trails hold the first and last of each range of bytes that make a two-byte character.
	leads, trails string

	once  sync.Once
	table []rune // by slot; 0 where the bytes are not a character
}

var multiByteSets = []*multiByte{
	{name: "big5", maxLen: 2, nearest: traditionalchinese.Big5, leads: "\xa1\xf9", trails: "\x40\x7e\xa1\xfe"},
	{name: "cp932", maxLen: 2, nearest: japanese.ShiftJIS, leads: "\x81\x9f\xe0\xfc", trails: "\x40\x7e\x80\xfc"},
	{name: "eucjpms", maxLen: 3, nearest: japanese.EUCJP, leads: "\x8e\x8e\xa1\xfe", trails: "\xa1\xfe"},
	{name: "euckr", maxLen: 2, nearest: korean.EUCKR, leads: "\x81\xfe", trails: "\x41\x5a\x61\x7a\x81\xfe"},
	{name: "gb18030", maxLen: 4, nearest: simplifiedchinese.GB18030, leads: "\x81\xfe", trails: "\x40\x7e\x80\xfe"},
	{name: "gb2312", maxLen: 2, nearest: simplifiedchinese.GBK, leads: "\xa1\xf7", trails: "\xa1\xfe"},
	{name: "gbk", maxLen: 2, nearest: simplifiedchinese.GBK, leads: "\x81\xfe", trails: "\x40\x7e\x80\xfe"},
	{name: "sjis", maxLen: 2, nearest: japanese.ShiftJIS, leads: "\x81\x9f\xe0\xfc", trails: "\x40\x7e\x80\xfc"},
	{name: "ujis", maxLen: 3, nearest: japanese.EUCJP, leads: "\x8e\x8e\xa1\xfe", trails: "\xa1\xfe"},
}

// correction gives the characters of count slots in a row: all "?", or counting up from first.
type correction struct {
	slot, count int
	first       rune
}

// One- and two-byte characters have their own value as their slot. EUC-JP's three-byte characters,
// which begin with eucPlane, take the free slots below 0x8000. GB 18030's four-byte characters are
// numbered in order: those of Unicode's basic plane have slots from fourByteSlots, and the rest need none.
const (
	eucPlane           = 0x8f
	fourByteSlots      = 1 << 16
	basicCount         = 39420
	firstSupplementary = 189000
)

func threeByteSlot(code []byte) int { return int(code[1]&0x7f)<<8 | int(code[2]) }

// codes yields the slot and bytes of every character beyond ASCII that the table holds.
func (m *multiByte) codes() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for slot := utf8.RuneSelf; slot < m.slots(); slot++ {
			if code := m.codeAt(slot); code != nil && !yield(slot, code) {
				return
			}
		}
	}
}

func (m *multiByte) slots() int {
	if m.maxLen == 4 {
		return fourByteSlots + basicCount
	}
	return fourByteSlots
}

func (m *multiByte) codeAt(slot int) []byte {
	high, low := byte(slot>>8), byte(slot)
	switch n := slot - fourByteSlots; {
	case n >= 0:
		return []byte{0x81 + byte(n/12600), '0' + byte(n/1260%10), 0x81 + byte(n/10%126), '0' + byte(n%10)}
	case high == 0 && m.nearest == japanese.ShiftJIS && within(low, "\xa1\xdf"): // half-width katakana
		return []byte{low}
	case within(high, m.leads) && within(low, m.trails):
		return []byte{high, low}
	case m.maxLen == 3 && within(high, "\x21\x7e") && within(low, "\xa1\xfe"):
		return []byte{eucPlane, high | 0x80, low}
	}
	return nil
}

func within(b byte, ranges string) bool {
	for ; ranges != ""; ranges = ranges[2:] {
		if b >= ranges[0] && b <= ranges[1] {
			return true
		}
	}
	return false
}

// uncorrected returns the table as x/text has it.
func (m *multiByte) uncorrected() []rune {
	table, decoder := make([]rune, m.slots()), m.nearest.NewDecoder()
	var text [16]byte
	for slot, code := range m.codes() {
		n, _, err := decoder.Transform(text[:], code, true)
		r, size := utf8.DecodeRune(text[:n])
		if err != nil || size != n || r == utf8.RuneError {
			r = '?'
		}
		table[slot] = r
	}
	return table
}

func (m *multiByte) load() {
	m.table = m.uncorrected()
	for _, c := range corrections[m.name] {
		for i := range c.count {
			if m.table[c.slot+i] = c.first; c.first != '?' {
				m.table[c.slot+i] += rune(i)
			}
		}
	}
}

func (m *multiByte) convert(dst, src []byte) []byte {
	for len(src) > 0 {
		if src[0] < utf8.RuneSelf {
			n := asciiPrefix(src)
			dst, src = append(dst, src[:n]...), src[n:]
			continue
		}
		m.once.Do(m.load)
		r, size := m.decode(src)
		if r == 0 {
			r, size = '?', 1
		}
		dst, src = utf8.AppendRune(dst, r), src[size:]
	}
	return dst
}

// decode returns the first character of src, which is not ASCII, or 0.
func (m *multiByte) decode(src []byte) (r rune, size int) {
	switch {
	case m.table[src[0]] != 0 || len(src) == 1:
		return m.table[src[0]], 1
	case m.maxLen == 3 && src[0] == eucPlane && len(src) >= 3 && src[1] > 0xa0:
		return m.table[threeByteSlot(src)], 3
	case m.maxLen == 4 && len(src) >= 4 && within(src[1], "09") && within(src[3], "09") && within(src[0], m.leads) && within(src[2], m.leads):
		return m.fourBytes(src), 4
	}
	return m.table[int(src[0])<<8|int(src[1])], 2
}

func (m *multiByte) fourBytes(code []byte) rune {
	n := ((rune(code[0]-0x81)*10+rune(code[1]-'0'))*126+rune(code[2]-0x81))*10 + rune(code[3]-'0')
	if n < basicCount {
		return m.table[fourByteSlots+n]
	}
	if r := n - firstSupplementary + 0x10000; n >= firstSupplementary && r <= utf8.MaxRune {
		return r
	}
	return '?'
}
