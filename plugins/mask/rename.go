package mask

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// checkDDL refuses a rename that takes a table or a column out of its rule's reach.
func (all rules) checkDDL(d *plugin.DDL) error {
	covering := all.covering(d.Name, d.Origin)
	if d.RenamedFrom.Table != "" {
		for _, r := range all.covering(d.RenamedFrom) {
			same := func(other rule) bool {
				return strings.EqualFold(r.column.String(), other.column.String()) && other.reaches(r)
			}
			if !slices.ContainsFunc(covering, same) {
				return fmt.Errorf("%s was renamed to %s, out of reach of the rule %s: add the same rule for the new name", d.RenamedFrom, d.Name, r.text)
			}
		}
	}
	if len(covering) == 0 || d.Kind != "alter" && d.Kind != "rename" {
		return nil
	}
	for from, to := range renamedColumns(d.SQL) {
		for _, r := range covering {
			if r.column.Match(from) && !slices.ContainsFunc(covering, func(other rule) bool { return other.column.Match(to) && other.reaches(r) }) {
				return fmt.Errorf("the masked column %s was renamed to %s, out of reach of the rule %s: write %[1]s|%[2]s for its column", from, to, r.text)
			}
		}
	}
	return nil
}

// token matches the opening of an executable comment, a comment, a string, a quoted name or a word.
var token = regexp.MustCompile(`(?s)/\*M?!\d*|/\*.*?\*/|(?:#|--\s)[^\n]*|'(?:[^'\\]|\\.)*'|"(?:[^"]|"")*"|` +
	"`(?:[^`]|``)*`" + `|[\w$\x{80}-\x{10FFFF}]+`)

// renamedColumns finds CHANGE [COLUMN] [IF EXISTS] a b and RENAME COLUMN [IF EXISTS] a TO b.
// Their keywords are reserved, so unquoted they can be nothing else.
func renamedColumns(sql string) map[string]string {
	words := slices.DeleteFunc(token.FindAllString(sql, -1), func(t string) bool { return strings.Contains("/#-'", t[:1]) })
	skip := func(keyword string) bool {
		found := len(words) > 0 && strings.EqualFold(words[0], keyword)
		if found {
			words = words[1:]
		}
		return found
	}
	name := func() string {
		if len(words) == 0 {
			return ""
		}
		word := words[0]
		words = words[1:]
		if quote := word[:1]; quote == "`" || quote == `"` {
			return strings.ReplaceAll(word[1:len(word)-1], quote+quote, quote)
		}
		return word
	}
	renamed := map[string]string{}
	for len(words) > 0 {
		if !skip("change") && (!skip("rename") || !skip("column")) {
			name()
			continue
		}
		_, _, _ = skip("column"), skip("if"), skip("exists")
		from := name()
		skip("to")
		renamed[from] = name()
	}
	return renamed
}
