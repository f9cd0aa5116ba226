package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/store"
	"github.com/sluice-cdc/sluice/schema"
)

// maxMatches bounds the matches that are kept of rules which may have left the configuration.
const maxMatches = 10_000

// Matched is what an instance's rules have matched. With it, a rule outlives the table or column that it is about.
type Matched struct {
	// Stream is when the stream was created. A new one may be of another database.
	Stream  time.Time      `json:"stream"`
	Matches []plugin.Match `json:"matches"`
}

func (b *Builder) matchedKey() string { return b.Instance + ".matched" }

// RecallMatched returns nothing for an instance whose rules were never checked.
func (b *Builder) RecallMatched(ctx context.Context) (m Matched, err error) {
	if err = b.Store.Get(ctx, b.matchedKey(), &m); errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return m, err
}

// SaveMatched stores m with further matches, if any is new.
func (b *Builder) SaveMatched(ctx context.Context, m Matched, matches []plugin.Match) error {
	known := map[plugin.Match]bool{}
	for _, match := range m.Matches {
		known[match] = true
	}
	matches = slices.DeleteFunc(matches, func(match plugin.Match) bool { return known[match] })
	if len(matches) == 0 {
		return nil
	}
	m.Matches = slices.Concat(m.Matches[max(0, len(m.Matches)-maxMatches):], matches)
	return b.Store.Put(ctx, b.matchedKey(), m)
}

// RuleCheck finds the rules of a plan's plugins that match nothing.
type RuleCheck struct {
	*plugin.RuleCheck
	plan *Plan
}

// CheckRules begins a check, given what the rules have matched before.
func (p *Plan) CheckRules(earlier Matched) RuleCheck {
	var outputs []*plugin.Chain
	for _, o := range p.Outputs {
		outputs = append(outputs, o.Chain)
	}
	return RuleCheck{plugin.NewRuleCheck(p.Chain, outputs, earlier.Matches), p}
}

// Offer tries the rules on a source table. It need not be captured: lookups read others, and instances may share their plugins.
func (c RuleCheck) Offer(ctx context.Context, table *schema.Table) error {
	return c.RuleCheck.Offer(ctx, table, len(c.plan.Lookups) == 0 && !c.plan.Captures(table.Name))
}
