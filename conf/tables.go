package conf

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var systemSchemas = []string{"mysql", "sys", "information_schema", "performance_schema"}

// Matcher decides which tables are selected. It is safe for concurrent use.
type Matcher struct {
	include, exclude []*regexp.Regexp
}

// Matcher compiles the patterns. It cannot fail for the Tables of a loaded Instance.
func (t Tables) Matcher() (*Matcher, error) {
	include, err := compilePatterns("include", t.Include)
	if err != nil {
		return nil, err
	}
	exclude, err := compilePatterns("exclude", t.Exclude)
	if err != nil {
		return nil, err
	}
	return &Matcher{include, exclude}, nil
}

func compilePatterns(key string, patterns []string) ([]*regexp.Regexp, error) {
	compiled := make([]*regexp.Regexp, len(patterns))
	for i, pattern := range patterns {
		// Compiled alone first, so that a stray bracket cannot pair with the anchoring ones.
		_, err := regexp.Compile(pattern)
		if err == nil {
			compiled[i], err = regexp.Compile(`(?is)^(?:` + pattern + `)$`)
		}
		if err != nil {
			return nil, fmt.Errorf(`%s[%d]: %w; patterns are RE2, such as 'shop\..*'`, key, i, err)
		}
	}
	return compiled, nil
}

// Match reports whether schema.table is included and not excluded.
// With no include patterns, every table outside the system schemas is included.
func (m *Matcher) Match(schema, table string) bool {
	name := schema + "." + table
	matches := func(pattern *regexp.Regexp) bool { return pattern.MatchString(name) }
	if slices.ContainsFunc(m.exclude, matches) {
		return false
	}
	if len(m.include) == 0 {
		return !slices.Contains(systemSchemas, strings.ToLower(schema))
	}
	return slices.ContainsFunc(m.include, matches)
}
