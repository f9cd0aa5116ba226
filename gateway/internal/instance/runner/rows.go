package runner

import (
	"context"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/verify"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// connectForRows opens a connection for SELECT to the cursor's server.
func (r *Runner) connectForRows(ctx context.Context) (*snapshot.Conn, error) {
	c := r.cursor()
	if c == nil || r.Catalog() == nil {
		return nil, errNotStarted
	}
	return snapshot.Connect(ctx, r.source(), c.Position.Server)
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
	if conn, err = r.connectForRows(ctx); err != nil {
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
	if o.Conn, err = r.connectForRows(ctx); err != nil {
		return nil, "", err
	}
	defer o.Conn.Close()
	g := r.group
	if o.Plan = g.Plans.Acquire(); o.Plan == nil {
		return nil, "", fault.Unavailable.Errorf("the instance is stopping")
	}
	defer o.Plan.Release()
	o.Instance, o.Source, o.Catalog, o.Writer, o.JetStream, o.Shapes, o.SpoolDir = g.Instance, r.Name, r.Catalog, g.Writer, g.JetStream, g.Shapes, g.SpoolDir
	if report, err = verify.Run(lookup.On(ctx, r.SideLookups), o); err != nil || !repair || report.Repair == nil {
		return report, "", err
	}
	ids, err := r.enqueue(ctx, []cursor.Snapshot{*report.Repair})
	if err != nil {
		return report, "", err
	}
	return report, ids[0], nil
}
