package runner

import (
	"context"
	"errors"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/schema"
)

var errNotStarted = errors.New("the source has not been read yet: see why with `sluice status`")

// Snapshots lists the snapshots of every source.
func (g *Group) Snapshots() (all []snapshot.Status) {
	for _, r := range g.Runners {
		if c := r.cursor(); c != nil {
			all = append(all, snapshot.Statuses(r.Name, c.Snapshots, r.Catalog(), g.Plans.Peek().Captures)...)
		}
	}
	return all
}

// StartSnapshots queues some tables, or with none all that are captured, and returns the IDs of their snapshots.
func (r *Runner) StartSnapshots(ctx context.Context, tables []schema.Name, where string, rate int) (ids []string, err error) {
	if len(tables) == 0 && (where != "" || rate != 0) {
		return nil, errors.New("--where and --rate need a table; for all tables, set snapshot.rows_per_second")
	}
	conn, err := r.connectForRows(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var wanted []cursor.Snapshot
	for _, name := range tables {
		table, err := r.findTable(ctx, conn, name)
		if err == nil && where != "" {
			if err = snapshot.ErrKeylessWhere; len(decode.Shape(table).Key) > 0 {
				err = conn.CheckWhere(table.Name, where)
			}
		}
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, cursor.Snapshot{Table: table.Name, Where: where, Rate: rate})
	}
	return r.enqueue(ctx, wanted)
}

// enqueue adds snapshots, or with none a sweep of every table.
func (r *Runner) enqueue(ctx context.Context, wanted []cursor.Snapshot) (ids []string, err error) {
	err = r.editSnapshots(ctx, func(all *cursor.Snapshots) error {
		if len(wanted) == 0 {
			all.Sweep = snapshot.Everything().Sweep
		}
		for _, s := range wanted {
			id, err := snapshot.Enqueue(all, s)
			if err != nil {
				return err
			}
			ids = append(ids, id)
		}
		return nil
	})
	return ids, err
}

// findTable gives the reader a moment to come to a table that was only just created or captured.
func (r *Runner) findTable(ctx context.Context, conn *snapshot.Conn, name schema.Name) (*schema.Table, error) {
	if r.Catalog().Table(name) == nil {
		r.catchUp(ctx, conn) // if that fails, Find says what is wrong
	}
	return snapshot.Find(r.Catalog(), r.group.Plans.Peek().Captures, name)
}

// CancelSnapshots ends the snapshots of some tables, or with none of all, and returns how many it ended.
func (r *Runner) CancelSnapshots(ctx context.Context, tables []schema.Name) (count int, err error) {
	err = r.editSnapshots(ctx, func(all *cursor.Snapshots) error {
		if len(tables) == 0 {
			count = snapshot.Cancel(all, schema.Name{})
		}
		for _, name := range tables {
			ended := snapshot.Cancel(all, name)
			if ended == 0 {
				return fault.NotFound.Errorf("no snapshot of %s is running or queued: see `sluice snapshot status`", name)
			}
			count += ended
		}
		return nil
	})
	return count, err
}

// editSnapshots changes the queue while reading is stopped, and stores it.
func (r *Runner) editSnapshots(ctx context.Context, edit func(*cursor.Snapshots) error) error {
	return r.interrupt(ctx, func(context.Context) error {
		c := r.cursor()
		if c == nil {
			return errNotStarted
		}
		c.Snapshots = c.Snapshots.Clone()
		if err := edit(c.Snapshots); err != nil {
			return err
		}
		return r.group.Writer.SetCursorByCommand(r.Name, c)
	})
}
