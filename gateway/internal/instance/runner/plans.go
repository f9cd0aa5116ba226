package runner

import (
	"slices"
	"strings"

	"context"
	"errors"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// replayedTransaction is the Sluice-Replay of an interrupted transaction that had to start over on other tables.
const replayedTransaction = "tables"

// earlierPlans gives the plan on which each interrupted transaction began, where that is not the current one.
type earlierPlans map[string]*plan.Plan

func (e earlierPlans) release() {
	for _, p := range e {
		p.Release()
	}
}

// recallPlans lets the rest of each interrupted transaction use the same plugins as its first part.
// If that chain is lost or has failed, the current one finishes the transaction.
func (r *Runner) recallPlans(ctx context.Context, c *cursor.Cursor) (earlierPlans, error) {
	g, earlier := r.group, earlierPlans{}
	current := g.Plans.Peek()
	for i := range c.Cuts {
		cut := &c.Cuts[i]
		if cut.Chain == current.Version {
			continue
		}
		definition, err := g.Builder.Recall(ctx, cut.Chain)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return earlier, err
		}
		if definition != nil && !r.abandoned[cut.Chain] {
			p, err := g.Builder.Build(ctx, definition)
			if err == nil {
				earlier[cut.Txn] = p
				if err := g.AddPrefixes(ctx, p.Prefixes()); err != nil {
					return earlier, err
				}
				continue
			}
			r.log.Warn("the chain that began a transaction no longer loads; the current one finishes it", "txn", cut.Txn, "reason", err)
		}
		if definition == nil || !definition.SameTables(current.Definition) {
			*cut = cursor.Cut{Txn: cut.Txn, Chain: current.Version, Stored: map[string]cursor.Part{}, Replay: replayedTransaction}
			if err := r.setCursor(c); err != nil {
				return earlier, err
			}
		}
	}
	return earlier, ctx.Err()
}

// abandon gives up the earlier plans whose transactions a halt left unfinished, and reports whether there were any.
func (r *Runner) abandon(earlier earlierPlans) (found bool) {
	c := r.cursor()
	for txn := range earlier {
		if cut := c.Cut(txn); cut != nil {
			r.abandoned[cut.Chain], found = true, true
		}
	}
	return found
}

// withRollBack gives a halt that has no fix one, if a pushed plugin failed on a table.
func withRollBack(err error, c *conf.Instance) error {
	failed, ok := errors.AsType[*plugin.Error](err)
	if !ok || failed.Table == "" || fault.Of(err).Fix != (fault.Fix{}) {
		return err
	}
	plugins := slices.Clone(c.Plugins)
	for _, o := range c.Outputs {
		plugins = append(plugins, o.Plugins...)
	}
	pushed := func(p conf.Plugin) bool {
		return strings.HasPrefix(p.Use, plan.StoredPrefix) && plugin.Name(p.Use) == failed.Plugin
	}
	if !slices.ContainsFunc(plugins, pushed) {
		return err
	}
	return fault.RollBack(failed.Plugin).Errorf("%w", err)
}
