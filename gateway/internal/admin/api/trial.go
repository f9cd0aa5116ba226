package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// refusal returns the reply to a change that was tried and cannot run, or nil.
// Force accepts only what a server's state causes, since that can mend by itself.
func (f Findings) refusal(force bool) *Error {
	e := &Error{Code: Refused, Findings: f.Findings, CanForce: true}
	var reasons []string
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
	}
	if len(reasons) == 0 {
		return nil
	}
	if e.Message = strings.Join(reasons, "\n"); e.CanForce {
		e.Message += "\nIf a server is down on purpose, force (--force) accepts the change all the same."
	}
	return e
}

// moduleTrial names a stored module, and the plugin whose current version it is to be.
type moduleTrial struct {
	Plugin string `json:"plugin"`
	SHA256 string `json:"sha256"`
}

// moduleRefusal is why an instance cannot take a module up.
type moduleRefusal struct {
	Reason string `json:"reason"`
	// ByPlugin is not set if the trial itself failed, as for a source that is down.
	ByPlugin bool `json:"by_plugin"`
}

func (s *Server) ownTrial(ctx context.Context, t moduleTrial) (map[string]moduleRefusal, error) {
	refusals := map[string]moduleRefusal{}
	for _, i := range s.Instances() {
		if err := i.TryModule(ctx, t.Plugin, t.SHA256); err != nil {
			refusals[i.Name()] = moduleRefusal{err.Error(), errors.As(err, new(*plugin.Error))}
		}
	}
	return refusals, nil
}

// tryModule refuses a module that any instance with the plugin, on any gateway, would refuse.
func (s *Server) tryModule(ctx context.Context, c *call, digest string, force bool) error {
	var mu sync.Mutex
	var asking sync.WaitGroup
	failed := map[string]check.Finding{}
	// A trial may compile for minutes, so a quick question first tells which gateways are there.
	for _, a := range askView.ofAll(ctx, s, c.name) {
		asking.Go(func() {
			var refusals map[string]moduleRefusal
			if a.err == nil {
				refusals, a.err = askTrial.of(ctx, s, a.gateway, moduleTrial{c.name, digest})
			}
			mu.Lock()
			defer mu.Unlock()
			if a.err != nil && !errors.Is(a.err, errGone) {
				failed["gateway "+a.gateway] = check.Failed(fmt.Errorf("its instances were not tried: %w", a.err))
			}
			for name, r := range refusals {
				failed["instance "+name] = check.Finding{Level: check.Error, What: r.Reason, InDefinition: r.ByPlugin}
			}
		})
	}
	asking.Wait()
	var f Findings
	for _, part := range slices.Sorted(maps.Keys(failed)) {
		f.Add(part, []check.Finding{failed[part]})
	}
	if e := f.refusal(force); e != nil {
		return e
	}
	return nil
}
