package instance

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// open opens a server and makes the checks that `sluice check` makes.
func (m *member) open(ctx context.Context, config conf.Source) (source.Source, error) {
	src, err := source.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	server, live := src.(*source.Server)
	if !live {
		return src, nil
	}
	findings := check.Source(ctx, server.Conn(), config)
	if err := check.Err(findings); err != nil {
		src.Close()
		return nil, fault.Haltf("%w", err)
	}
	m.retention.Store(int64(check.Retention(server.Conn())))
	m.filter.Store(new(check.ReadBinlogFilter(server.Conn())))
	for _, finding := range findings {
		if finding.Level == check.Warning && !m.warned[finding.What] {
			m.warned[finding.What] = true
			m.log.Warn(finding.What, "fix", finding.Fix)
		}
	}
	return src, nil
}

// resume returns where to go on reading, and the definitions there.
func (m *member) resume(ctx context.Context, src source.Source) (*cursor.Cursor, *history.History, error) {
	c := m.writer.Cursor(m.name)
	if c == nil {
		return m.begin(ctx, src)
	}
	if c.Gap != nil {
		return nil, nil, m.gapError(c)
	}
	if err := m.rejoin(ctx, src, c); err != nil {
		return nil, nil, err
	}
	if moved, err := m.skipPurged(ctx, src, c); err != nil {
		return nil, nil, err
	} else if moved {
		c = m.writer.Cursor(m.name)
	}
	if err := source.Verify(src, c.Position); err != nil {
		return nil, nil, err
	}
	if err := verifyNewest(src, c); err != nil {
		return nil, nil, err
	}
	if err := m.boundOverrun(src, c); err != nil {
		return nil, nil, err
	}
	h, err := m.historyAt(ctx, src, c)
	return c, h, err
}

// boundOverrun has all that the source holds by now marked, where it is not known how much of it was published.
func (m *member) boundOverrun(src source.Source, c *cursor.Cursor) error {
	if !c.Overrun {
		return nil
	}
	executed, _, err := src.GTIDs()
	if err != nil {
		return err
	}
	end, err := source.End(src)
	if err != nil {
		return err
	}
	c.BoundOverrun(replayedRecovery, end, executed)
	return m.writer.SetCursor(m.name, c)
}

func (m *member) cursorLost() error {
	return fault.Haltf("stream %s once held messages and has lost its cursor, as when it is purged or deleted, so changes could be missed:"+
		" choose where to go on with `sluice cursor set`, and take a snapshot if that leaves changes out", stream.Name(m.session.name))
}

// rejoin moves the cursor over purged files that held nothing for it.
func (m *member) rejoin(ctx context.Context, src source.Source, c *cursor.Cursor) error {
	position, err := source.Rejoin(ctx, src, c.Position)
	if err != nil || position.Point == c.Position.Point {
		return err
	}
	c.Position = position
	return m.writer.SetCursor(m.name, c)
}

func (m *member) begin(ctx context.Context, src source.Source) (*cursor.Cursor, *history.History, error) {
	if m.writer.Emptied() {
		return nil, nil, m.cursorLost()
	}
	if err := compareNames(m.session.Config(), m.writer.Sources()); err != nil {
		return nil, nil, err
	}
	h, position, err := m.archive.Begin(ctx, src, m.config, m.writer.Created())
	if errors.Is(err, history.ErrBegun) {
		err = m.cursorLost()
	}
	if err != nil {
		return nil, nil, err
	}
	m.history.Store(h)
	c := &cursor.Cursor{Position: position, Schema: h.Version(), Address: m.source().Address}
	if m.config.Start.At == "snapshot" {
		c.Snapshots = snapshot.Everything()
	}
	return c, h, m.writer.SetCursor(m.name, c)
}

// historyAt returns the history at the cursor's version, which the last spell may have passed.
func (m *member) historyAt(ctx context.Context, src source.Source, c *cursor.Cursor) (*history.History, error) {
	if h := m.history.Load(); h != nil && h.Version() == c.Schema {
		return h, nil
	}
	h, err := m.archive.Load(ctx, c.Schema)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fault.Haltf("the schema history is gone (%w): take it afresh with `sluice cursor set %s`", err, c.Position)
	}
	if err == nil && h.Version() < c.Schema {
		err = h.CatchUp(ctx, src, c.Position)
		if c.Schema = h.Version(); err == nil {
			err = m.writer.SetCursor(m.name, c)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("load the schema history: %w", err)
	}
	m.history.Store(h)
	return h, nil
}
