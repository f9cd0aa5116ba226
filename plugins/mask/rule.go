package mask

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

type rule struct {
	text          string
	table, column plugin.Pattern
	path          path // nil for the whole column
	// strict means that each table must have the column: the rule spells out their names, but for shard numbers.
	strict bool
	method *method
}

type rules []rule

func parseRules(c config) (rules, error) {
	if len(c.Columns) == 0 {
		return nil, errors.New("with.columns is empty: add a rule such as 'shop.user.email': redact")
	}
	var all rules
	for _, text := range slices.Sorted(maps.Keys(c.Columns)) {
		r, err := parseRule(strings.TrimSpace(text))
		if err == nil {
			r.method, err = parseMethod(c.Columns[text], c.Key)
		}
		if err != nil {
			return nil, fmt.Errorf("the rule %s: %w", text, err)
		}
		if r.path != nil {
			r.method = inParts(part{r.path, r.method})
		}
		all = append(all, r)
	}
	return all, nil
}

var shardNumber = regexp.MustCompile(`(\\d|\[0-9\])([+*]|\{[\d,]+\})?`)

// parseRule reads schema.table.column, with * and | in any part, or RE2 whose parts are joined by `\.`. A JSON path may follow ->.
func parseRule(whole string) (r rule, err error) {
	text, pathText, hasPath := strings.Cut(whole, "->")
	if text = strings.TrimSpace(text); hasPath {
		if r.path, err = parsePath(pathText); err != nil {
			return r, err
		}
	}
	parts := strings.Split(text, `\.`)
	if !strings.Contains(text, `\`) {
		parts = strings.Split(text, ".")
		for i, part := range parts {
			parts[i] = strings.NewReplacer("*", ".*", "$", `\$`).Replace(strings.TrimSpace(part))
		}
	}
	if len(parts) < 3 || len(parts) > 3 && !strings.Contains(text, `\`) || slices.Contains(parts, "") {
		return rule{}, errors.New(`write schema.table.column, with * for any text, or RE2 with the three parts joined by \.; a path in a JSON column follows as ->$.key`)
	}
	last := len(parts) - 1
	r.text, r.strict = whole, !strings.ContainsAny(shardNumber.ReplaceAllString(parts[last-1], ""), `.*+?[{`)
	table := "(" + strings.Join(parts[:last], `)\.(`) + ")"
	return r, errors.Join(r.table.UnmarshalText([]byte(table)), r.column.UnmarshalText([]byte(parts[last])))
}

// covering returns the rules for a table under any of its names, or for the table that it shadows.
func (all rules) covering(names ...plugin.Name) (found rules) {
	candidates := plugin.Aliases(names...)
	for _, r := range all {
		if slices.ContainsFunc(candidates, r.table.Match) {
			found = append(found, r)
		}
	}
	return found
}

// reaches tells whether r hides all that other does, in a column that both match.
func (r rule) reaches(other rule) bool { return r.path == nil || slices.Equal(r.path, other.path) }

// method returns how to hide a column, or nil if no rule matches it.
func (all rules) method(column string) (best *method) {
	for _, r := range all {
		if r.column.Match(column) {
			best = stricter(best, r.method)
		}
	}
	return best
}
