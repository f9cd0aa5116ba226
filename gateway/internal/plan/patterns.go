package plan

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/halt"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/schema"
)

// ErrMisspelt marks a pattern under tables that matches nothing, and is one letter away from a real name.
var ErrMisspelt = errors.New("correct it, or list it under tables.optional if its table does not exist yet")

var (
	// spelledOut is a pattern for one table or for all of one database.
	spelledOut = regexp.MustCompile(`^([\pL\d_-]{1,64})\\?\.(?:([\pL\d_-]{1,64})|\.\*)$`)
	digits     = regexp.MustCompile(`\d`)
)

// spelledPattern is a pattern that spells out a name, and what has been found for it.
// Unlike a plugin's rule it may match nothing, as lists of tables to leave out often do.
type spelledPattern struct {
	key, text string
	name      schema.Name
	// output is the index of the output that has the pattern, or -1.
	output  int
	matched bool
	nearest string
}

func (d *Definition) spelledPatterns() (patterns []*spelledPattern) {
	add := func(tables conf.Tables, output int) {
		for i, text := range slices.Concat(tables.Include, tables.Exclude) {
			key := "tables.include"
			if i >= len(tables.Include) {
				key = "tables.exclude"
			}
			if parts := spelledOut.FindStringSubmatch(text); parts != nil && !slices.Contains(tables.Optional, text) {
				patterns = append(patterns, &spelledPattern{key: key, text: text, name: schema.Name{Schema: parts[1], Table: parts[2]}, output: output})
			}
		}
	}
	add(d.Tables, -1)
	for i, o := range d.Outputs {
		add(o.Tables, i)
	}
	return patterns
}

func (s *spelledPattern) accepted() plugin.Match { return plugin.Match{Rule: s.key + " " + s.text} }

func (s *spelledPattern) try(p *Plan, table schema.Name) {
	if s.matched {
		return
	}
	spelled, name := s.name.String(), table.String()
	if s.name.Table == "" {
		name = table.Schema
	}
	// Numbered tables, such as shards, are one digit apart by design.
	if s.matched = strings.EqualFold(spelled, name); plugin.Edits(spelled, name) != 1 ||
		strings.EqualFold(digits.ReplaceAllString(spelled, ""), digits.ReplaceAllString(name, "")) {
		return
	}
	// The slip matters only if the table is not yet treated as the pattern would treat it.
	if p.takes(s.output, table) == (s.key == "tables.exclude") {
		s.nearest = name
	}
}

func (c RuleCheck) misspeltPattern() error {
	for _, s := range c.patterns {
		if !s.matched && s.nearest != "" {
			return halt.Errorf("%s: %s matches no table; the nearest name is %s: %w", s.key, s.text, s.nearest, ErrMisspelt)
		}
	}
	return nil
}
