package server

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

const registryPoll = 500 * time.Millisecond

// runStored runs the instances that are defined in NATS. While those cannot be read, what runs goes on.
func (s *supervisor) runStored(ctx context.Context, w *watcher) error {
	if s.Instance != nil {
		return errors.New("with definitions: nats, --source has no place: drop it, and use `sluice instance apply`")
	}
	if files, _ := s.Config.InstanceFiles(); len(files) > 0 {
		s.Log.Warn("the instance files are not in force, because of definitions: nats", "folder", s.Config.InstanceDir())
	}
	defer s.reconcile(ctx, nil)
	stored := storedDefinitions{supervisor: s, watcher: w}
	var logged string
	for ctx.Err() == nil {
		if err := stored.refresh(ctx); err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			s.Log.Warn("cannot read the definitions in NATS; the instances keep running", "reason", err)
		}
		untilPoll, cancel := context.WithTimeout(ctx, registryPoll)
		if w.wait(untilPoll) { // for a push, or a file that the defaults block names
			stored.inForce = nil
		}
		cancel()
	}
	return nil
}

type storedDefinitions struct {
	*supervisor
	watcher  *watcher
	registry *registry.Registry
	inForce  *uint64
	wasEmpty bool
}

func (s *storedDefinitions) refresh(ctx context.Context) error {
	if s.registry == nil {
		opened, err := registry.Open(ctx, s.gateway.JetStream, s.gateway.Replicas)
		if err != nil {
			return err
		}
		s.registry = opened
	}
	names, version, err := s.registry.Names(ctx)
	if err != nil || s.inForce != nil && version == *s.inForce {
		return err
	}
	definitions := map[string]definition{}
	for _, name := range names {
		switch d, err := s.registry.Get(ctx, name, 0); {
		case err == nil:
			config, err := s.parse(d)
			definitions[name] = definition{config: config, err: err}
		case fault.IsHalt(err):
			definitions[name] = definition{err: err}
		case !errors.Is(err, store.ErrNotFound):
			return err
		}
	}
	if len(definitions) == 0 && !s.wasEmpty {
		s.Log.Warn("there are no instances: add one with `sluice instance apply`")
	}
	s.watcher.readFiles(definitions)
	s.reconcile(ctx, definitions)
	s.inForce, s.wasEmpty = &version, len(definitions) == 0
	return nil
}

func (s *supervisor) parse(d registry.Definition) (*conf.Instance, error) {
	config, err := s.Config.ParseInstance(d.Name, d.Text)
	if err != nil {
		return nil, err
	}
	config.Paused, config.Revision = config.Paused || d.Paused, d.Revision
	for _, p := range plan.DefinitionOf(config).AllPlugins() {
		// A bare name would be read from the working directory. Only the defaults block can give a path.
		if !plugin.IsStock(p.Use) && !strings.HasPrefix(p.Use, plan.StoredPrefix) && !filepath.IsAbs(p.Use) {
			return nil, fault.PushPlugin().Errorf("instance %s: there is no stock plugin %s: push yours with `sluice plugin push`, and write use: store:NAME", d.Name, p.Use)
		}
	}
	return config, CheckInstance(config)
}
