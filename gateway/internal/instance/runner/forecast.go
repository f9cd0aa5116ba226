package runner

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
)

// forecast finds the rows that could not be decoded after a move. It takes the same way to the definitions as historyAfter.
func (r *Runner) forecast(ctx context.Context, address string, move decide.Move) (found []history.Undecodable, err error) {
	ctx, cancel := history.LimitForecast(ctx)
	defer cancel()
	defer func() { err = cmp.Or(context.Cause(ctx), err) }()
	// A connection of its own, since the limit may cut it off.
	src, _, err := openAny(ctx, decide.Candidates(r.config, address)[0])
	if err != nil {
		return nil, err
	}
	defer src.Close()
	p := r.group.Plans.Acquire()
	defer p.Release()
	f := history.Forecast{Source: src, From: move.To, Captures: p.Captures, Refuses: p.Refuser(lookup.On(ctx, r.SideLookups)), SpoolDir: r.group.SpoolDir}
	switch c := r.cursor(); move.Kind {
	case decide.Jump:
		err = store.ErrNotFound
	case decide.Rewind:
		found, err = f.AfterRewind(ctx, r.archive, c.Schema)
	default:
		_, _, err = r.historyToFollow(ctx, src, c, move.To)
	}
	if needsBaseline(err) {
		return f.AfterRebase(ctx, r.startingAt(move.To))
	}
	return found, err
}

// needsBaseline reports whether an error says that neither the history nor the binlog leads to a move's target.
func needsBaseline(err error) bool { return fault.IsHalt(err) || errors.Is(err, store.ErrNotFound) }
