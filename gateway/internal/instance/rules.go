package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/schema"
)

var errAllMatched = errors.New("every rule has its match")

// checkRules refuses a plan with a rule that matches nothing in any source and never did, and remembers what the others match.
// The sources themselves are asked only about the rules that the histories leave open.
func (s *session) checkRules(ctx context.Context, p *plan.Plan) error {
	matched, err := s.builder.RecallMatched(ctx)
	if err != nil {
		return err
	}
	if created := s.writer.Created(); !matched.Stream.Equal(created) {
		matched = plan.Matched{Stream: created}
	}
	check, names := p.CheckRules(matched), slices.Sorted(maps.Keys(s.members))
	for _, name := range names {
		if err := s.members[name].offerKnown(ctx, check); err != nil {
			return err
		}
	}
	var unread error
	for i := 0; i < len(names) && check.Open(); i++ {
		if err := s.members[names[i]].offerLater(ctx, check); err != nil && !errors.Is(err, errAllMatched) {
			// The cause is not wrapped, so that this source's halt does not become another's.
			unread = fmt.Errorf("it may match in source %s, which cannot be read: %s", names[i], err.Error())
		}
	}
	switch err := check.Err(); {
	case err != nil && unread != nil:
		return fmt.Errorf("%s; %w", err.Error(), unread)
	case err != nil:
		return err
	}
	return s.builder.SaveMatched(ctx, matched, check.Matches(unread == nil))
}

func (m *member) offerKnown(ctx context.Context, check plan.RuleCheck) error {
	catalog := m.catalog()
	if catalog == nil {
		return nil
	}
	check.OfferDatabases(catalog)
	for table := range catalog.Tables() {
		if err := check.Offer(ctx, table); err != nil {
			return err
		}
	}
	return nil
}

// offerLater offers what the source's tables have become since its cursor.
func (m *member) offerLater(ctx context.Context, check plan.RuleCheck) error {
	var catalog *schema.Catalog
	var from binlog.Position
	if c := m.writer.Cursor(m.name); c != nil {
		catalog, from = m.catalog(), c.Position
	}
	latest, err := history.Tables(ctx, m.source(), catalog, from, func(table *schema.Table) error {
		if err := check.Offer(ctx, table); err != nil || check.Open() {
			return err
		}
		return errAllMatched
	})
	if err == nil {
		check.OfferDatabases(latest)
	}
	return err
}

// completeReads brings a history from an earlier version up to date, before a mask relies on it.
func (m *member) completeReads(ctx context.Context) error {
	src, err := source.Open(ctx, m.source())
	if err != nil {
		return err
	}
	defer src.Close()
	if err := m.history.Load().CompleteReads(ctx, src, m.config, m.writer.Cursor(m.name).Position); err != nil {
		return fmt.Errorf("read the expressions of generated columns: %w", err)
	}
	return nil
}
