package plan

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/script"
)

const (
	// StoredPrefix begins the name of a plugin that was pushed to the store.
	StoredPrefix = "store:"
	// MaxModuleSize is the size of the largest .wasm file.
	MaxModuleSize = 64 << 20
)

// pin puts a plugin's module into the definition, and ties the plugin to its digest. It reads the module if that is nil.
func (b *Builder) pin(ctx context.Context, d *Definition, p *conf.Plugin, module []byte) (err error) {
	if module == nil {
		if module, err = b.readModule(ctx, p); err != nil {
			return fmt.Errorf("plugin %s: %w", p.Use, err)
		}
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

// ReadModule reads a .wasm file, or a script with all that it imports.
func ReadModule(path string) ([]byte, error) {
	if script.IsFile(path) {
		module, _, err := script.Read(path)
		return module, err
	}
	stat, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is neither a stock plugin, a script nor a readable .wasm file: %w", err)
	case !stat.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file: name the script in it, or the .wasm file that `sluice plugin build` wrote", path)
	case stat.Size() > MaxModuleSize:
		return nil, fmt.Errorf("it has %d bytes, and the limit is %d", stat.Size(), MaxModuleSize)
	}
	return os.ReadFile(path)
}

// WithVersion returns a configuration as it would be if a pushed plugin had another current version, and whether that affects it.
func WithVersion(c *conf.Instance, name, digest string) (changed *conf.Instance, uses bool) {
	changed = new(*c)
	changed.Plugins, changed.Outputs = cloneChains(c.Plugins, c.Outputs)
	for _, p := range (&Definition{Plugins: changed.Plugins, Outputs: changed.Outputs}).all() {
		if p.Use == StoredPrefix+name && p.SHA256 == "" {
			p.SHA256, uses = digest, true
		}
	}
	return changed, uses
}
