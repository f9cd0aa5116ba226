package history

import (
	"context"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/schema"
)

// Complete learns what an earlier version did not record: foreign keys, collations and what computed columns read.
// The history keeps its version, since no row is decoded differently. at is the position of that version's cursor.
func (h *History) Complete(ctx context.Context, src source.Source, c conf.Source, at binlog.Position) (err error) {
	var complete state
	if server, live := src.(*source.Server); live {
		complete, err = h.completeOnServer(ctx, server, at)
	} else {
		complete, err = h.completeInFolder(ctx, src, c, at)
	}
	if err != nil {
		return err
	}
	if err := h.archive.Store.Put(ctx, h.archive.snapshotKey(h.at.Version), complete); err != nil {
		return err
	}
	h.mu.Lock()
	h.state = complete
	h.mu.Unlock()
	if h.index.Snapshots[len(h.index.Snapshots)-1].Version != h.at.Version {
		h.index.Snapshots = append(h.index.Snapshots, h.at)
	}
	return h.archive.Store.Put(ctx, h.archive.key("index"), h.index)
}

// completeOnServer guesses for a table that DDL has changed since the cursor. Later puts that right at the last such statement.
func (h *History) completeOnServer(ctx context.Context, server *source.Server, at binlog.Position) (state, error) {
	r, err := readAndRewind(ctx, server, at, func() (*schema.Catalog, error) { return baseline.Load(ctx, server.Conn()) })
	if err != nil {
		return state{}, err
	}
	s := r.state()
	s.Catalog = h.Catalog().Completed(r.today, func(name schema.Name) (*schema.Table, bool) {
		today := r.successor(name)
		if today != nil {
			today, _ = r.withParentsAt(0, today)
		}
		return today, r.touched[r.key(name)] != nil
	})
	for txn, changes := range h.Later {
		for _, c := range changes {
			if today := r.today.Table(c.Name); c.Table != nil && today != nil && today.Unknown == "" {
				c.Table = c.Table.WithKeysOf(today)
			}
			s.Later[txn] = append([]schema.Change{c}, s.Later[txn]...)
		}
	}
	return s, nil
}

// completeInFolder follows the files again. That is sure only if they still begin where the history did.
func (h *History) completeInFolder(ctx context.Context, src source.Source, c conf.Source, at binlog.Position) (state, error) {
	catalog, start, err := folderStart(ctx, src, c)
	if fault.IsHalt(err) { // what only the first run needed may be gone
		catalog, start, err = folderStart(ctx, src, conf.Source{Start: conf.Start{At: "earliest"}})
	}
	if err == nil {
		catalog, err = replay(ctx, src, catalog, start, at.Point, func(*schema.Table) error { return nil })
	}
	if err != nil {
		return state{}, err
	}
	first := h.index.Snapshots[0]
	return state{h.Catalog().Completed(catalog, func(name schema.Name) (*schema.Table, bool) {
		return catalog.Table(name), first.Version != 0 || first.Before.Point != start.Point
	}), h.Later}, nil
}
