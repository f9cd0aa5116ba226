package instance

import (
	"context"
	"errors"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
)

func (i *Instance) pluginEnv(d *plan.Definition) plugin.Env {
	return plugin.Env{
		Log: i.log, Lookup: i.lookupTimes.timed(d.Lookups),
		Count: i.counters.add, OnRowError: i.pluginErrors.add,
	}
}

// The commands that serve a preview, which runs its own copies of the plugins, on any gateway.
const (
	// TapCommand reads the named tap, and UntapCommand ends it.
	TapCommand    control.Command[string, pipeline.Samples]   = "tap"
	UntapCommand  control.Command[string, struct{}]           = "untap"
	LookupCommand control.Command[LookupRequest, LookupReply] = "lookup"
)

// LookupRequest asks to run one of the instance's declared lookups.
type LookupRequest struct {
	Source string           `json:"source"`
	Name   string           `json:"name"`
	Keys   [][]plugin.Value `json:"keys"`
}

// LookupReply is a lookup's result, or why the plugin should not have asked.
type LookupReply struct {
	Result plugin.LookupResult `json:"result"`
	Bad    lookup.Bad          `json:"bad,omitempty"`
}

func (s *session) handlePlugins(h control.Handlers) {
	ReplayCommand.Handle(h, s.replay)
	PluginErrorsCommand.Handle(h, s.pluginErrors.list)
	TapCommand.Handle(h, s.taps.Read)
	UntapCommand.Handle(h, func(_ context.Context, name string) (struct{}, error) {
		s.taps.Close(name)
		return struct{}{}, nil
	})
	LookupCommand.Handle(h, s.lookUpForPreview)
}

// lookUpForPreview has a connection of its own, so that the live chain never waits for one.
func (s *session) lookUpForPreview(ctx context.Context, r LookupRequest) (reply LookupReply, err error) {
	m, err := s.member(r.Source)
	if err != nil {
		return reply, err
	}
	err = fault.Contain(func() (err error) {
		reply.Result, err = lookup.Declared(s.plans.Peek().Lookups).Run(lookup.On(ctx, m.previewLookups), r.Name, r.Keys)
		return err
	})
	if errors.As(err, &reply.Bad) {
		return LookupReply{Bad: reply.Bad}, nil
	}
	return reply, err
}
