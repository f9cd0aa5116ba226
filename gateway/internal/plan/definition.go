package plan

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/store"
)

const (
	// StoredPrefix begins the name of a plugin that was pushed to the store.
	StoredPrefix = "store:"
	// MaxModuleSize is the size of the largest .wasm file.
	MaxModuleSize = 64 << 20
	versionLength = 12
)

// Definition is the part of an instance's configuration that decides what is published.
// Every plugin but the stock ones is pinned to a digest.
type Definition struct {
	Tables       conf.Tables
	Plugins      []conf.Plugin
	Outputs      []conf.Output
	Lookups      map[string]conf.Lookup
	Statements   string
	OnTableError string
	OriginalSQL  bool

	modules map[string][]byte
}

// Define reads the modules that an instance names, as they are now.
func (b *Builder) Define(ctx context.Context, c *conf.Instance) (*Definition, error) {
	d := &Definition{
		Tables: c.Tables, Plugins: slices.Clone(c.Plugins), Outputs: slices.Clone(c.Outputs), Lookups: c.Lookups,
		Statements: c.Statements, OnTableError: c.OnTableError, OriginalSQL: c.OriginalSQL, modules: map[string][]byte{},
	}
	for i := range d.Outputs {
		d.Outputs[i].Plugins, d.Outputs[i].Kafka = slices.Clone(d.Outputs[i].Plugins), conf.Kafka{}
	}
	for _, p := range d.custom() {
		module, err := b.readModule(ctx, p)
		if err != nil {
			return nil, fmt.Errorf("plugin %s: %w", p.Use, err)
		}
		digest := store.Digest(module)
		if p.SHA256 != "" && !strings.EqualFold(p.SHA256, digest) {
			return nil, fmt.Errorf("plugin %s has sha256 %s, not the pinned %s: restore the file or change the pin", p.Use, digest, p.SHA256)
		}
		// Without its folder, the definition is the same on every gateway.
		p.Use, p.SHA256, d.modules[digest] = filepath.Base(p.Use), digest, module
	}
	return d, nil
}

// custom lists the plugins that are not stock ones.
func (d *Definition) custom() []*conf.Plugin {
	var list []*conf.Plugin
	add := func(plugins []conf.Plugin) {
		for i := range plugins {
			if !plugin.IsStock(plugins[i].Use) {
				list = append(list, &plugins[i])
			}
		}
	}
	add(d.Plugins)
	for _, output := range d.Outputs {
		add(output.Plugins)
	}
	return list
}

func (b *Builder) readModule(_ context.Context, p *conf.Plugin) ([]byte, error) {
	stat, err := os.Stat(p.Use)
	if err != nil {
		return nil, fmt.Errorf("it is neither a stock plugin nor a readable .wasm file: %w", err)
	}
	if stat.Size() > MaxModuleSize {
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", stat.Size(), MaxModuleSize)
	}
	return os.ReadFile(p.Use)
}

// Version identifies the definition in each message's header.
func (d *Definition) Version() (string, error) {
	data, err := json.Marshal(d)
	return store.Digest(data)[:versionLength], err
}

// SameTables reports whether both definitions capture the same rows, and so number them alike.
func (d *Definition) SameTables(other *Definition) bool {
	return reflect.DeepEqual(d.Tables, other.Tables) && slices.EqualFunc(d.Outputs, other.Outputs, func(a, b conf.Output) bool {
		return reflect.DeepEqual(a.Tables, b.Tables)
	})
}

func (b *Builder) key(version string) string { return b.Instance + ".chain." + version }

// Save stores a plan's definition and modules, so that any gateway can finish a transaction that it began.
func (b *Builder) Save(ctx context.Context, p *Plan) error {
	for _, module := range p.modules {
		if err := b.Store.PutModule(ctx, module); err != nil {
			return err
		}
	}
	return b.Store.Put(ctx, b.key(p.Version), p.Definition)
}

// Recall returns the definition that was saved as a version.
func (b *Builder) Recall(ctx context.Context, version string) (*Definition, error) {
	d := &Definition{modules: map[string][]byte{}}
	if err := b.Store.Get(ctx, b.key(version), d); err != nil {
		return nil, err
	}
	for _, p := range d.custom() {
		module, err := b.Store.Module(ctx, p.SHA256)
		if err != nil {
			return nil, err
		}
		d.modules[p.SHA256] = module
	}
	return d, nil
}
