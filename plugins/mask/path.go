package mask

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// path selects values in a JSON document, as MySQL's JSON_EXTRACT does.
type path []leg

type legKind uint8

const (
	member    legKind = iota // .key
	anyMember                // .*
	cells                    // [1], [last], [1 to 3]
	anyCell                  // [*]
	anyDepth                 // **
)

type leg struct {
	kind legKind
	key  string
	// from and to are inclusive. A negative one counts from the end: -1 is the last cell.
	from, to int
}

const index = `(\d+|last(?:\s*-\s*\d+)?)`

// legSyntax has a group for a bare key, a quoted key, and the two ends of a range.
var legSyntax = regexp.MustCompile(`^(?:\*\*|\.\s*(?:\*|([\pL\pM\pN_$]+)|("(?:[^"\\]|\\.)*"))|\[\s*(?:\*|` + index + `(?:\s+to\s+` + index + `)?)\s*\])`)

// parsePath reads what follows ->. As in SQL, the arrow may be ->> and the path may be in quotes.
func parsePath(text string) (p path, err error) {
	text = strings.TrimSpace(strings.TrimPrefix(text, ">"))
	if n := len(text); n > 1 && text[0] == text[n-1] && (text[0] == '\'' || text[0] == '"') {
		text = text[1 : n-1]
	}
	rest, rooted := strings.CutPrefix(text, "$")
	if !rooted {
		return nil, errors.New("a path begins with $, as in profile->$.contact.email")
	}
	for rest = strings.TrimSpace(rest); rest != ""; {
		found := legSyntax.FindStringSubmatch(rest)
		if found == nil {
			return nil, fmt.Errorf(`the path cannot be read from %s on: its steps are .key, ."any key", .*, [0], [last], [0 to 3], [*] and **`, rest)
		}
		next, err := parseLeg(found)
		if err != nil {
			return nil, fmt.Errorf("the step %s of the path is not valid: %w", found[0], err)
		}
		p, rest = append(p, next), strings.TrimSpace(rest[len(found[0]):])
	}
	if len(p) == 0 || p[len(p)-1].kind == anyDepth {
		return nil, errors.New("a path ends with a key or an index; to hide the whole column, leave the path out")
	}
	return p, nil
}

func parseLeg(found []string) (l leg, err error) {
	switch text, bare, quoted, from, to := found[0], found[1], found[2], found[3], found[4]; {
	case bare != "":
		l.key = bare
	case quoted != "":
		err = json.Unmarshal([]byte(quoted), &l.key)
	case from != "":
		l = leg{kind: cells, from: parseIndex(from), to: parseIndex(from)}
		if to != "" {
			l.to = parseIndex(to)
		}
		if l.from > l.to && (l.from < 0) == (l.to < 0) {
			err = errors.New("it ends before it begins")
		}
	case text[0] == '.':
		l.kind = anyMember
	case text[0] == '[':
		l.kind = anyCell
	default:
		l.kind = anyDepth
	}
	return l, err
}

func parseIndex(text string) int {
	digits := strings.TrimLeft(text, "last- \t\n\f\r")
	n, _ := strconv.Atoi(digits) // 0 for no digits, and the largest int for too many
	if n = min(n, math.MaxInt32); digits != text {
		return -1 - n
	}
	return n
}

func (l leg) countsFromEnd() bool { return l.from < 0 || l.to < 0 }

// hasCell tells whether a range holds cell i of an array.
func (l leg) hasCell(i, length int) bool {
	place := func(index int) int {
		if index < 0 {
			return length + index
		}
		return index
	}
	return l.kind == cells && place(l.from) <= i && i <= place(l.to)
}
