package plugin

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
)

// Pattern is an RE2 expression that must match a whole name, in any letter case, as in an instance's
// `tables`. It can be a field of a Config. The zero Pattern matches every name.
type Pattern struct {
	source string
	re     *regexp.Regexp
}

// UnmarshalText compiles a pattern.
func (p *Pattern) UnmarshalText(text []byte) error {
	source := string(text)
	_, err := regexp.Compile(source) // alone first, so that it cannot close the group around it
	if err == nil {
		p.re, err = regexp.Compile(`(?is)^(?:` + source + `)$`)
	}
	if err != nil {
		return errors.New("the pattern " + source + " is not valid RE2: " + err.Error())
	}
	p.source = source
	return nil
}

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.source }

// Match tells whether the pattern matches all of name.
func (p Pattern) Match(name string) bool { return p.re == nil || p.re.MatchString(name) }

// Expand returns template with $1, ${name} and so on replaced by what the pattern's groups match in name.
func (p Pattern) Expand(name, template string) string {
	if p.re == nil {
		return template
	}
	return p.re.ReplaceAllString(name, template)
}

// Tables selects tables by patterns for schema.table. In a Config it is one pattern or a list of them.
// With none it selects every table.
type Tables []Pattern

// UnmarshalJSON compiles the patterns.
func (t *Tables) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*t = make(Tables, 1)
		return json.Unmarshal(data, &(*t)[0])
	}
	return json.Unmarshal(data, (*[]Pattern)(t))
}

// Match tells whether name is a selected table. A database never is.
func (t Tables) Match(name Name) bool {
	full := name.String()
	return name.Table != "" && (len(t) == 0 || slices.ContainsFunc(t, func(p Pattern) bool { return p.Match(full) }))
}
