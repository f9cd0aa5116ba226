// Package columns keeps, drops and renames columns, and adds constant ones.
// It only describes the new shape: Sluice does the work on each row.
package columns

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() { plugin.Register("columns", configure) }

type config struct {
	Tables     plugin.Tables
	Keep, Drop []string
	Rename     map[string]string
	Add        map[string]any
}

func configure(c config) (*plugin.Plugin, error) {
	if len(c.Keep)+len(c.Drop)+len(c.Rename)+len(c.Add) == 0 {
		return nil, errors.New("set with.keep, with.drop, with.rename or with.add")
	}
	for name, value := range c.Add {
		if column, _ := constant(name, value); column.Kind == 0 {
			return nil, fmt.Errorf("with.add.%s must be text, a number, true, false or null", name)
		}
	}
	return &plugin.Plugin{Bind: c.bind, WithholdSQL: len(c.Keep)+len(c.Drop) > 0}, nil
}

func (c config) bind(t *plugin.Table) error {
	if !c.Tables.Match(t.Name) {
		return nil
	}
	key, renamed := t.Key(), slices.Sorted(maps.Keys(c.Rename))
	for _, name := range t.Names() {
		same := func(other string) bool { return strings.EqualFold(name, strings.TrimSpace(other)) }
		inKey, dropped := slices.Contains(key, name), slices.ContainsFunc(c.Drop, same)
		if dropped && inKey {
			return fmt.Errorf("column %s is part of the key, so it cannot be dropped", name)
		}
		if dropped || len(c.Keep) > 0 && !inKey && !slices.ContainsFunc(c.Keep, same) {
			t.Drop(name)
		} else if i := slices.IndexFunc(renamed, same); i >= 0 {
			t.Rename(name, c.Rename[renamed[i]])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Add)) {
		t.Add(constant(name, c.Add[name]))
	}
	return nil
}
