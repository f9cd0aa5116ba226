// This plugin publishes an event on <prefix>.pricedrop.<id> when an update lowers a price by at least `percent`.
package main

import (
	"errors"
	"fmt"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

type config struct {
	Tables  plugin.Tables
	Percent float64
}

func init() {
	plugin.Register("pricedrop", func(with config) (*plugin.Plugin, error) {
		if with.Percent <= 0 || with.Percent > 100 {
			return nil, errors.New("with.percent must be above 0 and at most 100")
		}
		return &plugin.Plugin{Bind: with.bind}, nil
	}, plugin.Secrets{})
}

func (with config) bind(t *plugin.Table) error {
	if !with.Tables.Match(t.Name) {
		return nil
	}
	id, price := t.Column("id"), t.Column("price")
	if id == nil || price == nil {
		return errors.New("the table needs the columns id and price")
	}
	t.Exposes()
	t.OnChange(func(c *plugin.Change) error {
		was, now := c.Before.Get(price), c.After.Get(price)
		if was.Present() && now.Present() && was.Float() > 0 && now.Float()*100 <= was.Float()*(100-with.Percent) {
			c.Emit("pricedrop."+plugin.Token(c.Latest(id).String()), fmt.Appendf(nil, `{"was":%q,"now":%q}`, was, now))
		}
		return nil
	})
	return nil
}

func main() {}
