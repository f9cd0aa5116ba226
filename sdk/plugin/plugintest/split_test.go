package plugintest_test

import (
	"fmt"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
	"github.com/sluice-cdc/sluice/sdk/plugin/plugintest"
)

func init() {
	plugin.Register("addresses", func(struct{}) (*plugin.Plugin, error) {
		return &plugin.Plugin{Bind: func(t *plugin.Table) error {
			t.Spare(t.Column("id"))
			email := t.Column("email")
			place := t.Add(abi.Column{Name: "place", Type: "int", Kind: abi.Int}, plugin.Null())
			t.SetKey("id", "email")
			t.Split(func(row *plugin.Row) error {
				for i, address := range strings.Fields(row.Get(email).String()) {
					row.Yield(email.Is(plugin.Text(address)), place.Is(plugin.Int(int64(i))))
				}
				return nil
			})
			return nil
		}}, nil
	})
}

func ExampleCase_Run_split() {
	row := func(email string) plugintest.Row { return plugintest.Row{"id": 7, "email": email} }
	result, _ := plugintest.Case{Plugin: "addresses", Table: user, Changes: []plugintest.Change{
		{Op: plugin.Snapshot, After: row("a b")},
		{Op: plugin.Update, Before: row("a b c"), After: row("a c d")},
		{Op: plugin.Delete, Before: row("a")},
		{Op: plugin.Insert, After: row("")},
		{Op: plugin.Insert, After: row("a a")},
		{Op: plugin.Delete, Before: plugintest.Row{"id": 7}},
	}}.Run()
	for _, c := range result.Changes {
		if c.Failure != "" {
			fmt.Println(c.Failure)
		} else {
			fmt.Println(c.Op, c.Before, c.After)
		}
	}
	// Output:
	// snapshot map[] map[email:a id:7 place:0]
	// snapshot map[] map[email:b id:7 place:1]
	// delete map[email:b id:7 place:1] map[]
	// update map[email:c id:7 place:2] map[email:c id:7 place:1]
	// insert map[] map[email:d id:7 place:2]
	// delete map[email:a id:7 place:0] map[]
	// two rows have the same key
	// the change lacks column email, so it cannot be split
}
