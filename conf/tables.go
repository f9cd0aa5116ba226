package conf

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
)

const (
	maxLookaroundGroups = 100
	lookaroundTimeout   = 2 * time.Second
)

var systemSchemas = []string{"mysql", "sys", "information_schema", "performance_schema"}

// IsSystemSchema reports whether a database is one of the server's own.
func IsSystemSchema(name string) bool { return slices.Contains(systemSchemas, strings.ToLower(name)) }

// Matcher decides which tables are selected. It is safe for concurrent use.
type Matcher struct {
	include, exclude []pattern
}

type pattern func(name string) (bool, error)

// Matcher compiles the patterns. It cannot fail for the Tables of a loaded Instance.
func (t Tables) Matcher() (*Matcher, error) {
	include, err := t.compile("include", t.Include)
	if err != nil {
		return nil, err
	}
	exclude, err := t.compile("exclude", t.Exclude)
	if err != nil {
		return nil, err
	}
	return &Matcher{include, exclude}, nil
}

func (t Tables) compile(key string, sources []string) ([]pattern, error) {
	compiled := make([]pattern, len(sources))
	for i, source := range sources {
		var err error
		if compiled[i], err = compileRE2(source); err != nil && t.Lookaround {
			compiled[i], err = compileLookaround(source)
		}
		if err != nil {
			return nil, under(fmt.Sprintf("%s[%d]", key, i), err)
		}
	}
	return compiled, nil
}

func compileRE2(source string) (pattern, error) {
	// Compiled alone first, so that a stray bracket cannot pair with the anchoring ones.
	re, err := regexp.Compile(source)
	if err == nil {
		re, err = regexp.Compile(`(?is)^(?:` + source + `)$`)
	}
	if err != nil {
		return nil, fmt.Errorf(`%w; patterns are RE2, such as 'shop\..*', unless lookaround is true`, err)
	}
	return func(name string) (bool, error) { return re.MatchString(name), nil }, nil
}

func compileLookaround(source string) (pattern, error) {
	if strings.Count(source, "(") > maxLookaroundGroups {
		return nil, fmt.Errorf("a pattern that is not RE2 may have at most %d groups", maxLookaroundGroups)
	}
	re, err := regexp2.Compile(source, regexp2.None)
	if err == nil {
		re, err = regexp2.Compile(`\A(?:`+source+`)\z`, regexp2.IgnoreCase|regexp2.Singleline)
	}
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = lookaroundTimeout
	return func(name string) (bool, error) {
		matched, err := re.MatchString(name)
		if err != nil {
			return false, fmt.Errorf("the pattern %.100q took over %s on %s; simplify it", source, lookaroundTimeout, name)
		}
		return matched, nil
	}, nil
}

// Match reports whether schema.table is included and not excluded.
// With no include patterns, every table outside the system schemas is included.
// So is a table on which a lookaround pattern runs out of time: its changes are not to be lost.
func (m *Matcher) Match(schema, table string) bool {
	if len(m.include) == 0 && IsSystemSchema(schema) {
		return false
	}
	matched, err := m.MatchName(schema + "." + table)
	return matched || err != nil
}

// Excludes reports whether an exclude pattern matches schema.table.
func (m *Matcher) Excludes(schema, table string) bool {
	excluded, _ := matchAny(m.exclude, schema+"."+table) // as in Match, a pattern that runs out of time excludes nothing
	return excluded
}

// MatchName applies the patterns alone to a whole name. It fails only if a lookaround pattern runs out of time.
func (m *Matcher) MatchName(name string) (bool, error) {
	if excluded, err := matchAny(m.exclude, name); excluded || err != nil {
		return false, err
	}
	included, err := matchAny(m.include, name)
	return included || len(m.include) == 0, err
}

func matchAny(patterns []pattern, name string) (bool, error) {
	for _, matches := range patterns {
		if matched, err := matches(name); matched || err != nil {
			return matched, err
		}
	}
	return false, nil
}
