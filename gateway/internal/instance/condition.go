package instance

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// State is what an instance or one of its sources is doing.
type State string

// The states, from the best to the worst.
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

var bestFirst = []State{Streaming, Standby, Paused, Stalled, Starting, Retrying, Halted}

// States lists every state.
func States() []State { return slices.Clone(bestFirst) }

// condition is a state and its reason. It logs each change once, however often a failure repeats.
type condition struct {
	log    *slog.Logger
	onHalt func(*slog.Logger, error)
	// recoveries counts the returns to streaming after a failure that passed by itself.
	recoveries atomic.Uint64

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
	if c.state == Retrying && state == Streaming {
		c.recoveries.Add(1)
	}
	c.state, c.reason = state, reason
	return changed
}

func (c *condition) set(state State, details ...any) {
	if c.change(state, "") && state != Starting {
		c.log.Info(string(state), details...)
	}
}

func (c *condition) fail(err error) {
	if !fault.IsHalt(err) {
		if c.change(Retrying, err.Error()) {
			c.log.Warn("retrying", "reason", err)
		}
	} else if c.change(Halted, err.Error()) {
		c.onHalt(c.log, err)
	}
}
