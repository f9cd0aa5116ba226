package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/rules"
)

const everyTable = `.*\..*`

// tables returns what the instance captures, and each client's own filter.
// In Canal a client's filter replaces the configured one, so the instance must capture both.
func tables(s *scope, clients []client) (selection block, filters map[string]string) {
	configured := cmp.Or(s.text(in+"filter.regex", "tables.include"), everyTable)
	include := patterns(s, configured)
	widened := false
	for _, c := range clients {
		for _, pattern := range patterns(s, c.Identity.Filter) {
			if !slices.Contains(include, pattern) && !selectsAll(include) {
				include, widened = append(include, pattern), true
			}
		}
	}
	if widened {
		s.warn("tables.include also has the filters that clients subscribed with, since a client can only narrow it")
	}
	filters = map[string]string{}
	for _, c := range clients {
		if c.Identity.Filter == "" && widened {
			c.Identity.Filter = configured
		}
		filters[c.Identity.ID.String()] = c.Identity.Filter
	}
	if selectsAll(include) {
		include = nil
		s.note(in+"filter.regex", outcome{mapped, "tables.include, whose default is every table outside the system schemas"})
	}
	exclude := patterns(s, s.text(in+"filter.black.regex", "tables.exclude"))
	_, notRE2 := conf.Tables{Include: include, Exclude: exclude}.Matcher()
	if _, err := (conf.Tables{Include: include, Exclude: exclude, Lookaround: true}).Matcher(); err != nil {
		s.fail(in+"filter.regex or filter.black.regex", err)
	}
	return block{"include": include, "exclude": exclude, "lookaround": notRE2 != nil}, filters
}

func selectsAll(include []string) bool {
	return slices.Contains(include, everyTable) || slices.Contains(include, ".*")
}

// patterns splits a filter. Canal does not trim the parts and Sluice does, so their outer spaces are spelled out.
func patterns(s *scope, filter string) []string {
	parts := rules.SplitFilter(filter)
	for at, part := range parts {
		if trimmed := strings.TrimSpace(part); trimmed != part {
			parts[at] = strings.ReplaceAll(part, " ", `\x20`)
			s.warn(`the pattern '%s' has a space beside it, so it matched no table in Canal and matches none here: remove the \x20 if it should`, trimmed)
		}
	}
	return parts
}
