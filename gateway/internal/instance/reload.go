package instance

import (
	"context"
	"reflect"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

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
	forget := time.NewTicker(forgetInterval)
	defer forget.Stop()
	for {
		select {
		case <-forget.C:
			if s := i.currentSession(); s != nil {
				s.forgetChains(ctx)
			}
			continue
		case newest = <-i.offered:
		case <-again:
		case <-ctx.Done():
			return
		}
		err := newest.err
		if again = nil; err == nil {
			// What refuses it may be mended elsewhere: in NATS, or by a column added to a table.
			if err = i.apply(ctx, newest.config); err != nil {
				again = time.After(reloadDelay(err))
			}
		}
		if ctx.Err() == nil {
			i.report(err)
		}
	}
}

func (i *Instance) report(err error) {
	var reason string
	if err != nil {
		reason = err.Error()
	}
	i.mu.Lock()
	repeated, running := i.refused == reason, i.config != nil
	i.refused = reason
	i.mu.Unlock()
	switch {
	case err == nil || repeated:
	case running:
		i.log.Error("refused the new configuration; the old one keeps running", "reason", err)
	default:
		i.condition.fail(fault.Haltf("%w", err))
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
	s := i.currentSession()
	restart := s != nil && (!reflect.DeepEqual(old.Sources, c.Sources) || old.History != c.History || old.Paused != c.Paused)
	if s != nil {
		if err := s.prepare(ctx, c, next, !restart); err != nil {
			if next != nil {
				next.Release()
			}
			return err
		}
	}
	i.mu.Lock()
	i.config = c
	i.mu.Unlock()
	if next != nil {
		i.plans.Swap(next)
	}
	switch {
	case s == nil:
		i.condition.set(Starting)
		signal(i.changed)
	case restart:
		s.stop(errReconfigured)
	default:
		s.reconfigured(!reflect.DeepEqual(old.Outputs, c.Outputs))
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

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
