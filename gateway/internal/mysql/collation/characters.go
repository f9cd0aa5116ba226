package collation

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// blockSize is how many neighbouring characters are asked for at once.
const blockSize = 256

// untailored matches the collations that have no contractions beyond those of Unicode's default table.
var untailored = regexp.MustCompile(`^[a-z0-9]+_(general|unicode|unicode_520|0900|uca1400|swedish|chinese|japanese|korean)(_nopad)?(_a[is])?_c[is]$`)

// standsAlone reports whether a character continues no contraction of Unicode's default table.
// Those go on with a mark, a middle dot, or a letter of a script of South or Southeast Asia.
func standsAlone(r rune) bool {
	return r != '\u00B7' && r != '\u0387' && !unicode.IsMark(r) && unicode.In(r, unicode.Common, unicode.Latin, unicode.Greek,
		unicode.Cyrillic, unicode.Arabic, unicode.Hebrew, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
}

// characters holds the weights of single characters, and knows when a text's weights are just theirs in a row.
type characters struct {
	server     *server
	untailored bool
	ascii      [maxLevels][utf8.RuneSelf]string
	// joined marks the pairs of ASCII characters that weigh differently together, as "ch" does in Czech.
	joined [utf8.RuneSelf][utf8.RuneSelf]bool
	// blocks has nil for a character that does not stand alone.
	blocks map[rune]*[blockSize]*weights
}

func newCharacters(name string, s *server) (*characters, error) {
	c := &characters{server: s, untailored: untailored.MatchString(name), blocks: map[rune]*[blockSize]*weights{}}
	ascii := block(0)[:utf8.RuneSelf]
	answers, err := s.weigh(ascii)
	if err != nil {
		return nil, err
	}
	for character, w := range answers {
		for level := range w {
			c.ascii[level][character] = w[level]
		}
	}
	// Each character is tried before and after all others in one text. Only those that fail are tried in pairs.
	var probes, pairs []string
	for _, a := range ascii {
		probes = append(probes, a+strings.Join(ascii, a)+a)
	}
	suspects, err := c.differing(probes)
	if err != nil {
		return nil, err
	}
	for _, a := range suspects {
		for _, b := range suspects {
			pairs = append(pairs, a[:1]+b[:1])
		}
	}
	pairs, err = c.differing(pairs)
	for _, pair := range pairs {
		c.joined[pair[0]][pair[1]] = true
	}
	return c, err
}

// differing returns the texts whose weights are not those of their characters.
func (c *characters) differing(texts []string) (differing []string, err error) {
	answers, err := c.server.weigh(texts)
	for i, w := range answers {
		var local weights
		for level := range local {
			local[level] = string(c.appendLevel(nil, []byte(texts[i]), level))
		}
		if local != w {
			differing = append(differing, texts[i])
		}
	}
	return differing, err
}

// cover reports whether appendLevel can weigh a text. It first learns the characters that are new.
func (c *characters) cover(text []byte) (bool, error) {
	for at := 0; at < len(text); {
		if b := text[at]; b < utf8.RuneSelf {
			if at++; at < len(text) && text[at] < utf8.RuneSelf && c.joined[b][text[at]] {
				return false, nil
			}
			continue
		}
		r, size := utf8.DecodeRune(text[at:])
		if c.blocks[r/blockSize] == nil && c.untailored && standsAlone(r) {
			if err := c.learn(r / blockSize); err != nil {
				return false, err
			}
		}
		if known := c.blocks[r/blockSize]; known == nil || known[r%blockSize] == nil {
			return false, nil
		}
		at += size
	}
	return len(text) > 0, nil // under latin2_czech_cs, even no text has a weight
}

func (c *characters) learn(number rune) error {
	answers, err := c.server.weigh(block(number))
	if err != nil {
		return err
	}
	c.blocks[number] = new([blockSize]*weights)
	for i := range answers {
		if standsAlone(number*blockSize + rune(i)) {
			c.blocks[number][i] = &answers[i]
		}
	}
	return nil
}

func (c *characters) appendLevel(dst, text []byte, level int) []byte {
	ascii := &c.ascii[level]
	for at := 0; at < len(text); {
		if b := text[at]; b >= utf8.RuneSelf {
			r, size := utf8.DecodeRune(text[at:])
			dst, at = append(dst, c.blocks[r/blockSize][r%blockSize][level]...), at+size
		} else if at++; len(ascii[b]) == 1 { // a byte is appended faster than a string
			dst = append(dst, ascii[b][0])
		} else {
			dst = append(dst, ascii[b]...)
		}
	}
	return dst
}

func block(number rune) []string {
	texts := make([]string, blockSize)
	for i := range texts {
		texts[i] = string(number*blockSize + rune(i))
	}
	return texts
}
