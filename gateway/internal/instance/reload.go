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
	"golang.org/x/time/rate"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

// electionRetryDelay is how soon a configuration is tried again when NATS did not answer.
const electionRetryDelay = time.Second

// offer is a configuration, or why it could not be read.
type offer struct {
	config *conf.Instance
	err    error
}

// Configure offers the instance's configuration, or the error that reading it gave. The instance
// reads the plugins again and takes up what changed, or else says why not and runs on as before.
// Calls must not overlap.
func (i *Instance) Configure(c *conf.Instance, err error) {
	select {
	case <-i.offered:
	default:
	}
	i.offered <- offer{c, err}
}

func (i *Instance) keepConfigured(ctx context.Context) {
	var newest offer
	var again <-chan time.Time
	forget := time.Tick(forgetInterval)
	for {
		select {
		case <-forget:
			if t := i.term.Load(); t != nil {
				t.forgetChains(ctx)
			}
			continue
		case newest = <-i.offered:
		case <-again:
		case <-ctx.Done():
			return
		}
		err := newest.err
		if again = nil; err == nil {
			// What refuses it may be fixed elsewhere: in NATS, or by a column added to a table.
			if err = i.apply(ctx, newest.config); err != nil {
				again = time.After(reloadDelay(err))
			}
		}
		if ctx.Err() == nil {
			i.report(err)
		}
	}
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

const (
	forgetInterval = 10 * time.Minute
	forgetTimeout  = 30 * time.Second
	// moduleGrace keeps a module whose chain or push is still being stored, also by a gateway whose clock is off.
	moduleGrace = time.Hour
)

// moduleSweeps lets one instance at a time look after the modules, which all share.
var moduleSweeps = rate.Sometimes{Interval: forgetInterval}

// forgetChains frees what the store holds of chains that can never run again.
func (t *term) forgetChains(ctx context.Context) {
	limited, cancel := context.WithTimeout(ctx, forgetTimeout)
	defer cancel()
	inUse := []string{t.plans.Peek().Version}
	for _, source := range t.writer.Sources() {
		for _, cut := range t.writer.Cursor(source).Cuts {
			inUse = append(inUse, cut.Chain)
		}
	}
	err := t.builder.Forget(limited, inUse)
	if err == nil {
		moduleSweeps.Do(func() { err = plan.ForgetModules(limited, t.gateway.Store, time.Now().Add(-moduleGrace)) })
	}
	if err != nil && ctx.Err() == nil {
		t.log.Warn("cannot delete old chains and modules; trying again later", "reason", err)
	}
}
