// Package filter drops changes by their operation, by an expression, or because only ignored columns changed.
package filter

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() { plugin.Register("filter", configure, plugin.Secrets{}) }

type config struct {
	Tables plugin.Tables
	Ops    []string // the operations to keep
	Where  string   // the changes to keep
	Ignore []string // columns whose updates alone are not worth a message
	// Optional lists the patterns whose tables need not exist.
	Optional []string
}

func configure(c config) (*plugin.Plugin, error) {
	if len(c.Ops)+len(c.Where)+len(c.Ignore) == 0 {
		return nil, errors.New("set with.ops, with.where or with.ignore")
	}
	ops, err := parseOps(c.Ops)
	if err != nil {
		return nil, err
	}
	expression, err := parse(c.Where)
	if err != nil {
		return nil, fmt.Errorf("with.where: %w", err)
	}
	return &plugin.Plugin{Rules: c.Tables.Rules(), Optional: c.Optional, Bind: func(t *plugin.Table) error {
		if !c.Tables.Match(t.Name) {
			return nil
		}
		matters := watch(t, c.Ignore) // first, since it spares columns that the expression may need
		where, err := expression.bind(t)
		if err != nil {
			return fmt.Errorf("with.where: %w", err)
		}
		f := &filter{ops: ops, where: where, onRow: expression.readsRow(), matters: matters}
		t.OnChange(f.apply)
		return nil
	}}, nil
}

// filter is the settings, bound to one table.
type filter struct {
	ops     []abi.Op
	where   test
	onRow   bool
	matters func(*plugin.Change) bool
	view    view // reused, so that no change allocates
}

func (f *filter) apply(c *plugin.Change) error {
	if c.Op == plugin.Update && f.onRow {
		// Consumers hold the rows whose insert would pass.
		held, holds := f.test(c, plugin.Insert, true), f.test(c, plugin.Insert, false)
		switch {
		case held && !holds && f.wants(plugin.Delete) && f.test(c, plugin.Delete, true):
			c.SetOp(plugin.Delete)
			return nil
		case holds && !held && f.wants(plugin.Insert):
			c.SetOp(plugin.Insert)
			return nil
		}
	}
	if !f.wants(c.Op) || !f.matters(c) || !f.test(c, c.Op, false) {
		c.Drop()
	}
	return nil
}

func (f *filter) wants(op abi.Op) bool { return len(f.ops) == 0 || slices.Contains(f.ops, op) }

func (f *filter) test(c *plugin.Change, op abi.Op, old bool) bool {
	f.view = view{c, op, old}
	return f.where(&f.view) != no
}

func parseOps(names []string) (ops []abi.Op, err error) {
	all := []abi.Op{plugin.Insert, plugin.Update, plugin.Delete, plugin.Snapshot}
	for _, name := range names {
		i := slices.IndexFunc(all, func(op abi.Op) bool { return strings.EqualFold(op.String(), strings.TrimSpace(name)) })
		if i < 0 {
			return nil, fmt.Errorf("with.ops: unknown operation %q: use insert, update, delete or snapshot", name)
		}
		ops = append(ops, all[i])
	}
	return ops, nil
}

// watch returns a test that fails for an update that changed nothing but ignored columns.
func watch(t *plugin.Table, ignored []string) func(*plugin.Change) bool {
	if len(ignored) == 0 {
		return func(*plugin.Change) bool { return true }
	}
	var watched []*plugin.Column
	for _, name := range t.Names() {
		if !slices.ContainsFunc(ignored, func(other string) bool { return strings.EqualFold(name, strings.TrimSpace(other)) }) {
			watched = append(watched, t.Column(name))
		}
	}
	t.Spare(watched...) // one that both images lack has not changed
	return func(c *plugin.Change) bool {
		return c.Op != plugin.Update || slices.ContainsFunc(watched, func(column *plugin.Column) bool {
			return !c.Latest(column).Equal(c.Before.Get(column))
		})
	}
}
