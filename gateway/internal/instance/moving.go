package instance

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// The values of Sluice-Replay after a cursor has gone back.
const (
	replayedRewind   = "rewind"
	replayedFailover = "failover"
	replayedRecovery = "recovery"
)

// moveTo moves the cursor of a source that is at rest.
func (m *member) moveTo(ctx context.Context, src source.Source, to binlog.Position, by string) (Move, error) {
	c := m.writer.Cursor(m.name)
	move, err := m.describeMove(ctx, src, c, to, by)
	if err != nil {
		return move, err
	}
	_, unread := m.archive.Start(ctx)
	h, err := m.historyAfter(ctx, src, c, &move)
	if err != nil {
		return move, fmt.Errorf("find the table definitions at %s: %w", to, err)
	}
	next := &cursor.Cursor{Position: to}
	switch {
	case move.Kind == Stay:
		next, c.Gap = c, nil
	case c == nil && unread != nil && !m.writer.Emptied():
	case c == nil: // it is not known what was published before the cursor was lost
		next.Overrun, next.Replay = true, &cursor.Replay{Reason: replayedRewind}
	case move.Kind == Jump:
		next.Replay = c.ReplayByTime(replayedRewind, time.Now(), m.config.Failover.Rewind)
	default:
		executed, _, err := src.GTIDs()
		if err != nil {
			return move, err
		}
		next.Replay = c.ReplayByPlace(replayedRewind, to, executed)
	}
	return move, m.commitMove(ctx, move, next, h)
}

// historyAfter returns the definitions at a move's target: from the history or the binlog where they
// can tell, and else from the server.
func (m *member) historyAfter(ctx context.Context, src source.Source, c *cursor.Cursor, move *Move) (h *history.History, err error) {
	m.history.Store(nil) // it may have passed the cursor, and is about to be overtaken
	version := 0
	if c != nil {
		version = c.Schema + 1
	}
	if move.Kind != Jump {
		if h, err = m.followMove(ctx, src, c, move); err == nil || !fault.IsHalt(err) && !errors.Is(err, store.ErrNotFound) {
			return h, err
		}
	}
	config := m.source()
	config.Start, move.NewBaseline = conf.Start{File: move.To.File, Offset: move.To.Offset}, true
	if config.Dir == "" {
		config.SchemaFile = "" // it describes the first start
	}
	h, _, err = m.archive.Rebase(ctx, src, config, m.writer.Created(), version)
	return h, err
}

func (m *member) followMove(ctx context.Context, src source.Source, c *cursor.Cursor, move *Move) (*history.History, error) {
	if move.Kind == Rewind {
		return m.archive.Rewind(ctx, move.To, c.Schema)
	}
	from := c.Position.Clone()
	if from.Server != move.To.Server {
		from.Point, from.Server = binlog.Point{}, move.To.Server
	}
	if err := source.Verify(src, from); err != nil {
		return nil, err
	}
	h, err := m.archive.Load(ctx, c.Schema)
	if err != nil {
		return nil, err
	}
	if h.Version() != c.Schema {
		return nil, store.ErrNotFound
	}
	return h, h.Follow(ctx, src, from, move.To.Point)
}

// moveRecord is the kind of the record that a move leaves in the stream.
const moveRecord = "cursor"

// recordWait bounds the wait for room in a full stream.
const recordWait = 20 * time.Second

// commitMove stores a move's record and then the cursor that it leads to.
func (m *member) commitMove(ctx context.Context, move Move, next *cursor.Cursor, h *history.History) error {
	if c := m.writer.Cursor(m.name); c != nil {
		next.Snapshots, next.Overrun = c.Snapshots, next.Overrun || c.Overrun
		// While a source is quiet, the place before a gap is the cursor's own.
		if c.Gap != nil && (move.Kind == Rewind || move.Kind == Stay && c.Gap.Rewind == c.Target(c.Position.Server)) {
			next.Snapshots = c.Gap.Snapshots.Redo(c.Snapshots)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, recordWait)
	defer cancel()
	data, err := json.Marshal(move)
	if err != nil {
		return err
	}
	err = m.writer.Publish(ctx, &stream.Message{Subject: stream.LogSubject(m.session.name, moveRecord), Data: data})
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the stream is full, so the move cannot be recorded: let its consumers catch up, or raise stream.max_bytes")
	}
	if err != nil {
		return err
	}
	next.Schema, next.Address = h.Version(), m.source().Address
	set := m.writer.SetCursor // Sluice makes its own moves again if the stream loses them
	if move.By == byOperator {
		set = m.writer.SetCursorByCommand
	}
	if err := set(m.name, next); err != nil {
		return err
	}
	m.history.Store(h)
	m.log.Warn("moved the cursor", "kind", string(move.Kind), "by", move.By, "from", move.From.String(), "to", move.To.String())
	return nil
}

// skipPurged moves a cursor that the binlog no longer reaches to the oldest position there is.
func (m *member) skipPurged(ctx context.Context, src source.Source, c *cursor.Cursor) (moved bool, err error) {
	if m.config.OnPurged != "skip" {
		return false, nil
	}
	if purged, err := source.Purged(src, c.Position); err != nil || !purged {
		return false, err
	}
	to, err := source.Locate(ctx, src, conf.Start{At: "earliest"})
	if err == nil {
		_, err = m.moveTo(ctx, src, to, "on_purged")
	}
	if err == nil {
		m.alarm(alarm.Skipped, fmt.Sprintf("the binlog from %s to %s was purged before it was read; its changes are missed", c.Position, to))
	}
	return err == nil, err
}
