// Package mask hides the values of columns. It fails closed: where a rule may have stopped
// covering what it was written for, the instance halts.
package mask

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

func init() { plugin.Register("mask", configure, plugin.Secrets{"key"}) }

type config struct {
	Columns map[string]string // rule to method
	Key     string            // for hash
	// A plugin has no files. Where Sluice may read this one, it gives its content as Key instead.
	KeyFile string `json:"key_file"`
	// Optional lists the rules whose tables need not exist, and Reveal the columns to publish although they come from masked ones.
	Optional, Reveal []string
}

func configure(c config) (*plugin.Plugin, error) {
	if c.KeyFile != "" {
		return nil, errors.New("with.key_file is read only for `use: mask` in the gateway's own files: give with.key here")
	}
	all, err := parseRules(c)
	if err != nil {
		return nil, err
	}
	declared, err := all.declare(c)
	m := masker{all, c.Key}
	return &plugin.Plugin{Bind: m.bind, DDL: all.checkDDL, WithholdSQL: true, Rules: declared, Optional: c.Optional}, err
}

type masker struct {
	rules rules
	key   string
}

type masked struct {
	column *plugin.Column
	hide   func(plugin.Value) plugin.Value
}

func (m masker) bind(t *plugin.Table) error {
	covering := m.rules.covering(t.Name, t.Origin)
	var columns []masked
	for _, name := range t.Names() {
		how, err := m.own(t, covering, name)
		if err != nil {
			return err
		}
		viewed, err := m.viewed(t, name)
		if err != nil {
			return err
		}
		if how = stricter(how, viewed); how == nil {
			continue
		}
		arrived := t.Column(name).Column
		switch inKey := slices.Contains(t.Key(), name); {
		case inKey && !how.isWhole():
			return fmt.Errorf("column %s is part of the key, so it can only be hashed, and without a path", name)
		case inKey && how.name != "hash":
			return fmt.Errorf("column %s is part of the key, so it can only be hashed", name)
		case !how.isWhole() && !mayHoldJSON(arrived):
			return fmt.Errorf("a rule has a path for column %s, but its type %s holds no JSON: leave the path out, or name only the JSON columns", name, arrived.Type)
		}
		column := t.Replace(name, how.publish(arrived))
		t.Spare(column)
		columns = append(columns, masked{column, how.hide})
	}
	if len(columns) > 0 {
		t.OnChange(func(c *plugin.Change) error {
			if c.Before.Exists() {
				hide(&c.Before, columns)
			}
			if c.After.Exists() {
				hide(&c.After, columns)
			}
			return nil
		})
	}
	return nil
}

// own returns how to hide a column that has a rule, or is computed from one that has. The latter is redacted, since
// the end or the hash of what is computed could show what the source's method hides.
func (m masker) own(t *plugin.Table, covering rules, name string) (*method, error) {
	ruled, sources := covering.method(name), t.ComputedFrom(name)
	at := slices.IndexFunc(sources, func(source string) bool { return covering.method(source) != nil })
	if at < 0 || ruled.isWhole() {
		return ruled, nil
	}
	if ruled != nil {
		// Redacting it here would not do: a view's copy of it knows only the rules.
		return nil, fmt.Errorf("column %s may be computed from %s, which is masked, and its paths may miss those values: "+
			"give it a rule without a path, or list it under with.reveal to publish the rest of it", name, sources[at])
	}
	how := "redact"
	if slices.Contains(t.Key(), name) {
		how = "hash"
	}
	inherited, _ := parseMethod(how, m.key) // without a secret there is no hash, and Sluice then refuses the column by its name
	return inherited, nil
}

// viewed returns how to hide a view's column that reads masked ones. A plain copy keeps their method, so that a hashed id still joins.
func (m masker) viewed(t *plugin.Table, name string) (how *method, err error) {
	reads := t.HiddenReads(name)
	if len(reads) == 0 {
		return nil, nil
	}
	if slices.Contains(t.Key(), name) {
		if how, err = parseMethod("hash", m.key); err != nil {
			err = fmt.Errorf("column %s is part of the key and reads %s, which is masked: set with.key to hash it, or list it under with.reveal to publish it", name, reads[0])
		}
		return how, err
	}
	redact, err := parseMethod("redact", "")
	if !slices.ContainsFunc(reads, func(r plugin.HiddenRead) bool { return r.Copied }) {
		return redact, err
	}
	for _, r := range reads {
		source := m.rules.covering(r.Table, r.Origin).method(r.Column)
		if source == nil || !source.isWhole() && !r.Copied {
			source = redact
		}
		how = stricter(how, source)
	}
	return how, err
}

func hide(row *plugin.Row, columns []masked) {
	for _, m := range columns {
		if v := row.Get(m.column); v.Present() {
			row.Set(m.column, m.hide(v))
		}
	}
}
