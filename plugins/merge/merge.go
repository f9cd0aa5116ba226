// Package merge publishes the shards of a table as one table.
package merge

import (
	"cmp"
	"errors"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() { plugin.Register("merge", configure, plugin.Secrets{}) }

type config struct {
	Tables plugin.Tables
	Into   string // schema.table, in which $1 is a group of the pattern
	Column string // added to the key, to tell the shards apart
	// UniqueKeys is the operator's word that no two shards hold the same key.
	UniqueKeys bool `json:"unique_keys"`

	into plugin.Name
}

func configure(c config) (*plugin.Plugin, error) {
	c.into.Schema, c.into.Table, _ = strings.Cut(strings.TrimSpace(c.Into), ".")
	if len(c.Tables) == 0 || c.into.Schema == "" || c.into.Table == "" {
		return nil, errors.New("set with.tables to a pattern for the shards, and with.into to schema.table")
	}
	c.Column = cmp.Or(c.Column, "_shard")
	return &plugin.Plugin{Bind: c.bind, Rename: c.rename}, nil
}

func (c config) rename(name plugin.Name) plugin.Name {
	merged, _ := c.merged(name)
	return merged
}

// merged returns the name of a shard's table. A shard's shadow copy becomes that table's, so that
// a later mask covers it and no consumer takes its rows for the table's own.
func (c config) merged(name plugin.Name) (plugin.Name, bool) {
	for _, original := range name.Originals() {
		if into, ok := c.match(original); ok {
			into.Table = "_" + strings.Replace(name.Table[1:], original.Table, into.Table, 1)
			return into, true
		}
	}
	return c.match(name)
}

func (c config) match(name plugin.Name) (plugin.Name, bool) {
	shard := name.String()
	for _, p := range c.Tables {
		if name.Table != "" && p.Match(shard) {
			return plugin.Name{Schema: p.Expand(shard, c.into.Schema), Table: p.Expand(shard, c.into.Table)}, true
		}
	}
	return name, false
}

func (c config) bind(t *plugin.Table) error {
	if _, isShard := c.merged(t.Name); c.UniqueKeys || !isShard {
		return nil
	}
	column := t.Add(abi.Column{Name: c.Column, Type: "varchar(512)", Kind: abi.Text}, plugin.Null())
	if key := t.Key(); len(key) > 0 {
		t.SetKey(append(key, c.Column)...)
	}
	// The servers of a group may each have a shard of the same name, so the source is part of the value.
	table := "/" + plugin.Token(t.Origin.Schema) + "." + plugin.Token(t.Origin.Table)
	t.OnChange(func(change *plugin.Change) error {
		shard := plugin.Text(change.Txn.Source() + table)
		change.Before.Set(column, shard)
		change.After.Set(column, shard)
		return nil
	})
	return nil
}
