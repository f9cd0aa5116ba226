package plugintest_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
	"github.com/sluice-cdc/sluice/sdk/plugin/internal/port"
	"github.com/sluice-cdc/sluice/sdk/plugin/plugintest"
)

var update = plugintest.Change{Op: plugin.Update, Before: plugintest.Row{"id": 1, "email": "a"}, After: plugintest.Row{"email": "b"}}

func register(p plugin.Plugin) plugintest.Case {
	plugin.Register("own", func(struct{}) (*plugin.Plugin, error) { return &p, nil })
	return plugintest.Case{Plugin: "own", Table: user, Changes: []plugintest.Change{update}}
}

func runEdit(t *testing.T, edit func(*plugin.Change)) []plugintest.Change {
	t.Helper()
	result, err := register(plugin.Plugin{Bind: func(table *plugin.Table) error {
		table.OnChange(func(c *plugin.Change) error { edit(c); return nil })
		return nil
	}}).Run()
	if err != nil {
		t.Fatal(err)
	}
	return result.Changes
}

func TestOperationsAreChanged(t *testing.T) {
	got := runEdit(t, func(c *plugin.Change) {
		c.SetOp(plugin.Delete)
		c.CopyAs("new", plugin.Insert)
	})
	want := []plugintest.Change{
		{Op: plugin.Delete, Before: plugintest.Row{"id": int64(1), "email": "a"}},
		{Op: plugin.Insert, After: plugintest.Row{"id": int64(1), "email": "b"}, Subject: "new"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestAssigningToAChangeFailsIt(t *testing.T) {
	for field, assign := range map[string]func(*plugin.Change){
		"Op":     func(c *plugin.Change) { c.Op = plugin.Delete },
		"Txn":    func(c *plugin.Change) { c.Txn = nil },
		"Before": func(c *plugin.Change) { c.Before = plugin.Row{} },
		"After":  func(c *plugin.Change) { c.After = c.Before },
		"all":    func(c *plugin.Change) { *c = plugin.Change{} },
	} {
		if got := runEdit(t, assign); !strings.Contains(got[0].Failure, "call SetOp") {
			t.Errorf("%s: got %v", field, got)
		}
	}
}

func TestAssigningToATableIsRefused(t *testing.T) {
	for want, assign := range map[string]func(*plugin.Table){
		"use Plugin.Rename":       func(t *plugin.Table) { t.Name.Table = "other" },
		"a field of column email": func(t *plugin.Table) { t.Column("email").Name = "mail" },
		"a field of column added": func(t *plugin.Table) { t.Add(abi.Column{Name: "added"}, plugin.Null()).Nullable = true },
	} {
		_, err := register(plugin.Plugin{Bind: func(t *plugin.Table) error { assign(t); return nil }}).Run()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAssigningToAStatementIsRefused(t *testing.T) {
	register(plugin.Plugin{DDL: func(d *plugin.DDL) error { d.SQL = ""; return nil }})
	var configure, ddl codec.Writer
	configure.Str("own")
	configure.Str("{}")
	for _, field := range []string{"drop", "shop", "user", "", "", "shop", "user", "DROP TABLE user"} {
		ddl.Str(field)
	}
	guest := port.NewGuest()
	guest.Configure(configure)
	if reply := guest.DDL(ddl); reply[0] != codec.StatusError || !strings.Contains(string(reply), "a field of the statement") {
		t.Errorf("got %q", reply)
	}
}

func TestSecretsAreDeclared(t *testing.T) {
	type Common struct{ Tables string }
	type config struct {
		Common
		Key     string `json:"api_key,omitempty"`
		Skipped string `json:"-"`
	}
	settings := func(secrets ...plugin.Secrets) string {
		plugin.Register("own", func(config) (*plugin.Plugin, error) { return new(plugin.Plugin), nil }, secrets...)
		return string(port.NewGuest().Settings([]byte("\x03\x00\x00\x00own")))
	}
	if got := settings(); got != "\x00\x00\x00\x00\x00" {
		t.Errorf("a plugin that says nothing declares %q", got)
	}
	if got := settings(plugin.Secrets{"API_key"}); got != "\x00\x02\x00\x00\x00\x06\x00\x00\x00Tables\x00\x07\x00\x00\x00api_key\x01" {
		t.Errorf("got %q", got)
	}
	got := settings(plugin.Secrets{"key"})
	if _, err := (plugintest.Case{Plugin: "own", Table: user}).Run(); err == nil || got != "\x01"+err.Error() {
		t.Errorf("a name that is no key gives %q, and %v", got, err)
	}
}
