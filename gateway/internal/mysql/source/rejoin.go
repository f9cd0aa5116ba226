package source

import (
	"context"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// Rejoin moves a position whose file was purged to the head of the oldest file, if the GTIDs show
// that no transaction lay between. It returns any other position as it is.
func Rejoin(ctx context.Context, s Source, p binlog.Position) (binlog.Position, error) {
	if p.File == "" || p.GTIDs.IsZero() || !s.Info().HasGTIDs {
		return p, nil
	}
	if purged, err := Purged(s, p); err != nil || !purged {
		return p, err
	}
	oldest, err := Locate(ctx, s, conf.Start{At: "earliest"})
	if err == nil && oldest.GTIDs.Without(p.GTIDs).IsZero() && p.GTIDs.Without(oldest.GTIDs).IsZero() {
		p.Point = oldest.Point
	}
	return p, err
}
