package plan

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// IsPublic asks the plugins of one definition which of their settings may be shown. dir is the folder of the
// definition's file. It is empty for a definition from outside the host, for which no file is read.
func (b *Builder) IsPublic(ctx context.Context, dir string) conf.IsPublic {
	asked := map[[2]string][]string{}
	return func(p conf.Plugin, key string) bool {
		id := [2]string{p.Use, p.SHA256}
		if _, ok := asked[id]; !ok {
			asked[id] = b.publicKeys(ctx, dir, p)
		}
		return hasKey(asked[id], key)
	}
}

// publicKeys returns none if the module cannot be found, so that all of the plugin's settings stay hidden.
func (b *Builder) publicKeys(ctx context.Context, dir string, p conf.Plugin) []string {
	spec := plugin.Spec{Plugin: p}
	switch {
	case plugin.IsStock(p.Use):
		return b.Host.PublicKeys(ctx, spec)
	case strings.HasPrefix(p.Use, StoredPrefix):
	case dir == "":
		return nil
	case !filepath.IsAbs(p.Use):
		p.Use = filepath.Join(dir, p.Use)
	}
	var err error
	if spec.Wasm, err = b.readModule(ctx, &p); err != nil {
		return nil
	}
	return b.Host.PublicKeys(ctx, spec)
}

// holdsSecret tells whether one of the definition's plugins has a setting that it does not declare public.
func (d *Definition) holdsSecret(ctx context.Context, host *plugin.Host, p conf.Plugin) bool {
	spec := plugin.Spec{Plugin: p, Wasm: d.modules[p.SHA256]}
	for key := range p.With {
		if !hasKey(host.PublicKeys(ctx, spec), key) {
			return true
		}
	}
	return false
}

func hasKey(keys []string, key string) bool {
	return slices.ContainsFunc(keys, func(other string) bool { return strings.EqualFold(key, other) })
}
