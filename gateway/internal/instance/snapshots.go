package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/schema"
)

// The commands about snapshots. Start answers with the IDs of the snapshots, and cancel with how many it ended.
const (
	SnapshotStartCommand  control.Command[SnapshotRequest, []string]     = "snapshot_start"
	SnapshotCancelCommand control.Command[SnapshotRequest, int]          = "snapshot_cancel"
	SnapshotStatusCommand control.Command[struct{}, []snapshot.Standing] = "snapshot_status"
)

// SnapshotRequest names some tables of a source, or with none all that it captures.
type SnapshotRequest struct {
	Source string        `json:"source,omitempty"`
	Tables []schema.Name `json:"tables,omitempty"`
	Where  string        `json:"where,omitempty"`
	Rate   int           `json:"rate,omitempty"`
}

var errNotStarted = errors.New("the source has not been read yet: see why with `sluice status`")

func (s *session) handleSnapshots(h control.Handlers) {
	SnapshotStartCommand.Handle(h, s.startSnapshots)
	SnapshotCancelCommand.Handle(h, s.cancelSnapshots)
	SnapshotStatusCommand.Handle(h, func(context.Context, struct{}) (all []snapshot.Standing, _ error) {
		for _, name := range slices.Sorted(maps.Keys(s.members)) {
			if c := s.writer.Cursor(name); c != nil {
				all = append(all, snapshot.Standings(name, c.Snapshots, s.members[name].catalog(), s.plans.Peek().Captures)...)
			}
		}
		return all, nil
	})
}

func (m *member) snapshotSettings() conf.Snapshot { return m.session.Config().Snapshot }

func (s *session) startSnapshots(ctx context.Context, r SnapshotRequest) (ids []string, err error) {
	m, err := s.member(r.Source)
	if err != nil {
		return nil, err
	}
	if len(r.Tables) == 0 && (r.Where != "" || r.Rate != 0) {
		return nil, errors.New("--where and --rate need a table; for all tables, set snapshot.rows_per_second")
	}
	conn, err := m.connectForRows(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	var wanted []cursor.Snapshot
	for _, name := range r.Tables {
		table, err := m.findTable(ctx, conn, name)
		if err == nil && r.Where != "" {
			if err = snapshot.ErrKeylessWhere; len(decode.Shape(table).Key) > 0 {
				err = conn.CheckWhere(table.Name, r.Where)
			}
		}
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, cursor.Snapshot{Table: table.Name, Where: r.Where, Rate: r.Rate})
	}
	return m.enqueue(ctx, wanted)
}

// enqueue adds snapshots, or with none a sweep of every table.
func (m *member) enqueue(ctx context.Context, wanted []cursor.Snapshot) (ids []string, err error) {
	err = m.editSnapshots(ctx, func(all *cursor.Snapshots) error {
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

func (m *member) connectForRows(ctx context.Context) (*snapshot.Conn, error) {
	c := m.writer.Cursor(m.name)
	if c == nil || m.catalog() == nil {
		return nil, errNotStarted
	}
	return snapshot.Connect(ctx, m.source(), c.Position.Server)
}

// findTable gives the reader a moment to come to a table that was only just created or captured.
func (m *member) findTable(ctx context.Context, conn *snapshot.Conn, name schema.Name) (*schema.Table, error) {
	if m.catalog().Table(name) == nil {
		brief, cancel := context.WithTimeout(ctx, m.config.Timeout)
		defer cancel()
		_ = conn.CatchUp(brief, m.position) // Find says what is wrong
	}
	return snapshot.Find(m.catalog(), m.session.plans.Peek().Captures, name)
}

func (s *session) cancelSnapshots(ctx context.Context, r SnapshotRequest) (count int, err error) {
	m, err := s.member(r.Source)
	if err != nil {
		return 0, err
	}
	err = m.editSnapshots(ctx, func(all *cursor.Snapshots) error {
		if len(r.Tables) == 0 {
			count = snapshot.Cancel(all, schema.Name{})
		}
		for _, name := range r.Tables {
			ended := snapshot.Cancel(all, name)
			if ended == 0 {
				return fmt.Errorf("no snapshot of %s is running or queued: see `sluice snapshot status`", name)
			}
			count += ended
		}
		return nil
	})
	return count, err
}

// editSnapshots changes the queue while the source is at rest, and stores it.
func (m *member) editSnapshots(ctx context.Context, edit func(*cursor.Snapshots) error) error {
	return m.interrupt(ctx, func(context.Context) error {
		c := m.writer.Cursor(m.name)
		if c == nil {
			return errNotStarted
		}
		c.Snapshots = c.Snapshots.Clone()
		if err := edit(c.Snapshots); err != nil {
			return err
		}
		return m.writer.SetCursorByCommand(m.name, c)
	})
}

func (m *member) position() *binlog.Position { return &m.writer.Cursor(m.name).Position }
