// Package mask hides the values of columns. It fails closed: where a rule may have stopped
// covering what it was written for, the instance halts.
package mask

import (
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() { plugin.Register("mask", configure) }

type config struct {
	Columns map[string]string // rule to method
	Key     string            // for hash
}

func configure(c config) (*plugin.Plugin, error) {
	all, err := parseRules(c)
	if err != nil {
		return nil, err
	}
	return &plugin.Plugin{Bind: all.bind, DDL: all.checkDDL, WithholdSQL: true}, nil
}

type masked struct {
	column *plugin.Column
	hide   func(plugin.Value) plugin.Value
}

func (all rules) bind(t *plugin.Table) error {
	covering := all.covering(t.Name, t.Origin)
	if len(covering) == 0 {
		return nil
	}
	names := t.Names()
	for _, r := range covering {
		if r.strict && !slices.ContainsFunc(names, r.column.Match) {
			return fmt.Errorf("the rule %s matches no column of %s: correct it or remove it", r.text, t.Name)
		}
	}
	var columns []masked
	for _, name := range names {
		m := covering.method(name)
		if m == nil {
			continue
		}
		if m.name != "hash" && slices.Contains(t.Key(), name) {
			return fmt.Errorf("column %s is part of the key, so it can only be hashed", name)
		}
		columns = append(columns, masked{t.Replace(name, m.publish(t.Column(name).Column)), m.hide})
	}
	if len(columns) > 0 {
		t.OnChange(func(c *plugin.Change) error {
			if c.Before.Exists() {
				hide(&c.Before, columns)
			}
			if c.After.Exists() {
				hide(&c.After, columns)
			}
			return nil
		})
	}
	return nil
}

func hide(row *plugin.Row, columns []masked) {
	for _, m := range columns {
		if v := row.Get(m.column); v.Present() {
			row.Set(m.column, m.hide(v))
		}
	}
}
