// Package enrich adds columns from a SQL lookup. It reads the database as it is now, not as it was at the change.
package enrich

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() { plugin.Register("enrich", configure, plugin.Secrets{}) }

type config struct {
	Tables plugin.Tables
	Lookup string   // declared in the instance's lookups
	Params []string // the columns that fill the query's ? marks
	Prefix string   // for the names of the added columns
	Cache  any      // how long an answer may be reused
	// Optional lists the parameters that no table need have yet.
	Optional []string
}

func configure(c config) (*plugin.Plugin, error) {
	if c.Lookup == "" {
		return nil, errors.New("set with.lookup to the name of one of the instance's lookups")
	}
	lifetime, err := time.ParseDuration(fmt.Sprint(cmp.Or(c.Cache, "10s")))
	if err != nil || lifetime < 0 {
		return nil, errors.New("with.cache must be a duration such as 30s or 5m, or 0")
	}
	answers := &cache{lookup: c.Lookup, lifetime: lifetime}
	return &plugin.Plugin{Rules: c.rules(), Optional: c.Optional, Bind: func(t *plugin.Table) error {
		if !c.selects(t) {
			return nil
		}
		e := &enricher{answers: answers}
		for _, name := range c.Params {
			column := t.Column(name)
			if column == nil {
				return fmt.Errorf("with.params names the column %s, which the table lacks", name)
			}
			e.params = append(e.params, column)
		}
		columns, _ := plugin.Lookup(c.Lookup)
		for i, column := range columns {
			column.Name, column.Nullable = c.Prefix+column.Name, true
			e.added = append(e.added, t.AddLookedUp(column, c.Lookup, i, e.params...))
		}
		t.Spare(e.params...)
		t.Prefetch(e.prefetch)
		t.OnChange(func(change *plugin.Change) error {
			return cmp.Or(e.fill(&change.Before, change.Before.Get), e.fill(&change.After, change.Latest))
		})
		return nil
	}}, nil
}

// selects takes the tables that are named, or without any, every table that has the parameters.
func (c config) selects(t *plugin.Table) bool {
	if len(c.Tables) > 0 {
		return c.Tables.Match(t.Name)
	}
	names := t.Names()
	return !slices.ContainsFunc(c.Params, func(name string) bool { return !plugin.Lists(names, name) })
}

// rules keeps a typo in a parameter from selecting no table.
func (c config) rules() (rules []plugin.Rule) {
	for i := 0; len(c.Tables) == 0 && i < len(c.Params); i++ {
		rules = append(rules, plugin.Rule{Text: c.Params[i], Column: regexp.QuoteMeta(c.Params[i])})
	}
	return rules
}

type enricher struct {
	answers       *cache
	params, added []*plugin.Column
}

// key returns an image's parameters, or false if the image or one of them is missing.
func (e *enricher) key(image *plugin.Row, get func(*plugin.Column) plugin.Value) ([]plugin.Value, bool) {
	key := make([]plugin.Value, len(e.params))
	for i, column := range e.params {
		if key[i] = get(column); key[i].IsAbsent() {
			return nil, false
		}
	}
	return key, image.Exists()
}

func (e *enricher) prefetch(changes iter.Seq[*plugin.Change]) error {
	var txn *plugin.Txn
	var keys [][]plugin.Value
	for change := range changes {
		txn = change.Txn
		if key, ok := e.key(&change.Before, change.Before.Get); ok {
			keys = append(keys, key)
		}
		if key, ok := e.key(&change.After, change.Latest); ok {
			keys = append(keys, key)
		}
	}
	e.answers.load(txn, keys)
	return nil
}

func (e *enricher) fill(image *plugin.Row, get func(*plugin.Column) plugin.Value) error {
	key, ok := e.key(image, get)
	if !ok {
		return nil // the added columns stay absent
	}
	rows := e.answers.rows(key)
	if len(rows) > 1 {
		return fmt.Errorf("lookup %s returned more than one row: make its condition unique, or add LIMIT 1", e.answers.lookup)
	}
	for i, column := range e.added {
		if len(rows) == 0 {
			image.Set(column, plugin.Null())
		} else {
			image.Set(column, rows[0][i])
		}
	}
	return nil
}
