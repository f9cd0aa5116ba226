package schema

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}

// storedText returns text as it reads after a trip through the character set.
func storedText(text, charset string) (string, error) {
	return strings.ToValidUTF8(text, "?"), nil
}

// decodeText reads bytes of the character set.
func decodeText(text, charset string) (string, error) {
	if isASCII(text) || strings.HasPrefix(charset, "utf8") && utf8.ValidString(text) {
		return text, nil
	}
	return "", fmt.Errorf("a label is given as bytes of %s", charset)
}
