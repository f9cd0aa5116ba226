package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// Amend returns a copy of d in which candidate stands wherever a plugin has the given name, with that plugin's
// settings unless it has its own. If none has the name, it ends the instance's chain, and replaced is false.
// module is the candidate's, unless that is a stock plugin.
func (d *Definition) Amend(ctx context.Context, host *plugin.Host, name string, candidate conf.Plugin, module []byte) (amended *Definition, replaced bool, err error) {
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
		if candidate.With == nil && !trusted && d.holdsSecret(ctx, host, *p) {
			return nil, false, fmt.Errorf("the settings of %s may hold a secret, which a candidate is not given: give it its own, with --with", name)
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
