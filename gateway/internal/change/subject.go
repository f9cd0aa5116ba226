package change

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxSubjectSuffix is the most bytes that a plugin may put after an output's prefix.
const MaxSubjectSuffix = 1024

// SubjectToken turns a name into one token of a subject. Each byte of ".", "*", ">", "%", white space,
// control characters and broken UTF-8 becomes %XX. The empty name, a database's table, is "%".
func SubjectToken(name string) string {
	if name == "" {
		return "%"
	}
	var token strings.Builder
	token.Grow(len(name))
	for name != "" {
		r, size := utf8.DecodeRuneInString(name)
		if r == '.' || r == '%' || forbidden(r, size) {
			fmt.Fprintf(&token, "%%%02X", name[0])
			size = 1 // the rest of the character is now broken UTF-8, so it is escaped in turn
		} else {
			token.WriteString(name[:size])
		}
		name = name[size:]
	}
	return token.String()
}

// TableSubject returns the subject of a table, or of a database if table is empty.
func TableSubject(prefix, schema, table string) string {
	return prefix + "." + SubjectToken(schema) + "." + SubjectToken(table)
}

// ValidSubject reports whether suffix may follow an output's prefix: one or more tokens
// with no wildcard, white space or control character, in at most MaxSubjectSuffix bytes of UTF-8.
func ValidSubject(suffix string) bool {
	if len(suffix) > MaxSubjectSuffix {
		return false
	}
	previous := '.'
	for suffix != "" {
		r, size := utf8.DecodeRuneInString(suffix)
		if forbidden(r, size) || r == '.' && previous == '.' {
			return false
		}
		previous, suffix = r, suffix[size:]
	}
	return previous != '.'
}

func forbidden(r rune, size int) bool {
	return r == '*' || r == '>' || unicode.IsSpace(r) || unicode.IsControl(r) || r == utf8.RuneError && size == 1
}
