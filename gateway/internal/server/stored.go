package server

import (
	"cmp"
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

const registryPoll = 500 * time.Millisecond

// followStored keeps the definitions in NATS at hand. While they cannot be read, what runs goes on.
// It calls known once instances may start: a file must not run in place of a stored definition that beats it.
func (s *supervisor) followStored(ctx context.Context, known func(), changed chan struct{}) {
	r := registry.Registry{JetStream: s.gateway.JetStream}
	var inForce uint64
	var logged string
	for ticks, first := time.Tick(registryPoll), true; first || wait.On(ctx, ticks); first = false {
		names, version, err := r.Names(ctx)
		if err == nil && version != inForce {
			var entries []registry.Entry
			if entries, err = r.Read(ctx, names); err == nil {
				inForce = version
				s.stored.Store(&entries)
				wait.Wake(changed)
			}
		}
		if err == nil || !s.Config.PrefersStored() {
			known()
		}
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			s.Log.Warn("cannot read the definitions in NATS; the instances keep running", "reason", err)
		}
	}
}

// addStored adds the definitions in NATS to those of the host.
func (s *supervisor) addStored(definitions map[string]definition) {
	overruled := map[string]bool{}
	for _, e := range *cmp.Or(s.stored.Load(), new([]registry.Entry)) {
		if _, twice := definitions[e.Name]; twice {
			if overruled[e.Name] = true; !s.overruled[e.Name] {
				s.Log.Warn(check.DefinedTwice(s.Config, e.Name).String())
			}
			if !s.Config.PrefersStored() {
				continue
			}
		}
		offer := instance.Offer{Err: e.Err, DefinedIn: instance.InNATS, Paused: e.Paused}
		if e.Err == nil {
			offer.Config, offer.Err = s.parse(e.Definition)
		}
		definitions[e.Name] = definition{Offer: offer}
	}
	s.overruled = overruled
}

func (s *supervisor) parse(d registry.Definition) (*conf.Instance, error) {
	config, err := s.Config.ParseInstance(d.Name, d.Text)
	if err != nil {
		return nil, err
	}
	config.Revision = d.Revision
	for _, p := range plan.DefinitionOf(config).AllPlugins() {
		// A bare name would be read from the working directory. Only the defaults block can give a path.
		if !plugin.IsStock(p.Use) && !strings.HasPrefix(p.Use, plan.StoredPrefix) && !filepath.IsAbs(p.Use) {
			return nil, fault.PushPlugin().Errorf("instance %s: there is no stock plugin %s: push yours with `sluice plugin push`, and write use: store:NAME", d.Name, p.Use)
		}
	}
	return config, CheckInstance(config)
}
