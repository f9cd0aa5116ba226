package history

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/schema"
)

var errNothingComputed = errors.New("no column is computed")

// CompleteReads learns what computed columns read, for a history from a version that did not record that.
// The history keeps its version, since no row is decoded differently. at is the position of that version's cursor.
func (h *History) CompleteReads(ctx context.Context, src source.Source, c conf.Source, at binlog.Position) (err error) {
	var complete *schema.Catalog
	if server, live := src.(*source.Server); live {
		complete, err = h.readsOnServer(ctx, server, at)
	} else {
		complete, err = h.readsInFolder(ctx, src, c, at)
	}
	if err != nil {
		return err
	}
	if err := h.archive.Store.Put(ctx, h.archive.snapshotKey(h.at.Version), state{complete, h.Later}); err != nil {
		return err
	}
	h.mu.Lock()
	h.state.Catalog = complete
	h.mu.Unlock()
	if h.index.Snapshots[len(h.index.Snapshots)-1].Version != h.at.Version {
		h.index.Snapshots = append(h.index.Snapshots, h.at)
	}
	return h.archive.Store.Put(ctx, h.archive.key("index"), h.index)
}

func (h *History) readsOnServer(ctx context.Context, server *source.Server, at binlog.Position) (*schema.Catalog, error) {
	var today *schema.Catalog
	r, err := readAndRewind(ctx, server, at, func() (_ *schema.Catalog, err error) {
		today, err = baseline.Load(ctx, server.Conn())
		if err == nil && !slices.ContainsFunc(slices.Collect(today.Tables()), (*schema.Table).HasComputedColumns) {
			err = errNothingComputed // which saves reading the binlog
		}
		return today, err
	})
	if err != nil && !errors.Is(err, errNothingComputed) {
		return nil, err
	}
	return h.Catalog().WithReads(today, func(name schema.Name) bool { return r.touched[r.key(name)] != nil }), nil
}

// readsInFolder follows the files again. That is sure only if they still begin where the history did.
func (h *History) readsInFolder(ctx context.Context, src source.Source, c conf.Source, at binlog.Position) (*schema.Catalog, error) {
	catalog, start, err := folderStart(ctx, src, c)
	if fault.IsHalt(err) { // what only the first run needed may be gone
		catalog, start, err = folderStart(ctx, src, conf.Source{Start: conf.Start{At: "earliest"}})
	}
	if err == nil {
		catalog, err = replay(ctx, src, catalog, start, at.Point, func(*schema.Table) error { return nil })
	}
	if err != nil {
		return nil, err
	}
	first := h.index.Snapshots[0]
	return h.Catalog().WithReads(catalog, func(schema.Name) bool { return first.Version != 0 || first.Before.Point != start.Point }), nil
}
