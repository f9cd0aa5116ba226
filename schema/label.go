package schema

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"
)

// label is a member of an ENUM or SET as a statement gives it.
type label struct {
	text string
	// raw is set for a hexadecimal or bit literal, whose bytes are already in the column's character set.
	raw bool
}

const maxLabelLiteralBytes = 16 << 10

func readLabels(r *reader) ([]label, error) {
	var labels []label
	for item := range r.list() {
		switch {
		case len(labels) == maxLabels:
			return nil, fmt.Errorf("it has more than %d labels", maxLabels)
		case len(item.tok.text) > maxLabelLiteralBytes:
			return nil, fmt.Errorf("a label is longer than %d KiB", maxLabelLiteralBytes>>10)
		case item.tok.kind == tokenString:
			labels = append(labels, label{text: item.unquote(item.take())})
		case item.tok.kind == tokenBits:
			if text, ok := literalBytes(item.tok.text); ok {
				labels = append(labels, label{text: text, raw: true})
				item.take()
			}
		}
		if err := item.expectEnd(); err != nil {
			return nil, err
		}
	}
	return labels, nil
}

func literalBytes(literal string) (string, bool) {
	digits := strings.TrimSuffix(literal[2:], "'")
	bitsPerDigit := 4
	if strings.ContainsAny(literal[:2], "bB") {
		bitsPerDigit = 1
	}
	value, ok := new(big.Int).SetString("0"+digits, 1<<bitsPerDigit)
	if !ok {
		return "", false
	}
	return string(value.FillBytes(make([]byte, (len(digits)*bitsPerDigit+7)/8))), true
}

// in returns the label as SELECT shows it from a column of the character set.
func (l label) in(s *session, charset string) (string, error) {
	text := l.text
	if charset == binaryCharset {
		return formatBytes(text), nil
	}
	var err error
	if l.raw {
		text, err = decodeText(text, charset)
	} else {
		text = storedText(text, charset, s.Repertoires)
	}
	return strings.TrimRight(text, " "), err
}

// unsure tells whether the label that the server holds may differ from this one.
func (l label) unsure(s *session, charset string) bool {
	if s.ServerWritten {
		// MySQL prints some binary labels in hexadecimal, but without each byte's leading zero.
		return l.raw || strings.Contains(l.text, "?") && (charset == binaryCharset || charBytes[charset] == 4)
	}
	// A binary label is the client's own bytes, which were converted before they came here.
	return charset == binaryCharset && !l.raw && !isASCII(l.text) && s.ClientCharset != "" && !strings.HasPrefix(s.ClientCharset, "utf8")
}

// WithLabel returns the column with one of its labels settled as the text that SELECT gives for it.
func (c Column) WithLabel(index int, text string) Column {
	c.Labels = slices.Clone(c.Labels)
	c.Labels[index] = formatBytes(text)
	c.UnsureLabels = without(c.UnsureLabels, func(i int, _ []int) bool { return i == index })
	c.Type = formatLabels(c.Base, c.Labels)
	return c
}

func formatBytes(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return fmt.Sprintf("x'%X'", text)
}

var labelEscapes = strings.NewReplacer("'", "''", `\`, `\\`, "\x00", `\0`, "\n", `\n`, "\r", `\r`)

func formatLabels(base string, labels []string) string {
	quoted := make([]string, len(labels))
	for i, text := range labels {
		quoted[i] = "'" + labelEscapes.Replace(text) + "'"
	}
	return base + "(" + strings.Join(quoted, ",") + ")"
}
