package instance

import (
	"context"
	"errors"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/schema"
)

// replayedTransaction is the Sluice-Replay of a cut transaction that had to start over on other tables.
const replayedTransaction = "tables"

// errStartOver ends a spell of reading that is to be followed at once by the next.
var errStartOver = errors.New("start over")

// earlierPlans gives the plan on which each cut transaction began, where that is not the current one.
type earlierPlans map[string]*plan.Plan

func (e earlierPlans) release() {
	for _, p := range e {
		p.Release()
	}
}

// recallPlans readies each cut transaction to finish on the chain that it began with. If that
// chain is lost or has failed, the current one finishes it.
func (m *member) recallPlans(ctx context.Context, c *cursor.Cursor) (earlierPlans, error) {
	s, earlier := m.session, earlierPlans{}
	current := s.plans.Peek()
	for i := range c.Cuts {
		cut := &c.Cuts[i]
		if cut.Chain == current.Version {
			continue
		}
		definition, err := s.builder.Recall(ctx, cut.Chain)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return earlier, err
		}
		if definition != nil && !m.abandoned[cut.Chain] {
			p, err := s.builder.Build(ctx, definition)
			if err == nil {
				earlier[cut.Txn] = p
				if err := s.widen(ctx, p.Prefixes(), nil); err != nil {
					return earlier, err
				}
				continue
			}
			m.log.Warn("the chain that began a transaction no longer loads; the current one finishes it", "txn", cut.Txn, "reason", err)
		}
		if definition == nil || !definition.SameTables(current.Definition) {
			*cut = cursor.Cut{Txn: cut.Txn, Chain: current.Version, Stored: map[string]cursor.Part{}, Replay: replayedTransaction}
			if err := m.writer.SetCursor(m.name, c); err != nil {
				return earlier, err
			}
		}
	}
	return earlier, ctx.Err()
}

// abandon gives up the earlier plans whose transactions a halt left unfinished, and reports whether there were any.
func (m *member) abandon(earlier earlierPlans) (found bool) {
	c := m.writer.Cursor(m.name)
	for txn := range earlier {
		if cut := c.Cut(txn); cut != nil {
			m.abandoned[cut.Chain], found = true, true
		}
	}
	return found
}

// verifyLogged refuses a configuration that asks for tables whose changes the source does not log.
func (m *member) verifyLogged(c *conf.Instance, catalog *schema.Catalog) error {
	filter := m.filter.Load()
	if filter == nil || *filter == (check.BinlogFilter{}) {
		return nil
	}
	var names []schema.Name
	for table := range catalog.Tables() {
		names = append(names, table.Name)
	}
	if err := check.Err(filter.Refuse(c, m.config, names)); err != nil {
		return fault.Haltf("%w", err)
	}
	return nil
}

func (m *member) verifyCurrent(ctx context.Context, catalog *schema.Catalog) error {
	if catalog.LacksReads() {
		if err := m.completeReads(ctx); err != nil {
			return err
		}
		catalog = m.catalog()
	}
	m.forgetLookups()
	p := m.session.plans.Acquire()
	defer p.Release()
	if p.Version == m.verified {
		return nil
	}
	if err := m.verify(ctx, p, catalog); err != nil {
		return plan.Blame(ctx, err)
	}
	m.verified = p.Version
	return nil
}

// verify checks a plan's rules and offers every captured table to its plugins, so that what does not fit is refused
// before any row arrives. A rule may also be meant for what a table has become since the cursor.
func (m *member) verify(ctx context.Context, p *plan.Plan, catalog *schema.Catalog) error {
	if !p.HasRules() {
		return nil
	}
	m.forgetLookups()
	ctx = lookup.On(ctx, m.lookups)
	if err := m.session.checkRules(ctx, p); err != nil {
		return err
	}
	for table := range catalog.Tables() {
		if !p.Binds(table) {
			continue
		}
		if _, err := p.Bind(ctx, table); err != nil && !m.fitsToday(ctx, p, catalog, table.Name) {
			return err
		}
	}
	return nil
}

// forgetLookups has lookups judged anew, since their tables may have changed ahead of the cursor.
func (m *member) forgetLookups() {
	m.lookups.Forget()
	m.previewLookups.Forget()
}

func (m *member) fitsToday(ctx context.Context, p *plan.Plan, catalog *schema.Catalog, name schema.Name) bool {
	src, err := source.Open(ctx, m.source())
	if err != nil {
		return false
	}
	defer src.Close()
	server, live := src.(*source.Server)
	if !live {
		return false
	}
	table, err := baseline.LoadTable(ctx, server.Conn(), catalog, name)
	if err == nil && table != nil {
		_, err = p.Bind(ctx, table)
	}
	return err == nil
}
