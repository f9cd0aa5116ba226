package plugintest_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
	"github.com/sluice-cdc/sluice/sdk/plugin/plugintest"
)

func init() {
	plugin.Register("lower", func(config struct{ Column string }) (*plugin.Plugin, error) {
		return &plugin.Plugin{Bind: func(t *plugin.Table) error {
			if column := t.Column(config.Column); column != nil {
				t.OnChange(func(c *plugin.Change) error {
					if v := c.After.Get(column); v.Present() {
						c.After.Set(column, plugin.Text(strings.ToLower(v.String())))
					}
					return nil
				})
			}
			return nil
		}}, nil
	})
	plugin.Register("everything", func(struct{}) (*plugin.Plugin, error) {
		return &plugin.Plugin{Bind: everything}, nil
	})
}

func everything(t *plugin.Table) error {
	id, email := t.Column("ID"), t.Replace("email", abi.Column{Type: "int", Kind: abi.Int})
	t.Rename("email", "length")
	columns, _ := plugin.Lookup("city")
	city := t.Add(columns[0], plugin.Null())
	t.OnChange(func(c *plugin.Change) error {
		plugin.Count("seen", 1)
		switch c.Latest(id).Int() {
		case 1:
			_, rows := plugin.Lookup("city", []plugin.Value{c.Latest(id)})
			c.After.Set(city, rows[0][0][0])
			c.After.Set(email, plugin.Int(int64(len(c.After.Get(email).Data))))
			c.Route("a")
			c.Copy("b")
		case 2:
			c.Drop()
			c.Emit("events", []byte("gone"))
		case 3:
			plugin.Log(plugin.Warn, "three")
			return errors.New("no")
		case 4:
			c.After.Set(email, plugin.Text("12345678"))
		}
		return nil
	})
	return nil
}

var user = abi.Table{Schema: "shop", Name: "user", Key: []int{0}, Columns: []abi.Column{
	{Name: "id", Type: "int", Kind: abi.Int},
	{Name: "email", Type: "text", Kind: abi.Text, Nullable: true},
}}

func ExampleCase_Run() {
	result, err := plugintest.Case{
		Plugin:  "lower",
		With:    `{"column": "email"}`,
		Table:   user,
		Changes: []plugintest.Change{{Op: plugin.Insert, After: plugintest.Row{"id": 7, "email": "Ann@Example.com"}}},
	}.Run()
	fmt.Println(result.Changes[0].After, err)
	// Output: map[email:ann@example.com id:7] <nil>
}

func TestEveryEditAndHostCall(t *testing.T) {
	c := plugintest.Case{Plugin: "everything", Table: user, Lookups: map[string]plugintest.Lookup{"city": {
		Columns: []abi.Column{{Name: "city", Type: "text", Kind: abi.Text, Nullable: true}},
		Rows: func(key []plugin.Value) []plugintest.Row {
			return []plugintest.Row{{"city": "town " + key[0].String()}}
		},
	}}}
	for id := 1; id <= 5; id++ {
		c.Changes = append(c.Changes, plugintest.Change{Op: plugin.Insert, After: plugintest.Row{"id": id, "email": "a@b"}})
	}
	got, err := c.Run()
	if err != nil {
		t.Fatal(err)
	}
	first := plugintest.Row{"id": int64(1), "length": int64(3), "city": "town 1"}
	want := []plugintest.Change{
		{Op: plugin.Insert, After: first, Subject: "a"},
		{Op: plugin.Insert, After: first, Subject: "b"},
		{Subject: "events", Message: []byte("gone")},
		{Failure: "no"},
		{Failure: "column email is int, and was set to another kind of value"},
		{Failure: "column length is replaced, but a value of it was not set"},
	}
	if !reflect.DeepEqual(got.Changes, want) {
		t.Errorf("got  %v\nwant %v", got.Changes, want)
	}
	if got.Counters["seen"] != 5 || !reflect.DeepEqual(got.Logs, []string{"three"}) {
		t.Errorf("counters %v, logs %q", got.Counters, got.Logs)
	}
}

func TestRefusedConfiguration(t *testing.T) {
	for with, want := range map[string]string{
		`{"colum": "email"}`: `with: unknown key "colum"`,
		`{"column": [1]}`:    "with.column: expected text, found array",
	} {
		if _, err := (plugintest.Case{Plugin: "lower", With: with, Table: user}).Run(); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", with, err, want)
		}
	}
}
