package instance

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

// electionRetryDelay is how soon a configuration is tried again when NATS did not answer.
const electionRetryDelay = time.Second

// Where an instance is defined.
const (
	InFile = "file"
	InNATS = "nats"
	InFlag = "flag"
)

// Offer is a configuration, or why it could not be read. With an error, Config may hold what was read all the same.
type Offer struct {
	Config    *conf.Instance
	Err       error
	DefinedIn string
	// Paused is an operator's pause, which holds whatever becomes of the configuration.
	Paused bool
}

// Configure offers the instance's configuration. The instance reads the plugins again and takes up
// what changed, or else says why not and runs on as before. Calls must not overlap.
func (i *Instance) Configure(o Offer) {
	i.newest.Store(&o)
	wait.Wake(i.offered)
}

func (i *Instance) keepConfigured(ctx context.Context) {
	var again <-chan time.Time
	var pausedByText bool
	forget := time.Tick(forgetInterval)
	for {
		select {
		case <-forget:
			if t := i.term.Load(); t != nil {
				t.forgetChains(ctx)
			}
			continue
		case <-i.offered:
		case <-again:
		case <-ctx.Done():
			return
		}
		o := i.newest.Load()
		// A text that is refused may pause the instance, but not resume it: the same edit may have added a mask.
		pausedByText = pausedByText || o.Config != nil && o.Config.Paused
		err := o.Err
		if again = nil; err == nil {
			// What refuses it may be fixed elsewhere: in NATS, or by a column added to a table.
			if err = i.apply(ctx, withPause(o.Config, o.Config.Paused || o.Paused)); err != nil {
				again = time.After(reloadDelay(err))
			}
		}
		if err == nil {
			pausedByText = o.Config.Paused
		} else if i.pause(ctx, pausedByText || o.Paused) != nil {
			again = time.After(electionRetryDelay)
		}
		if ctx.Err() == nil {
			i.report(err)
		}
	}
}

func withPause(c *conf.Instance, paused bool) *conf.Instance {
	c = new(*c)
	c.Paused = paused
	return c
}

// pause pauses or resumes the configuration in force, while a newer one is refused.
func (i *Instance) pause(ctx context.Context, paused bool) error {
	old := i.Config()
	if old == nil || old.Paused == paused {
		return nil
	}
	i.applying.Lock()
	defer i.applying.Unlock()
	return i.adopt(ctx, old, withPause(old, paused), nil)
}

// reloadDelay is the wait after a refused configuration. Each try may compile plugins, so only NATS's absence shortens it.
func reloadDelay(err error) time.Duration {
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	if refused && refusal.Code == http.StatusServiceUnavailable || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrNoStreamResponse) {
		return electionRetryDelay
	}
	return runner.HaltRetryDelay
}

func (i *Instance) report(err error) {
	var reason string
	if err != nil {
		reason = err.Error()
	}
	i.mu.Lock()
	repeated, running := i.refused == reason, i.Config() != nil
	i.refused = reason
	i.mu.Unlock()
	switch {
	case err == nil || repeated:
	case running:
		i.log.Error("refused the new configuration; the old one keeps running", "reason", err)
	default:
		i.state.Fail(fault.Haltf("%w", err))
	}
}

func (i *Instance) apply(ctx context.Context, c *conf.Instance) error {
	definition, err := i.builder.Define(ctx, c)
	if err != nil {
		return err
	}
	version, err := definition.Version()
	if err != nil {
		return err
	}
	old := i.Config()
	var next *plan.Plan
	if current := i.plans.Peek(); current == nil || current.Version != version {
		if next, err = i.builder.Build(ctx, definition); err != nil {
			return err
		}
	} else if reflect.DeepEqual(old, c) {
		return nil
	}
	i.applying.Lock()
	defer i.applying.Unlock()
	return i.adopt(ctx, old, c, next)
}

// adopt puts a configuration in force, with its plan if that is new.
func (i *Instance) adopt(ctx context.Context, old, c *conf.Instance, next *plan.Plan) error {
	t := i.term.Load()
	restart := t != nil && (!reflect.DeepEqual(old.Sources, c.Sources) || old.History != c.History || old.Paused != c.Paused)
	if t != nil {
		if err := t.prepare(ctx, c, next, !restart); err != nil {
			if next != nil {
				next.Release()
			}
			return err
		}
	}
	i.config.Store(c)
	if next != nil {
		i.plans.Swap(next)
	}
	switch {
	case t == nil:
		i.state.Set(status.Starting)
		wait.Wake(i.changed)
	case restart:
		t.stop(errReconfigured)
	default:
		if !reflect.DeepEqual(old.Outputs, c.Outputs) {
			wait.Wake(t.outputsChanged)
		}
		t.sinks.Configure(c.Sinks)
		for _, r := range t.sources.Runners {
			r.TryAgain()
		}
	}
	if old != nil {
		log := i.log
		if c.Revision != 0 {
			log = log.With("revision", c.Revision)
		}
		log.Info("reloaded", "chain", i.plans.Peek().Version)
	}
	return nil
}

// prepare checks a configuration against the running term, and readies the stream for it.
func (t *term) prepare(ctx context.Context, c *conf.Instance, next *plan.Plan, sameSources bool) error {
	if next == nil {
		return t.widen(ctx, nil, &c.Stream)
	}
	if sameSources {
		if err := t.sources.CheckReload(ctx, c, next); err != nil {
			return err
		}
	}
	if err := t.builder.Save(ctx, next); err != nil {
		return err
	}
	return t.widen(ctx, next.Prefixes(), &c.Stream)
}

// widen adds prefixes to the stream, and sets its limits if given. The old prefixes stay
// until the term ends, since a transaction in flight may use them.
func (t *term) widen(ctx context.Context, prefixes []string, limits *conf.Stream) error {
	t.settingsMu.Lock()
	defer t.settingsMu.Unlock()
	settings := t.settings
	settings.Prefixes = slices.Concat(settings.Prefixes, prefixes)
	slices.Sort(settings.Prefixes)
	settings.Prefixes = slices.Compact(settings.Prefixes)
	if limits != nil {
		settings.Limits = *limits
	}
	if err := t.writer.Reconfigure(ctx, settings); err != nil {
		return err
	}
	t.settings = settings
	return nil
}
