// Package runner keeps each source of an instance flowing into its stream. A runner connects, fails over,
// resumes at the cursor and moves it. It gathers the facts for those steps, and package decide makes the decisions.
package runner

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// Env is what the runners of an instance share, for one term of its leader.
type Env struct {
	Instance string
	// Config returns the configuration in force. Its sources do not change during the term.
	Config    func() *conf.Instance
	JetStream jetstream.JetStream
	Writer    *stream.Writer
	Shapes    *history.Shapes
	Builder   *plan.Builder
	Plans     *plan.Slot
	Taps      *pipeline.Taps
	SpoolDir  string
	// CascadeDir has a folder for each source's index of child rows.
	CascadeDir string
	Alarms     *alarm.Sender
	Log        *slog.Logger

	// AddPrefixes lets the stream take the subjects of a plan that is not the current one.
	AddPrefixes func(context.Context, []string) error
	// WaitingFor names the consumer that a full stream waits for, and a slow lookup. Each may be empty.
	WaitingFor func() (consumer, lookup string)
	// OnStreaming is called whenever a source begins to send its binlog, and OnHalt once for each halt.
	OnStreaming func()
	OnHalt      func(*slog.Logger, error)
}

// Group has a runner for each source of an instance.
type Group struct {
	Env
	// Runners are in the order of their names.
	Runners []*Runner
}

// NewGroup returns runners that are not yet running. They go on counting in stats, which gains any that it lacks.
func NewGroup(env Env, stats map[string]*pipeline.Stats) *Group {
	g, config := &Group{Env: env}, env.Config()
	for _, name := range slices.Sorted(maps.Keys(config.Sources)) {
		stats[name] = cmp.Or(stats[name], pipeline.NewStats())
		g.Runners = append(g.Runners, newRunner(g, name, config, stats[name]))
	}
	return g
}

// Get returns the runner of the named source, or with an empty name the only one.
func (g *Group) Get(name string) (*Runner, error) {
	var names []string
	for _, r := range g.Runners {
		if r.Name == name || name == "" && len(g.Runners) == 1 {
			return r, nil
		}
		names = append(names, r.Name)
	}
	err := fmt.Errorf("name one of the sources of %s with --member: %s", g.Instance, strings.Join(names, ", "))
	if name != "" {
		err = fault.NotFound.Errorf("%w", err)
	}
	return nil, err
}
