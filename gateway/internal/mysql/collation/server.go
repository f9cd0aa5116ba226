package collation

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	maxLevels = 4
	// One statement asks for up to so many texts, and ends once it has so many bytes.
	maxTexts     = 256
	maxStatement = 256 << 10
)

// weights holds a text's weights at each level: those of letters, accents, case and kana.
type weights [maxLevels]string

// server asks for weights, and shortens them.
type server struct {
	query Query
	// operand is the SQL of a text, with a verb for its hexadecimal digits.
	operand string
	// clauses has one for each WEIGHT_STRING that a text takes.
	clauses []string
	// separated says that a weight of zero ends each level.
	separated bool
	levels    int
	// width is the size of one weight.
	width int
	// short gives each weight of an ASCII character one byte, which is below 0x80.
	short [maxLevels]map[string]byte
}

func newServer(name string, query Query) (s *server, pads bool, err error) {
	charset, _, _ := strings.Cut(name, "_")
	s = &server{query: query, operand: "CONVERT(_utf8mb4 X'%x' USING " + charset + ") COLLATE " + name, clauses: []string{""}, levels: 1}
	row, err := s.selectRow([]string{fmt.Sprintf(s.operand+" = "+s.operand, "a", "a "), "VERSION()"})
	if err != nil {
		return nil, false, err
	}
	switch multiple := strings.Contains(name, "_as_") || strings.HasSuffix(name, "_cs") || strings.HasSuffix(name, "_w2"); {
	case multiple && strings.Contains(row[1], "MariaDB") && !strings.Contains(name, "_czech_cs"):
		s.clauses, s.levels = []string{" LEVEL 1", " LEVEL 2", " LEVEL 3"}, 3
	case multiple && strings.Contains(name, "_0900_"):
		s.separated, s.levels = true, maxLevels
	}
	return s, row[0] == "1", s.learnShort()
}

func (s *server) learnShort() error {
	s.width = 2 // as under every collation whose levels are separated
	ascii, err := s.ask(block(0)[:utf8.RuneSelf])
	if err != nil {
		return err
	}
	if s.width = len(ascii['0'][0]); s.width == 0 {
		return errors.New("the server gives a digit no weight")
	}
	for level := range s.levels {
		s.short[level] = map[string]byte{}
		for character, w := range ascii {
			if len(w[level]) == s.width {
				s.short[level][w[level]] = byte(character)
			}
		}
	}
	return nil
}

// weigh returns the short form of each text's weights. A weight that has no byte of its own is written six bits to a byte.
func (s *server) weigh(texts []string) ([]weights, error) {
	all, err := s.ask(texts)
	for i := range all {
		for level, rest := range all[i] {
			var short []byte
			for ; rest != ""; rest = rest[min(s.width, len(rest)):] {
				short = s.appendShort(short, rest[:min(s.width, len(rest))], level)
			}
			all[i][level] = string(short)
		}
	}
	return all, err
}

func (s *server) appendShort(dst []byte, weight string, level int) []byte {
	if b, ok := s.short[level][weight]; ok {
		return append(dst, b)
	}
	bits, count := 0, 0
	for _, b := range []byte(weight) {
		for bits, count = bits<<8|int(b), count+8; count >= 6; count -= 6 {
			dst = append(dst, 0x80|byte(bits>>(count-6))&0x3F)
		}
	}
	return append(dst, 0xC0|byte(bits)&(1<<count-1))
}

// ask returns each text's weights as the server writes them.
func (s *server) ask(texts []string) (all []weights, err error) {
	for len(texts) > 0 {
		var columns []string
		for n, size := 0, 0; len(texts) > 0 && n < maxTexts && size < maxStatement; n, texts = n+1, texts[1:] {
			for _, clause := range s.clauses {
				columns = append(columns, fmt.Sprintf("HEX(WEIGHT_STRING("+s.operand+"%s)) w", texts[0], clause))
				size += len(columns[len(columns)-1])
			}
		}
		row, err := s.selectRow(columns)
		if err != nil {
			return nil, err
		}
		for ; len(row) > 0; row = row[len(s.clauses):] {
			var w weights
			for level := range s.clauses {
				raw, err := hex.DecodeString(row[level])
				if err != nil {
					return nil, err
				}
				w[level] = string(raw)
			}
			if s.separated {
				w = split(w[0])
			}
			all = append(all, w)
		}
	}
	return all, nil
}

func split(all string) (w weights) {
	level, start := 0, 0
	for at := 0; at+2 <= len(all) && level < maxLevels-1; at += 2 {
		if all[at:at+2] == "\x00\x00" {
			w[level], level, start = all[start:at], level+1, at+2
		}
	}
	w[level] = all[start:]
	return w
}

func (s *server) selectRow(columns []string) ([]string, error) {
	rows, err := s.query("SELECT " + strings.Join(columns, ", "))
	if err != nil {
		return nil, err
	}
	if len(rows) != 1 || len(rows[0]) != len(columns) {
		return nil, errors.New("the server's answer does not fit the question")
	}
	return rows[0], nil
}
