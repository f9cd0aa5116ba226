package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/cursor"
	"github.com/sluice-cdc/sluice/gateway/internal/halt"
	"github.com/sluice-cdc/sluice/gateway/internal/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// canRewind tells whether a source still has its binlog from a cursor on.
func (s *session) canRewind(ctx context.Context, name string, to *cursor.Cursor) (bool, error) {
	config, known := s.Config().Sources[name]
	if !known {
		return false, nil
	}
	if slices.Contains(config.Standby, to.Address) {
		config.Address = to.Address
	}
	src, err := source.Open(ctx, config)
	if err != nil {
		return false, fmt.Errorf("it has lost messages, and the source must be asked for them: %w", err)
	}
	defer src.Close()
	if err = source.Verify(src, to.Position); halt.Is(err) {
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
	default:
		ways += "run `sluice cursor set " + c.Gap.Rewind + "`; if the binlog is purged there, take a snapshot"
	}
	if since := c.Gap.CommandsSince; !since.IsZero() {
		ways += ". Then repeat each snapshot, purge, cursor move and dead-letter replay since " + since.UTC().Format(time.RFC3339) + ", which the binlog does not hold"
	}
	return halt.Errorf("messages are missing from stream %s, from sequence %d to %d: its files are damaged, or it was purged while no gateway ran. %s",
		stream.Name(m.session.name), c.Gap.First, c.Gap.Last, ways)
}
