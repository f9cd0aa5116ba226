// With split set, this plugin publishes post as post_tag, with a row for each tag. Otherwise it makes deletes of soft deletes.
package main

import (
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() {
	plugin.Register("tags", func(with struct{ Split bool }) (*plugin.Plugin, error) {
		if with.Split {
			return &plugin.Plugin{Bind: split, Rename: rename}, nil
		}
		return &plugin.Plugin{Bind: softDelete}, nil
	})
}

func main() {}

func softDelete(t *plugin.Table) error {
	deletedAt := t.Column("deleted_at")
	if deletedAt == nil {
		return nil
	}
	t.OnChange(func(c *plugin.Change) error {
		was, is := c.Before.Get(deletedAt).IsNull(), c.After.Get(deletedAt).IsNull()
		switch {
		case !was && !is:
			c.Drop()
		case !is:
			c.SetOp(plugin.Delete)
		case !was:
			c.SetOp(plugin.Insert)
		}
		return nil
	})
	return nil
}

func rename(name plugin.Name) plugin.Name {
	if name.Table == "post" {
		name.Table = "post_tag"
	}
	return name
}

func split(t *plugin.Table) error {
	if t.Name.Table != "post" {
		return nil
	}
	tags := t.Column("tags")
	t.Drop("tags")
	tag := t.Add(abi.Column{Name: "tag", Type: "varchar(40)", Kind: abi.Text}, plugin.Null())
	place := t.Add(abi.Column{Name: "place", Type: "int", Kind: abi.Int}, plugin.Null())
	t.SetKey("id", "tag")
	t.Split(func(row *plugin.Row) error {
		for i, word := range strings.Fields(row.Get(tags).String()) {
			row.Yield(tag.Is(plugin.Text(word)), place.Is(plugin.Int(int64(i))))
		}
		return nil
	})
	return nil
}
