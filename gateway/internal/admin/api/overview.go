package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

// Gateway is one process.
type Gateway struct {
	Name     string    `json:"name"`
	Answers  bool      `json:"answers"`
	Version  string    `json:"version,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Leads    []string  `json:"leads"`
	StandsBy []string  `json:"stands_by"`
}

// view is what one gateway knows.
type view struct {
	Version   string            `json:"version"`
	Started   time.Time         `json:"started"`
	Instances []status.Instance `json:"instances"`
}

// ownView describes one instance, or with an empty name all.
func (s *Server) ownView(_ context.Context, name string) (view, error) {
	v := view{Version: Version(), Started: s.started}
	for _, i := range s.Instances() {
		if found, config := i.Status(), i.Config(); name == "" || found.Name == name {
			if config == nil {
				found.Refused = "" // nothing older runs, and Reason says the same
			}
			v.Instances = append(v.Instances, found)
		}
	}
	return v, nil
}

func (s *Server) listGateways(ctx context.Context, _ *call) (any, error) {
	var gateways []Gateway
	for _, a := range askView.ofAll(ctx, s, "") {
		g := Gateway{Name: a.gateway, Answers: a.err == nil, Version: a.reply.Version, Started: a.reply.Started, Leads: []string{}, StandsBy: []string{}}
		for _, i := range a.reply.Instances {
			if i.State == status.Standby {
				g.StandsBy = append(g.StandsBy, i.Name)
			} else if i.Leader == g.Name {
				g.Leads = append(g.Leads, i.Name)
			}
		}
		gateways = append(gateways, g)
	}
	return gateways, nil
}

// seen is an instance as one gateway sees it.
type seen struct {
	status.Instance
	by string
}

// weight orders the views of an instance: its leader's, then one with a reason why there is no leader.
func (v seen) weight() int {
	switch {
	case v.Leader == v.by && v.State != status.Standby:
		return 2
	case v.Reason != "":
		return 1
	}
	return 0
}

// show replaces a state that is true of one gateway, but not of the instance.
func (v *seen) show(state status.State, reason string) {
	v.State, v.Reason = state, reason
	for i := range v.Sources {
		v.Sources[i].State, v.Sources[i].Reason = state, reason
	}
}

// gather returns the best view of one instance, or with an empty name of each.
func (s *Server) gather(ctx context.Context, name string) []seen {
	views, answered := map[string][]seen{}, map[string]bool{}
	for _, a := range askView.ofAll(ctx, s, name) {
		answered[a.gateway] = a.err == nil
		for _, i := range a.reply.Instances {
			views[i.Name] = append(views[i.Name], seen{i, a.gateway})
		}
	}
	var all []seen
	for _, name := range slices.Sorted(maps.Keys(views)) {
		best := slices.MaxFunc(views[name], func(a, b seen) int { return cmp.Compare(a.weight(), b.weight()) })
		for _, v := range views[name] {
			if v.State == status.Standby {
				best.Standbys = append(best.Standbys, v.by)
			}
		}
		switch {
		case !s.nc.IsConnected() && (best.Reason == "" || best.Leader != best.by && best.State != status.Halted):
			best.show(status.Retrying, "the gateway "+s.Gateway.ID+" has no connection to NATS, and cannot tell what any other does: check NATS, or ask another gateway")
		case best.weight() == 0 && best.Leader != "" && !answered[best.Leader]:
			best.show(status.Retrying, "its leader "+best.Leader+" does not answer: if that gateway has stopped, a standby takes over in a few seconds")
		case best.State == status.Standby: // the next leader has not begun yet
			best.show(status.Starting, "")
		}
		all = append(all, best)
	}
	return all
}

func (s *Server) find(ctx context.Context, name string) (seen, error) {
	if found := s.gather(ctx, name); len(found) > 0 {
		return found[0], nil
	}
	var names []string
	for _, i := range s.gather(ctx, "") {
		names = append(names, i.Name)
	}
	if len(names) == 0 {
		return seen{}, fail(NotFound, "there is no instance %s, nor any other", name)
	}
	return seen{}, fail(NotFound, "there is no instance %s; name one of: %s", name, strings.Join(names, ", "))
}

func (s *Server) listInstances(ctx context.Context, _ *call) (any, error) {
	return list(s.gather(ctx, "")), nil
}

func (s *Server) showInstance(ctx context.Context, c *call) (any, error) { return s.find(ctx, c.name) }
