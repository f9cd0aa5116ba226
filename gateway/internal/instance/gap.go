package instance

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// canRewind asks the server that would be read next whether it has all that lies between two cursors.
func (s *session) canRewind(ctx context.Context, name string, from, to *cursor.Cursor) (bool, error) {
	config, known := s.Config().Sources[name]
	if !known {
		return false, nil
	}
	src, _, err := openAny(ctx, candidates(config, from.Address))
	if err != nil {
		return false, fmt.Errorf("it has lost messages, and the source must be asked for them: %w", err)
	}
	defer src.Close()
	at := to.Position
	if at.Server != src.Info().Identity {
		executed, _, err := src.GTIDs()
		if err != nil || !src.Info().HasGTIDs || !from.CountsGTIDs() || !from.Read().Without(executed).IsZero() {
			return false, err
		}
		at.Point = binlog.Point{}
	}
	if err = source.Verify(src, at); fault.IsHalt(err) {
		return false, nil
	}
	return err == nil, err
}

func (m *member) gapError(c *cursor.Cursor) error {
	accept := c.Target(c.Position.Server)
	ways := "If they were removed on purpose, run `sluice cursor set " + accept + "`. To publish them again, marked, "
	switch c.Gap.Rewind {
	case "":
		ways += "move the cursor back or take a snapshot"
	case accept:
		ways = "To go on, run `sluice cursor set " + accept + "`"
		if c.Gap.Snapshots.Pending() {
			ways += ", which also resumes the snapshot that was running there"
		}
	default:
		ways += "run `sluice cursor set " + c.Gap.Rewind + "`; if the binlog is purged there, take a snapshot"
	}
	if since := c.Gap.CommandsSince; !since.IsZero() {
		ways += ". Then repeat each snapshot, purge, cursor move, schema resync and dead-letter replay since " + since.UTC().Format(time.RFC3339) + ", which the binlog does not hold"
	}
	return fault.Haltf("messages are missing from stream %s, from sequence %d to %d: its files are damaged, or it was purged while no gateway ran. %s",
		stream.Name(m.session.name), c.Gap.First, c.Gap.Last, ways)
}
