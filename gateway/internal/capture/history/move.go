package history

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
)

// Rewind returns the history at an earlier position than that of the given version.
// The statements after it are recorded again as they are read.
func (a Archive) Rewind(ctx context.Context, to binlog.Position, version int) (*History, error) {
	return a.cutBack(ctx, func(v mark) bool {
		at := Moment{Time: to.Time}
		switch {
		case v.Before.Server == to.Server && v.Before.File != "":
			at = Moment{Point: to.Point}
		case v.Txn != "" && !to.GTIDs.IsZero():
			return v.Version <= version && to.GTIDs.Has(v.Txn)
		case !v.Before.GTIDs.IsZero():
			at = Moment{GTIDs: to.GTIDs}
		}
		return v.Version <= version && at.follows(v)
	})
}

// CarryOver returns the history at a position on another server, which shares no GTIDs with the one
// that the given version was read from. A statement is known again by its text and commit time.
// Every transaction committed from since on lies after the position.
func (a Archive) CarryOver(ctx context.Context, src source.Source, to binlog.Position, since time.Time, version int) (*History, error) {
	end, err := source.End(src)
	if err != nil {
		return nil, err
	}
	ahead := map[string][]time.Time{}
	err = source.Statements(ctx, src, to, end, func(txn *change.Txn, _ *binlog.Position, q *binlog.Query) error {
		statement, _ := statementOf(src.Info(), txn, q)
		ahead[statement.SQL] = append(ahead[statement.SQL], txn.Time)
		return nil
	})
	if err != nil {
		return nil, err
	}
	last := version
	_, err = a.load(ctx, upTo(version), func(_ *History, e *entry) {
		sameCommit := func(committed time.Time) bool { return binlog.SameInstant(committed, e.Time) }
		if e.Txn != "" && (!e.Time.Before(since) || slices.ContainsFunc(ahead[e.SQL], sameCommit)) {
			last = min(last, e.Version-1)
		}
	})
	if err != nil {
		return nil, err
	}
	return a.cutBack(ctx, upTo(last))
}

// cutBack loads a version and forgets the later snapshots, which a second reading may number differently.
func (a Archive) cutBack(ctx context.Context, passes func(mark) bool) (*History, error) {
	h, err := a.load(ctx, passes, nil)
	if err != nil {
		return nil, err
	}
	return h, a.Store.Put(ctx, a.key("index"), h.index)
}

// Start returns the position and time from which the retained history holds.
func (a Archive) Start(ctx context.Context) (binlog.Position, error) {
	var i index
	if err := a.Store.Get(ctx, a.key("index"), &i); err != nil {
		return binlog.Position{}, err
	}
	return i.Snapshots[0].Before, nil
}
