package schema

import (
	"fmt"
	"math/big"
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
func (l label) in(charset string) (string, error) {
	text := l.text
	if charset == binaryCharset {
		if !utf8.ValidString(text) {
			return fmt.Sprintf("x'%X'", text), nil
		}
		return text, nil
	}
	var err error
	if l.raw {
		text, err = decodeText(text, charset)
	} else {
		text, err = storedText(text, charset)
	}
	return strings.TrimRight(text, " "), err
}

var labelEscapes = strings.NewReplacer("'", "''", `\`, `\\`, "\x00", `\0`, "\n", `\n`, "\r", `\r`)

func spellLabels(base string, labels []string) string {
	quoted := make([]string, len(labels))
	for i, text := range labels {
		quoted[i] = "'" + labelEscapes.Replace(text) + "'"
	}
	return base + "(" + strings.Join(quoted, ",") + ")"
}
