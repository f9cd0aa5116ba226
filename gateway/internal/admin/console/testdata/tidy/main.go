// Command tidy is a plugin for titles. Version 1 fails on a blank one, and version 2 mends it.
package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// version is set by the linker.
var version string

func main() {}

func init() {
	plugin.Register("tidy", func(struct{}) (*plugin.Plugin, error) { return &plugin.Plugin{Bind: bind}, nil })
}

func bind(t *plugin.Table) error {
	column := t.Column("title")
	if column == nil {
		return nil
	}
	t.OnChange(func(c *plugin.Change) error {
		value := c.After.Get(column)
		if !value.Present() {
			return nil
		}
		title := strings.TrimSpace(value.String())
		if version == "2" {
			c.After.Set(column, plugin.Text(cmp.Or(title, "Untitled")))
		} else if title == "" {
			return errors.New("the title is blank")
		}
		return nil
	})
	return nil
}
