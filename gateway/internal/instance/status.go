package instance

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// Status returns what the instance is doing.
func (i *Instance) Status() status.Instance {
	s := status.Instance{
		Name: i.name, DefinedIn: i.DefinedIn(), Sampled: time.Now().UTC(),
		Standbys: []string{}, Sources: []status.Source{}, Plugins: []status.Plugin{}, Outputs: []status.Output{}, Consumers: []status.Consumer{},
	}
	t, config := i.term.Load(), cmp.Or(i.Config(), &conf.Instance{})
	i.mu.Lock()
	s.Leader, s.Refused, s.File, s.Revision = i.leader, i.refused, config.Path, config.Revision
	i.mu.Unlock()
	if p := i.plans.Peek(); p != nil {
		s.Chain, s.Plugins = p.Version, describeChain(t, p.Chain, p.Plugins)
		for _, o := range p.Outputs {
			s.Outputs = append(s.Outputs, describeOutput(t, o))
		}
	}
	if t != nil {
		t.fill(&s)
	} else {
		c, _ := i.state.Get()
		s.State, s.Reason, s.Fix = c.State, c.Reason, c.Fix.For(i.name, "")
		for _, name := range slices.Sorted(maps.Keys(config.Sources)) {
			s.Sources = append(s.Sources, status.Source{Name: name, State: c.State, Address: cmp.Or(config.Sources[name].Address, config.Sources[name].Dir)})
		}
		for _, name := range slices.Sorted(maps.Keys(config.Sinks)) {
			s.Sinks = append(s.Sinks, mirror.Describe(name, config.Sinks[name]))
		}
	}
	// An idle instance has not noticed the fault, and a busy one sees only timeouts.
	if err := i.gateway.Fault(); err != nil && s.State != status.Halted {
		s.State, s.Reason = status.Retrying, err.Error()
		for n := range s.Sources {
			s.Sources[n].State, s.Sources[n].Reason = s.State, s.Reason
		}
	}
	return s
}

// fill adds what only the leader knows.
func (t *term) fill(s *status.Instance) {
	s.Leader, s.LeaderSince, s.Totals.DeadLetters = t.gateway.ID, t.began.UTC(), t.letters.Waiting()
	s.BlockedBy, s.SlowLookup = t.waitingFor()
	s.Sinks = t.sinks.Statuses()
	if relays := t.relays.Load(); relays != nil {
		s.Relays = relays.Statuses()
	}
	for _, r := range t.sources.Runners {
		s.Sources = append(s.Sources, r.Status())
	}
	s.SumUp()
	if t.monitor.Fill(s); s.Stream != nil {
		s.Stream.FullSeconds = t.full.Total().Seconds()
	}
}

// describeOutput has counters only if the term is not nil.
func describeOutput(t *term, o *plan.Output) status.Output {
	output := status.Output{Prefix: o.Prefix, Format: o.Output.Format, Plugins: describeChain(t, o.Chain, o.Plugins)}
	if t == nil {
		return output
	}
	for _, p := range output.Plugins {
		output.Counters.Errors += p.Counters.Errors
		output.Counters.Seconds += p.Counters.Seconds
	}
	for _, r := range t.sources.Runners {
		counts := r.Stats.Output(o.Prefix)
		output.Counters.Messages += counts.Messages.Load()
		output.Counters.Rows += counts.Rows.Load()
		output.Counters.Bytes += counts.Bytes.Load()
	}
	return output
}

// describeChain has counters and digests only if the term is not nil.
func describeChain(t *term, chain *plugin.Chain, configs []conf.Plugin) []status.Plugin {
	steps := []status.Plugin{}
	for n, work := range chain.Stats() {
		config := configs[n]
		step := status.Plugin{Name: work.Plugin, Kind: status.FilePlugin, OnError: config.OnError}
		if t != nil {
			step.SHA256, step.RowsOut, step.Custom = config.SHA256, work.RowsOut, t.plugins.countersOf(work.Plugin)
			step.Counters = status.PluginCounters{Rows: work.RowsIn, Seconds: work.Time.Seconds(), Errors: work.Errors}
		}
		if plugin.IsStock(config.Use) {
			step.Kind, step.SHA256 = status.StockPlugin, ""
		} else if strings.HasPrefix(config.Use, plan.StoredPrefix) {
			step.Kind = status.PushedPlugin
		}
		steps = append(steps, step)
	}
	return steps
}
