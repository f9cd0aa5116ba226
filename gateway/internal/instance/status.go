package instance

import (
	"maps"
	"slices"
	"time"
)

// Status is an instance as one gateway sees it. Its state is that of its worst source.
type Status struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	Leader string `json:"leader,omitempty"`
	// Chain is the version of the plan that new transactions run on.
	Chain string `json:"chain,omitempty"`
	// Refused says why the newest configuration is not in force.
	Refused string `json:"refused,omitempty"`
	// BlockedBy names the consumer for which a full stream is waiting.
	BlockedBy string `json:"blocked_by,omitempty"`

	// SlowLookup names a lookup that changes spend most of their time waiting for.
	SlowLookup string `json:"slow_lookup,omitempty"`

	// The rest is set on the leader alone.
	LeaderSince time.Time `json:"leader_since,omitzero"`
	// LagSeconds is the largest that is known of any source.
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
	// RowsPerSecond counts the captured rows that were read in the last two seconds.
	RowsPerSecond float64        `json:"rows_per_second"`
	Sources       []SourceStatus `json:"sources,omitempty"`
	// Plugins are those that all outputs share.
	Plugins []PluginStatus `json:"plugins,omitempty"`
	Outputs []OutputStatus `json:"outputs,omitempty"`
	// Stream and Consumers may be two seconds old.
	Stream    *StreamStatus     `json:"stream,omitempty"`
	Consumers []ConsumerStatus  `json:"consumers,omitempty"`
	Expired   []ExpiredConsumer `json:"expired_consumers,omitempty"`
	// DeadLetters counts those that wait.
	DeadLetters uint64 `json:"dead_letters"`
}

// SourceStatus is one source of a leading instance.
type SourceStatus struct {
	Name     string `json:"name"`
	State    State  `json:"state"`
	Reason   string `json:"reason,omitempty"`
	Position string `json:"position,omitempty"`
	GTIDs    string `json:"gtids,omitempty"`
	// Reached is the time up to which the source's commits are published.
	Reached time.Time `json:"reached,omitzero"`
	// LagSeconds is how far the stream is behind the source, or nil while that is not known.
	LagSeconds *float64 `json:"lag_seconds,omitempty"`
	SourceFigures
}

// Ready reports whether a write made from now on will be published.
// A stalled instance is ready, or the consumer that it waits for could be kept from reaching it.
func (s Status) Ready() bool {
	return slices.Index(bestFirst, s.State) <= slices.Index(bestFirst, Stalled)
}

// Status returns what the instance is doing.
func (i *Instance) Status() Status {
	status := i.ownStatus()
	// An idle instance has not noticed the fault, and a busy one sees only timeouts.
	if fault := i.gateway.Fault(); fault != nil && status.State != Halted {
		status.State, status.Reason = Retrying, fault.Error()
		for n := range status.Sources {
			status.Sources[n].State, status.Sources[n].Reason = status.State, status.Reason
		}
	}
	return status
}

func (i *Instance) ownStatus() Status {
	i.mu.Lock()
	s, status := i.session, Status{Name: i.name, Leader: i.leader, Refused: i.refused}
	i.mu.Unlock()
	p := i.plans.Peek()
	if p != nil {
		status.Chain = p.Version
	}
	if s == nil {
		status.State, status.Reason = i.condition.get()
		return status
	}
	status.State, status.Leader, status.LeaderSince = Streaming, i.gateway.ID, s.began.UTC()
	status.BlockedBy, _ = s.blockedBy.Load().(string)
	status.DeadLetters, status.SlowLookup = s.letters.waiting.Load(), i.lookupTimes.slow()
	for _, name := range slices.Sorted(maps.Keys(s.members)) {
		source := s.members[name].status()
		if slices.Index(bestFirst, source.State) > slices.Index(bestFirst, status.State) {
			status.State, status.Reason = source.State, source.Reason
		}
		if lag := source.LagSeconds; lag != nil && (status.LagSeconds == nil || *lag > *status.LagSeconds) {
			status.LagSeconds = lag
		}
		status.Sources = append(status.Sources, source)
	}
	if p != nil {
		status.Plugins, status.Outputs = i.pluginsOf(p.Chain, p.Plugins), s.outputs(p)
	}
	if found := s.survey.Load(); found != nil && found.stream != nil {
		status.RowsPerSecond, status.Stream, status.Consumers = found.rowsPerSecond, new(*found.stream), slices.Clone(found.consumers)
		status.Stream.FullSeconds, status.Expired = s.full.Total().Seconds(), found.expiries.Expired
	}
	return status
}

func (m *member) status() SourceStatus {
	status := SourceStatus{Name: m.name, LagSeconds: m.lagSeconds(), SourceFigures: m.figures()}
	if status.State, status.Reason = m.condition.get(); status.State == Streaming {
		if status.Reason = m.stall(); status.Reason != "" {
			status.State = Stalled
		}
	}
	if c := m.writer.Cursor(m.name); c != nil {
		status.Position, status.GTIDs = shorten(c.Position.String()), shorten(c.Position.GTIDs.String())
	}
	if reached := m.stats.Reached.Load(); reached != 0 {
		status.Reached = time.Unix(0, reached).UTC()
	}
	return status
}

// shorten keeps a GTID set of thousands of servers from making a reply too large for NATS.
func shorten(gtids string) string {
	const limit = 16 << 10
	if len(gtids) > limit {
		return gtids[:limit] + "…"
	}
	return gtids
}
