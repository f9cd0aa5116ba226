// Package plugin is the Go SDK for Sluice's plugins. A plugin registers itself in init, and is built with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared
//
// Sluice runs several copies of a plugin and may restart any of them, so variables are a cache, never
// state. Changes are replayed after a crash, and must then give the same edits.
package plugin

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
)

// Plugin is a configured plugin. Every field is optional.
type Plugin struct {
	// Bind is given each version of each table. It may reshape the table, and asks for its
	// changes with OnChange. It may be called again for the same table. An error halts the instance.
	Bind func(*Table) error
	// Rename gives the name under which a table's rows and DDL are published.
	// A database has an empty Table.
	Rename func(Name) Name
	// DDL is given each DDL statement, before Bind is given its result. An error halts the instance.
	DDL func(*DDL) error
	// WithholdSQL keeps the text of statements that changed rows, and so their values, out of all messages.
	WithholdSQL bool
	// Rules are the names and patterns in the settings. A plugin that has rules and withholds SQL hides values: it must apply its
	// rules to all of a table's Aliases, and Sluice refuses a chain through which a column that it replaces or drops gets out.
	Rules []Rule
	// Optional lists the Text of the rules that may match nothing, as the user gives it under with.optional.
	Optional []string
}

// Name is a table's name.
type Name struct{ Schema, Table string }

// String returns schema.table, or the schema alone for a database.
func (n Name) String() string {
	if n.Table == "" {
		return n.Schema
	}
	return n.Schema + "." + n.Table
}

// DDL is what one statement did to one table or database. Its fields are for reading: assigning one halts the instance.
type DDL struct {
	// Kind is create, alter, rename, truncate, drop, or statement for DML logged as SQL.
	Kind string
	// Name and RenamedFrom are as earlier plugins left them. Origin is Name as the source knows it.
	Name, RenamedFrom, Origin Name
	SQL                       string

	dropped bool
}

// Drop leaves the statement out of the stream.
func (d *DDL) Drop() { d.dropped = true }

// registration is a plugin before it is configured.
type registration struct {
	configure func(with []byte) (*Plugin, error)
	// keys is empty unless the plugin has declared its secrets.
	keys    []string
	secrets Secrets
}

var registry = map[string]*registration{}

// Register makes a plugin known. The `with` block is decoded into a Config as by encoding/json,
// and a key that Config lacks is refused. The name matters only in a module with several plugins.
func Register[Config any](name string, configure func(Config) (*Plugin, error), secrets ...Secrets) {
	r := &registration{secrets: slices.Concat(secrets...)}
	if len(secrets) > 0 {
		r.keys = keysOf(reflect.TypeFor[Config]())
	}
	registry[name] = r
	r.configure = func(with []byte) (*Plugin, error) {
		var config Config
		decoder := json.NewDecoder(bytes.NewReader(with))
		decoder.DisallowUnknownFields()
		decoder.UseNumber()
		if err := decoder.Decode(&config); err != nil {
			return nil, explain(err)
		}
		return configure(config)
	}
}

// explain words a decoding error for someone who wrote YAML, not Go.
func explain(err error) error {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		want := "a number"
		switch wrong.Type.Kind().String() {
		case "string":
			want = "text"
		case "bool":
			want = "true or false"
		case "slice", "array":
			want = "a list"
		case "map", "struct":
			want = "a mapping"
		}
		return errors.New("with." + strings.ToLower(wrong.Field) + ": expected " + want + ", found " + wrong.Value)
	}
	return errors.New("with: " + strings.Replace(err.Error(), "json: unknown field", "unknown key", 1))
}

func find(name string) (*registration, error) {
	for registered, r := range registry {
		if registered == name || len(registry) == 1 {
			return r, r.secrets.check(r.keys)
		}
	}
	return nil, errors.New("the module has no plugin named " + name + ": call plugin.Register from init, since main never runs")
}
