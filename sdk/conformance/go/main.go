// This plugin uses every part of the Go SDK. The same plugin in ../rust must give the same output.
package main

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

type config struct {
	Withhold bool
	Text     string
	Numbers  []int64
	Nested   map[string]float64
	Tables   plugin.Tables
	Subject  plugin.Template
	Hide     string
}

func init() {
	plugin.Register("conformance", func(with config) (*plugin.Plugin, error) {
		return &plugin.Plugin{Bind: with.bind, Rename: rename, DDL: ddl, WithholdSQL: with.Withhold, Rules: with.rules()}, nil
	}, plugin.Secrets{"text"})
}

func main() {}

func (with config) rules() []plugin.Rule {
	if with.Hide == "" {
		return nil
	}
	return []plugin.Rule{
		{Text: "hide " + with.Hide, Tables: with.Tables, Column: with.Hide, Hides: true, InEachTable: true},
		{Text: "shown", Kind: abi.Reveal, Column: "shown"},
	}
}

// hide drops a column and those that are computed from it, also in a table's shadow copies.
func (with config) hide(t *plugin.Table) {
	if !slices.ContainsFunc(append(t.Name.Originals(), t.Name), with.Tables.Match) {
		return
	}
	for _, name := range t.Names() {
		if name == with.Hide || slices.Contains(t.ComputedFrom(name), with.Hide) {
			t.Drop(name)
		}
	}
}

func rename(name plugin.Name) plugin.Name {
	if name.Schema == "old" {
		name.Schema = "new"
	}
	return name
}

func ddl(d *plugin.DDL) error {
	switch {
	case d.Kind == "truncate":
		d.Drop()
	case d.Name.Table == "forbidden":
		return fmt.Errorf("%s|%s|%s|%s|%s", d.Kind, d.Name, d.RenamedFrom, d.Origin, d.SQL)
	}
	return nil
}

func (with config) bind(t *plugin.Table) error {
	if !with.Subject.IsZero() && with.Tables.Match(t.Name) {
		return route(t, with.Subject)
	}
	if with.Hide != "" {
		with.hide(t)
	}
	switch t.Name.Table {
	case "values":
		values(t)
	case "edits":
		edits(t)
	case "shape":
		shape(t)
	case "split":
		split(t)
	case "keyless":
		t.Drop("id")
	case "missing":
		t.Drop("nothing")
	case "context":
		context(t)
	case "lookup":
		lookup(t)
	case "settings":
		seen := fmt.Sprint(with.Text, "|", len(with.Numbers), "|", with.Numbers[1], "|", with.Nested["half"])
		t.Add(abi.Column{Name: "seen", Type: "text", Kind: abi.Text}, plugin.Text(seen))
	}
	return nil
}

func route(t *plugin.Table, template plugin.Template) error {
	subject, err := t.Subject(template)
	t.OnChange(func(c *plugin.Change) error {
		target, err := subject.Of(c, c.Latest)
		c.Route(target)
		return err
	})
	return err
}

// values changes each value in a way that needs its type.
func values(t *plugin.Table) {
	var columns []*plugin.Column
	for _, name := range t.Names() {
		columns = append(columns, t.Column(name))
	}
	t.OnChange(func(c *plugin.Change) error {
		for _, row := range []*plugin.Row{&c.Before, &c.After} {
			for _, column := range columns {
				row.Set(column, changed(row.Get(column)))
			}
		}
		return nil
	})
}

func changed(v plugin.Value) plugin.Value {
	switch {
	case !v.Present():
	case v.Kind == abi.Int:
		return plugin.Int(v.Int() + 1)
	case v.Kind == abi.Uint:
		return plugin.Uint(v.Uint() - 1)
	case v.Kind == abi.Float:
		return plugin.Float(float32(v.Float()) * 2)
	case v.Kind == abi.Double:
		return plugin.Double(v.Float() * 2)
	case v.Kind == abi.Bytes:
		return plugin.Bytes(append([]byte{0xFF}, v.Data...))
	case v.Kind == abi.Vector:
		return plugin.Value{Kind: abi.Vector, Data: v.Data[4:]}
	default:
		return plugin.Text(strings.ReplaceAll(v.String(), "1", "2"))
	}
	return v
}

