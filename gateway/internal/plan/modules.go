package plan

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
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
)

// pin reads a plugin's module into the definition, and ties the plugin to its digest.
func (b *Builder) pin(ctx context.Context, d *Definition, p *conf.Plugin) error {
	module, err := b.readModule(ctx, p)
	if err != nil {
		return fmt.Errorf("plugin %s: %w", p.Use, err)
	}
	digest := store.Digest(module)
	if p.SHA256 != "" && !strings.EqualFold(p.SHA256, digest) {
		return fmt.Errorf("plugin %s has sha256 %s, not the pinned %s: restore the file or change the pin", p.Use, digest, p.SHA256)
	}
	// Without its folder, the definition is the same on every gateway.
	p.Use, p.SHA256, d.modules[digest] = filepath.Base(p.Use), digest, module
	return nil
}

func (b *Builder) readModule(ctx context.Context, p *conf.Plugin) ([]byte, error) {
	name, pushed := strings.CutPrefix(p.Use, StoredPrefix)
	if !pushed {
		return ReadModule(p.Use)
	}
	stored, err := b.Store.Plugin(ctx, name)
	if err != nil {
		return nil, err
	}
	return b.Store.Module(ctx, cmp.Or(strings.ToLower(p.SHA256), stored.Current))
}

// ReadModule reads a .wasm file.
func ReadModule(path string) ([]byte, error) {
	stat, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is neither a stock plugin nor a readable .wasm file: %w", err)
	case !stat.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file: name the .wasm file that `sluice plugin build` wrote", path)
	case stat.Size() > MaxModuleSize:
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", stat.Size(), MaxModuleSize)
	}
	return os.ReadFile(path)
}

// Amend returns a copy of d in which candidate stands wherever a plugin has the given name, with that plugin's
// settings unless it has its own. If none has the name, it ends the instance's chain, and replaced is false.
// module is the candidate's, unless that is a stock plugin.
func (d *Definition) Amend(name string, candidate conf.Plugin, module []byte) (amended *Definition, replaced bool, err error) {
	amended = new(*d)
	amended.Plugins, amended.Outputs, amended.modules = slices.Clone(d.Plugins), slices.Clone(d.Outputs), maps.Clone(d.modules)
	if !plugin.IsStock(candidate.Use) {
		candidate.SHA256 = store.Digest(module)
		amended.modules[candidate.SHA256] = module
	}
	for i := range amended.Outputs {
		amended.Outputs[i].Plugins = slices.Clone(amended.Outputs[i].Plugins)
	}
	for _, p := range amended.all() {
		if plugin.Name(p.Use) != name {
			continue
		}
		// The candidate could print them. Whoever may preview a stored plugin may push it too.
		trusted := p.Use == candidate.Use && plugin.IsStock(p.Use) || strings.HasPrefix(p.Use, StoredPrefix)
		if candidate.With == nil && !trusted && conf.HoldsSecret(p.With) {
			return nil, false, fmt.Errorf("the settings of %s hold a secret, which a candidate is not given: give it its own, with --with", name)
		}
		p.Use, p.SHA256, replaced = candidate.Use, candidate.SHA256, true
		if candidate.With != nil {
			p.With = candidate.With
		}
	}
	if !replaced {
		amended.Plugins = append(amended.Plugins, candidate)
	}
	return amended, replaced, nil
}
