package history

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
)

// Rewind returns the history at an earlier position than that of the given version.
// The statements after it are recorded again as they are read.
func (a Archive) Rewind(ctx context.Context, src source.Source, to binlog.Position, version int) (*History, error) {
	passes, err := a.holdsAt(ctx, src, to, version)
	if err != nil {
		return nil, err
	}
	return a.cutBack(ctx, passes)
}

// holdsAt returns a test of whether a version had taken effect at an earlier position than that of the given one.
func (a Archive) holdsAt(ctx context.Context, src source.Source, to binlog.Position, version int) (func(mark) bool, error) {
	// Outside the cluster's domain, a Galera node may give another node's GTIDs to other transactions.
	node := src.Info().Node
	ofOtherNode := func(v mark) bool {
		return node.Galera && v.Before.Server != to.Server && !strings.HasPrefix(v.Txn, node.ClusterDomain+"-")
	}
	if node.Galera {
		ahead, err := statementsAfter(ctx, src, to)
		if err == nil {
			version, err = a.lastBefore(ctx, version, func(e *entry) bool { return ofOtherNode(e.mark) && ahead.has(e) })
		}
		if err != nil {
			return nil, err
		}
	}
	return func(v mark) bool {
		at := Moment{Time: to.Time}
		switch {
		case v.Before.Server == to.Server && v.Before.File != "":
			at = Moment{Point: to.Point}
		case ofOtherNode(v) && v.Txn != "":
			return v.Version <= version
		case ofOtherNode(v):
			if to.Time.IsZero() { // no transaction came before it in its file
				at.Time = time.Unix(int64(to.FileCreated), 0)
			}
		case v.Txn != "" && !to.GTIDs.IsZero():
			return v.Version <= version && to.GTIDs.Has(v.Txn)
		case !v.Before.GTIDs.IsZero():
			at = Moment{GTIDs: to.GTIDs}
		}
		return v.Version <= version && at.follows(v)
	}, nil
}

// CarryOver returns the history at a position on another server, which shares no GTIDs with the one
// that the given version was read from. A statement is known again by its text and commit time.
// Every transaction committed from since on lies after the position.
func (a Archive) CarryOver(ctx context.Context, src source.Source, to binlog.Position, since time.Time, version int) (*History, error) {
	ahead, err := statementsAfter(ctx, src, to)
	if err != nil {
		return nil, err
	}
	last, err := a.lastBefore(ctx, version, func(e *entry) bool { return !e.Time.Before(since) || ahead.has(e) })
	if err != nil {
		return nil, err
	}
	return a.cutBack(ctx, upTo(last))
}

// statements holds the commit times of each text.
type statements map[string][]time.Time

func (s statements) has(e *entry) bool {
	return slices.ContainsFunc(s[e.SQL], func(committed time.Time) bool { return binlog.SameInstant(committed, e.Time) })
}

func statementsAfter(ctx context.Context, src source.Source, from binlog.Position) (statements, error) {
	end, err := source.End(src)
	if err != nil {
		return nil, err
	}
	found := statements{}
	return found, source.Statements(ctx, src, from, end, func(txn *change.Txn, _ *binlog.Position, q *binlog.Query) error {
		statement, _ := statementOf(src.Info(), txn, q)
		found[statement.SQL] = append(found[statement.SQL], txn.Time)
		return nil
	})
}

// lastBefore returns the version before the first statement that is later, and at most the given one.
func (a Archive) lastBefore(ctx context.Context, version int, later func(*entry) bool) (int, error) {
	_, err := a.load(ctx, upTo(version), func(_ *History, e *entry) {
		if e.Txn != "" && later(e) {
			version = min(version, e.Version-1)
		}
	})
	return version, err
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
