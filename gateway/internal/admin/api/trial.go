package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// trialsAtOnce bounds the instances that try a module at a time, each with a connection to its source.
const trialsAtOnce = 4

// refusal returns the reply to a change that was tried and cannot run, or nil.
// Force accepts only what a server's state causes, since that can mend by itself.
func (f Findings) refusal(force bool) error {
	e := &Error{Code: Refused, Findings: f.Findings, CanForce: true}
	var reasons []string
	down := true
	for _, found := range f.Findings {
		if found.Level != check.Error || force && !found.InDefinition {
			continue
		}
		reason := found.Part + ": " + found.String()
		if found.Part == configurationPart {
			e.Code, reason = Invalid, found.String()
		}
		if found.Line > 0 && !strings.Contains(reason, fmt.Sprintf(":%d: ", found.Line)) {
			reason = fmt.Sprintf("line %d: %s", found.Line, reason)
		}
		reasons, e.CanForce = append(reasons, reason), e.CanForce && !found.InDefinition
		down = down && found.Down
	}
	if len(reasons) == 0 {
		return nil
	}
	if e.Message = strings.Join(reasons, "\n"); down {
		e.Message += "\nIf the server is down on purpose, force (--force) accepts the change all the same."
	} else if e.CanForce {
		e.Message += "\nForce (--force) accepts the change all the same, but it cannot run until this is fixed."
	}
	return e
}

// moduleTrial names a stored module, the plugin whose current version it is to be, and an instance that may use that.
type moduleTrial struct {
	Plugin   string `json:"plugin"`
	SHA256   string `json:"sha256"`
	Instance string `json:"instance"`
}

// moduleRefusal is why an instance cannot take a module up, or could not try it. It is zero if the instance can.
type moduleRefusal struct {
	check.Finding
	// Certain carries InDefinition between gateways.
	Certain bool `json:"certain"`
}

// tryModule refuses a module that any instance with the plugin would refuse. It goes by the newest definitions, which the next start would run.
func (s *Server) tryModule(ctx context.Context, name, digest string, force bool) error {
	var f Findings
	// owners has the gateway that holds each instance's file, or "" for a stored definition.
	owners, stored, err := s.owners(ctx, &f)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(owners))
	refusals := make([]moduleRefusal, len(names))
	var trials errgroup.Group
	trials.SetLimit(trialsAtOnce)
	for i, user := range names {
		trials.Go(func() (err error) {
			t := moduleTrial{name, digest, user}
			if owners[user] != "" {
				if refusals[i], err = askTrial.of(ctx, s, owners[user], t); err != nil {
					refusals[i].Finding = check.Unreached(err)
				}
			} else if config, err := s.Parse(stored[user]); err == nil {
				refusals[i] = s.tryOn(ctx, config, t)
			}
			return nil
		})
	}
	_ = trials.Wait() // none fails
	for i, r := range refusals {
		if r.InDefinition = r.Certain; r.Level == check.Error {
			f.Add("instance "+names[i], []check.Finding{r.Finding})
		}
	}
	return f.refusal(force)
}

// owners finds every instance. It adds an error for each gateway that does not tell of its own.
func (s *Server) owners(ctx context.Context, f *Findings) (owners map[string]string, stored map[string]registry.Definition, _ error) {
	owners, stored = map[string]string{}, map[string]registry.Definition{}
	for _, a := range askView.ofAll(ctx, s, "") {
		if a.err != nil && !errors.Is(a.err, errGone) {
			f.Add("gateway "+a.gateway, []check.Finding{check.Unreached(fmt.Errorf("its instances were not tried: %w", a.err))})
		}
		for _, i := range a.reply.Instances {
			if i.DefinedIn != instance.InNATS && (owners[i.Name] == "" || i.Leader == a.gateway) {
				owners[i.Name] = a.gateway
			}
		}
	}
	if !s.Config.StoresDefinitions() {
		return owners, stored, nil
	}
	entries, err := s.registry().All(ctx)
	for _, e := range entries {
		if owners[e.Name] == "" || s.Config.PrefersStored() {
			owners[e.Name], stored[e.Name] = "", e.Definition
		}
	}
	return owners, stored, err
}

// ownTrial passes over a file that does not load, since no module would change that.
func (s *Server) ownTrial(ctx context.Context, t moduleTrial) (r moduleRefusal, _ error) {
	if config, err := s.ownConfig(t.Instance); err == nil {
		r = s.tryOn(ctx, config, t)
	}
	return r, nil
}

func (s *Server) tryOn(ctx context.Context, config *conf.Instance, t moduleTrial) moduleRefusal {
	changed, uses := plan.WithVersion(config, t.Plugin, t.SHA256)
	if !uses {
		return moduleRefusal{}
	}
	found := s.tryPlugins(ctx, changed)
	// What is refused in the same way already is not this module's doing, and must not stand in the way of a rollback.
	if found.InDefinition && found == s.tryPlugins(ctx, config) {
		return moduleRefusal{}
	}
	return moduleRefusal{found, found.InDefinition}
}

// tryPlugins returns the gravest error in loading an instance's plugins and offering them its tables, or nothing.
func (s *Server) tryPlugins(ctx context.Context, config *conf.Instance) (gravest check.Finding) {
	if err := s.build(ctx, config); err != nil {
		return check.OfDefinition(check.Failed(err))[0]
	}
	for _, found := range check.Plugins(ctx, s.Current(), s.Gateway.Plugins, s.atServersInUse(ctx, config)) {
		if found.Level == check.Error && !gravest.InDefinition {
			gravest = found
		}
	}
	return gravest
}

// atServersInUse returns a configuration whose sources have the addresses that they have failed over to.
func (s *Server) atServersInUse(ctx context.Context, config *conf.Instance) *conf.Instance {
	cursors, _ := stream.Cursors(ctx, s.Gateway.JetStream, config.Name) // without any, the first addresses are in use
	return runner.AtServersInUse(ctx, config, cursors)
}
