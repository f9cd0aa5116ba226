package status

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// State is what an instance or one of its sources is doing.
type State string

// The states.
const (
	Streaming State = "streaming"
	Standby   State = "standby"
	Paused    State = "paused"
	// Stalled is connected, and publishes nothing. The reason says what it waits for.
	Stalled  State = "stalled"
	Starting State = "starting"
	// Retrying follows a failure that may pass by itself.
	Retrying State = "retrying"
	// Halted needs an operator. The reason names the way out.
	Halted State = "halted"
)

// States lists every state, from the best to the worst.
var States = []State{Streaming, Standby, Paused, Stalled, Starting, Retrying, Halted}

func (s State) worseThan(other State) bool {
	return slices.Index(States, s) > slices.Index(States, other)
}

// Condition is a state with its reason. Only a halt has a fix.
type Condition struct {
	State  State
	Reason string
	Fix    fault.Fix
}

// Tracker holds the condition of an instance or a source. It logs each change once, however often a failure repeats.
type Tracker struct {
	log    *slog.Logger
	onHalt func(*slog.Logger, error)

	mu         sync.Mutex
	current    Condition
	recoveries uint64
}

// NewTracker returns a tracker that is starting. It calls onHalt in place of logging a halt.
func NewTracker(log *slog.Logger, onHalt func(*slog.Logger, error)) *Tracker {
	return &Tracker{log: log, onHalt: onHalt, current: Condition{State: Starting}}
}

// Get returns the condition, and how often streaming has followed a failure that passed by itself.
func (t *Tracker) Get() (c Condition, recoveries uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current, t.recoveries
}

// Set enters a state that needs no reason. The details are for the log.
func (t *Tracker) Set(state State, details ...any) {
	if t.change(Condition{State: state}) && state != Starting {
		t.log.Info(string(state), details...)
	}
}

// Fail enters Halted or Retrying, as the error says.
func (t *Tracker) Fail(err error) {
	if f := fault.Of(err); f.Kind != fault.Halt {
		if t.change(Condition{State: Retrying, Reason: f.Reason}) {
			t.log.Warn("retrying", "reason", err)
		}
	} else if t.change(Condition{Halted, f.Reason, f.Fix}) {
		t.onHalt(t.log, err)
	}
}

func (t *Tracker) change(next Condition) (changed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.current.State == Retrying && next.State == Streaming {
		t.recoveries++
	}
	changed, t.current = t.current != next, next
	return changed
}
