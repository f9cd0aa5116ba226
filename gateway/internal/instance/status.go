package instance

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/halt"
	"github.com/sluice-cdc/sluice/gateway/internal/pipeline"
)

// State is what an instance or one of its sources is doing.
type State string

// The states, from the best to the worst.
const (
	Streaming State = "streaming"
	Standby   State = "standby"
	Paused    State = "paused"
	Starting  State = "starting"
	// Retrying follows a failure that may pass by itself.
	Retrying State = "retrying"
	// Halted needs an operator. The reason names the way out.
	Halted State = "halted"
)

var bestFirst = []State{Streaming, Standby, Paused, Starting, Retrying, Halted}

// Status is an instance as one gateway sees it. Its state is that of its worst source.
type Status struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
	Leader string `json:"leader,omitempty"`
	// Definition says what is in force: a file's path, a revision in NATS, or --source.
	Definition string `json:"definition,omitempty"`
	// Chain is the version of the plan that new transactions run on.
	Chain string `json:"chain,omitempty"`
	// Refused says why the newest configuration is not in force.
	Refused string `json:"refused,omitempty"`
	// BlockedBy names the consumer for which a full stream is waiting.
	BlockedBy string         `json:"blocked_by,omitempty"`
	Sources   []SourceStatus `json:"sources,omitempty"`
}

// SourceStatus is one source of a leading instance.
type SourceStatus struct {
	Name     string `json:"name"`
	State    State  `json:"state"`
	Reason   string `json:"reason,omitempty"`
	Position string `json:"position,omitempty"`
	GTIDs    string `json:"gtids,omitempty"`
	// Reached is the time up to which the source's commits are published.
	Reached time.Time       `json:"reached,omitzero"`
	Stats   *pipeline.Stats `json:"-"`
}

// Ready reports whether a write made from now on will be published.
func (s Status) Ready() bool { return s.State == Streaming || s.State == Standby || s.State == Paused }

// Status returns what the instance is doing.
func (i *Instance) Status() Status {
	i.mu.Lock()
	s, status := i.session, Status{Name: i.name, Leader: i.leader, Refused: i.refused}
	i.mu.Unlock()
	if c := i.Config(); c != nil {
		status.Definition = c.Origin()
	}
	if p := i.plans.Peek(); p != nil {
		status.Chain = p.Version
	}
	if s == nil {
		status.State, status.Reason = i.condition.get()
		return status
	}
	status.State, status.Leader = Streaming, i.gateway.ID
	status.BlockedBy, _ = s.blockedBy.Load().(string)
	for _, name := range slices.Sorted(maps.Keys(s.members)) {
		source := s.members[name].status()
		if slices.Index(bestFirst, source.State) > slices.Index(bestFirst, status.State) {
			status.State, status.Reason = source.State, source.Reason
		}
		status.Sources = append(status.Sources, source)
	}
	return status
}

func (m *member) status() SourceStatus {
	status := SourceStatus{Name: m.name, Stats: m.stats}
	status.State, status.Reason = m.condition.get()
	if c := m.writer.Cursor(m.name); c != nil {
		status.Position, status.GTIDs = c.Position.String(), c.Position.GTIDs.String()
	}
	if reached := m.stats.Reached.Load(); reached != 0 {
		status.Reached = time.Unix(0, reached).UTC()
	}
	return status
}

// condition is a state and its reason. It logs each change once, however often a failure repeats.
type condition struct {
	log    *slog.Logger
	onHalt func(*slog.Logger, error)

	mu     sync.Mutex
	state  State
	reason string
}

func (c *condition) get() (State, string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state, c.reason
}

func (c *condition) change(state State, reason string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := c.state != state || c.reason != reason
	c.state, c.reason = state, reason
	return changed
}

func (c *condition) set(state State, details ...any) {
	if c.change(state, "") && state != Starting {
		c.log.Info(string(state), details...)
	}
}

func (c *condition) fail(err error) {
	if !halt.Is(err) {
		if c.change(Retrying, err.Error()) {
			c.log.Warn("retrying", "reason", err)
		}
	} else if c.change(Halted, err.Error()) {
		c.onHalt(c.log, err)
	}
}
