// Command stamp is a plugin that adds its version to each row. Version 1 fails on the rows that ask it to.
package main

import (
	"errors"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// version is set by the linker.
var version string

func main() {}

func init() {
	plugin.Register("stamp", func(struct{}) (*plugin.Plugin, error) { return &plugin.Plugin{Bind: bind}, nil })
}

func bind(t *plugin.Table) error {
	t.Add(abi.Column{Name: "stamp", Type: "text", Kind: abi.Text}, plugin.Text(version))
	if note := t.Column("note"); note != nil {
		t.OnChange(func(c *plugin.Change) error {
			plugin.Count("seen", 1)
			text := c.After.Get(note).String()
			switch verb, _, _ := strings.Cut(text, " "); verb + version {
			case "quote1":
				return errors.New(text)
			case "panic1":
				panic(text)
			case "print1":
				println(text)
			case "fail1":
				return errors.New("a bad row")
			case "loop1":
				for {
				}
			}
			return nil
		})
	}
	return nil
}
