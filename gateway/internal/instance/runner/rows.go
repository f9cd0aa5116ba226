package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/verify"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/schema"
)

var errNotStarted = errors.New("the source has not been read yet: see why with `sluice status`")

// Snapshots lists the snapshots of every source.
func (g *Group) Snapshots() (all []snapshot.Status) {
	for _, r := range g.Runners {
		if c := r.cursor(); c != nil {
			list, s := snapshot.Statuses(r.Name, c.Snapshots, r.Catalog(), g.Plans.Peek().Captures), r.Status()
			var stopped string
			if s.State != status.Streaming && s.State != status.Starting {
				stopped = strings.TrimSuffix(fmt.Sprintf("the source is %s: %s", s.State, s.Reason), ": ")
			}
			snapshot.Explain(list, s.Delays, stopped)
			all = append(all, list...)
		}
	}
	return all
}

// StartSnapshots queues some tables, or with none all that are captured, and returns the IDs of their snapshots.
func (r *Runner) StartSnapshots(ctx context.Context, tables []schema.Name, where string, rate int) (ids []string, err error) {
	if len(tables) == 0 && (where != "" || rate != 0) {
		return nil, errors.New("--where and --rate need a table; for all tables, set snapshot.rows_per_second")
	}
	conn, err := r.Connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var wanted []cursor.Snapshot
	for _, name := range tables {
		table, err := r.findTable(ctx, conn, name)
		if err == nil && where != "" {
			if err = snapshot.ErrKeylessWhere; len(decode.Shape(table).Key) > 0 {
				err = conn.CheckWhere(table, where)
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
	p := r.group.Plans.Peek()
	if r.Catalog().Table(name) == nil && p.View(name) == nil {
		r.catchUp(ctx, conn) // if that fails, Find says what is wrong
	}
	return r.Find(ctx, p, name)
}

// Find returns the newest definition of a table or a view that a plan captures, or else says why there is none.
func (r *Runner) Find(ctx context.Context, p *plan.Plan, name schema.Name) (*schema.Table, error) {
	catalog, err := r.CatalogFor(ctx, p)
	if catalog == nil {
		return nil, cmp.Or(err, errNotStarted)
	}
	return snapshot.Find(catalog, p.Captures, name)
}

// CancelSnapshots ends the snapshots of some tables and those with some IDs, or with neither all. It returns how many it ended.
func (r *Runner) CancelSnapshots(ctx context.Context, tables []schema.Name, ids []string) (count int, err error) {
	err = r.editSnapshots(ctx, func(all *cursor.Snapshots) error {
		if len(tables)+len(ids) == 0 {
			count = snapshot.Cancel(all, schema.Name{})
		}
		for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
			if !snapshot.CancelOne(all, id) {
				return fault.NotFound.Errorf("no snapshot with the ID %.40q is running or queued: see `sluice snapshot status`", id)
			}
			count++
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

// Connect opens a connection for SELECT to the cursor's server.
func (r *Runner) Connect(ctx context.Context) (*snapshot.Conn, error) {
	c := r.cursor()
	if c == nil || r.Catalog() == nil {
		return nil, errNotStarted
	}
	return snapshot.Connect(r.noteWeakness(ctx), r.source(), c.Position.Server)
}

// WithLookups returns a context in which plugins run their lookups beside those of the live chain.
func (r *Runner) WithLookups(ctx context.Context) context.Context {
	return lookup.On(r.noteWeakness(ctx), r.SideLookups)
}

// catchUp gives the cursor a moment to reach what the server has committed by now.
func (r *Runner) catchUp(ctx context.Context, conn *snapshot.Conn) {
	ctx, cancel := context.WithTimeout(ctx, r.config.Timeout)
	defer cancel()
	_ = conn.CatchUp(ctx, func() *binlog.Position { return &r.cursor().Position })
}

// Hold stops reading until release is called, so that no newer change can be published before a row that is read over conn.
// All that was published is by then visible to SELECT. Call release also after an error.
func (r *Runner) Hold(ctx context.Context) (conn *snapshot.Conn, release func(), err error) {
	if conn, err = r.Connect(ctx); err != nil {
		return nil, func() {}, err
	}
	if r.Status().State == status.Streaming {
		r.catchUp(ctx, conn) // if that fails, the older changes that follow still end at the same row
	}
	stopped, resume, resumed := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		resumed <- r.interrupt(ctx, func(context.Context) error { close(stopped); <-resume; return nil })
	}()
	select {
	case <-stopped:
		err = conn.Settle(ctx)
	case <-ctx.Done():
		err = ctx.Err()
	}
	return conn, func() { conn.Close(); close(resume); <-resumed }, err
}

// Verify compares a table with the stream. The options need only Table, Output and Progress.
// With repair set, it queues a snapshot of the rows that differ, and returns its ID.
func (r *Runner) Verify(ctx context.Context, o verify.Options, repair bool) (report *verify.Report, snapshotID string, err error) {
	if o.Conn, err = r.Connect(ctx); err != nil {
		return nil, "", err
	}
	defer o.Conn.Close()
	g := r.group
	if o.Plan = g.Plans.Acquire(); o.Plan == nil {
		return nil, "", fault.Unavailable.Errorf("the instance is stopping")
	}
	defer o.Plan.Release()
	o.Instance, o.Source, o.Find, o.Writer, o.JetStream, o.Shapes, o.SpoolDir = g.Instance, r.Name, r.Find, g.Writer, g.JetStream, g.Shapes, g.SpoolDir
	o.Revisions = func(ctx context.Context, table schema.Name) ([]history.Revision, error) {
		return r.archive.Revisions(ctx, table, r.cursor().Schema)
	}
	if report, err = verify.Run(r.WithLookups(ctx), o); err != nil || !repair || report.Repair == nil {
		return report, "", err
	}
	ids, err := r.enqueue(ctx, []cursor.Snapshot{*report.Repair})
	if err != nil {
		return report, "", err
	}
	return report, ids[0], nil
}