func edits(t *plugin.Table) {
	note, action := t.Column("NOTE"), t.Column("action")
	t.Exposes()
	t.OnChange(func(c *plugin.Change) error {
		text := c.Latest(note).String()
		plugin.Count("changes", 1)
		for verb := range strings.FieldsSeq(c.Latest(action).String()) {
			switch verb {
			case "drop":
				c.Drop()
			case "route":
				c.Route("routed." + plugin.Token(text))
			case "copy":
				c.Copy("copied")
			case "insert":
				c.SetOp(plugin.Insert)
			case "update":
				c.SetOp(plugin.Update)
			case "delete":
				c.SetOp(plugin.Delete)
			case "retract":
				c.CopyAs("retracted", plugin.Delete)
			case "emit":
				c.Emit("", []byte(text))
			case "binary":
				c.Emit("binary", []byte{0xFF, 0})
			case "set":
				c.After.Set(note, plugin.Text("was "+c.After.Get(note).String()))
			case "null":
				c.After.Set(note, plugin.Null())
			case "misfit":
				c.After.Set(note, plugin.Int(1))
			case "stray":
				c.Route("a.>")
			case "log":
				plugin.Log(plugin.Warn, text)
			case "fail":
				return errors.New(text)
			case "panic":
				panic(text)
			}
		}
		return nil
	})
}

func shape(t *plugin.Table) {
	t.Drop("secret")
	t.Rename("name", "length")
	name := t.Replace("name", abi.Column{Type: "int", Kind: abi.Int})
	t.Spare(name)
	t.Add(abi.Column{Name: "shard", Type: "int unsigned", Kind: abi.Uint}, plugin.Uint(7))
	initial := t.Add(abi.Column{Name: "initial", Type: "text", Kind: abi.Text, Nullable: true}, plugin.Null())
	t.SetKey("shard", "id")
	t.OnChange(func(c *plugin.Change) error {
		for _, row := range []*plugin.Row{&c.Before, &c.After} {
			if v := row.Get(name); v.Present() && v.String() != "unset" {
				row.Set(name, plugin.Int(int64(len(v.Data))))
				row.Set(initial, plugin.Text(v.String()[:1]))
			}
		}
		return nil
	})
}

// split makes a row of each word of tags, and does what edits does. It leaves a table that has no key without one.
func split(t *plugin.Table) {
	edits(t)
	tags := t.Column("tags")
	t.Drop("tags")
	t.Drop("action")
	t.Drop("id")
	tag := t.Add(abi.Column{Name: "tag", Type: "text", Kind: abi.Text}, plugin.Null())
	place := t.Add(abi.Column{Name: "place", Type: "int", Kind: abi.Int}, plugin.Int(0))
	if len(t.Key()) > 0 {
		t.SetKey("shop", "tag")
	}
	t.Split(func(row *plugin.Row) error {
		for i, word := range strings.Fields(row.Get(tags).String()) {
			switch word {
			case "fail":
				return errors.New("a bad tag")
			case "unset":
				row.Yield()
			case "same":
				row.Yield(tag.Is(plugin.Text(word)))
			default:
				row.Yield(tag.Is(plugin.Text(word)), place.Is(plugin.Int(int64(i+1))))
			}
		}
		return nil
	})
}

// context reads no column.
func context(t *plugin.Table) {
	table := fmt.Sprintf("%s|%s|%s", t.Origin, strings.Join(t.Names(), ","), strings.Join(t.Key(), ","))
	t.OnChange(func(c *plugin.Change) error {
		c.Emit("context", fmt.Appendf(nil, "%s|%s|%s|%s|%d", table, c.Op, c.Txn.Source(), c.Txn.ID(), c.Txn.Time().UnixMicro()))
		return nil
	})
}

func lookup(t *plugin.Table) {
	id, region := t.Column("id"), t.Column("region")
	columns, _ := plugin.Lookup("customer")
	added := t.AddLookedUp(columns[1], "customer", 1, id, region)
	var found [][][]plugin.Value
	t.Prefetch(func(changes iter.Seq[*plugin.Change]) error {
		var keys [][]plugin.Value
		for c := range changes {
			keys = append(keys, []plugin.Value{c.Latest(id), c.Latest(region)})
		}
		_, found = plugin.Lookup("customer", keys...)
		plugin.Count("lookups", 1)
		return nil
	})
	t.OnChange(func(c *plugin.Change) error {
		c.After.Set(added, plugin.Null())
		for _, row := range found[0] {
			c.After.Set(added, row[1])
		}
		found = found[1:]
		return nil
	})
}
