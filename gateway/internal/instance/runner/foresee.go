package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// Unresumable returns the sources of a configuration that could not go on from a stream's cursors, each with the reason.
// It changes nothing, and leaves out a source that does not answer.
func Unresumable(ctx context.Context, c *conf.Instance, cursors map[string]*cursor.Cursor) map[string]string {
	reasons, stored := map[string]string{}, slices.Sorted(maps.Keys(cursors))
	renamed := decide.CheckNames(stream.Name(c.Name), c.Sources, stored) != nil
	for name, settings := range c.Sources {
		if renamed {
			reasons[name] = fmt.Sprintf("it was fed from sources with other names, %v", stored)
		} else if at := cursors[name]; at != nil {
			if reason := whyNotResume(ctx, settings, at.Clone()); reason != "" {
				reasons[name] = reason
			}
		}
	}
	return reasons
}

// whyNotResume asks the first server that answers what connect and resume would ask it.
func whyNotResume(ctx context.Context, settings conf.Source, c *cursor.Cursor) string {
	src, server, err := openAny(ctx, decide.Candidates(settings, decide.FirstAddress(settings, c))...)
	if err != nil {
		return ""
	}
	defer src.Close()
	if _, err := recognise(ctx, src, c); err != nil {
		return ""
	}
	failover := decide.Failover{Settings: settings.Failover, SkipPurged: settings.OnPurged == "skip"}
	other := fmt.Sprintf("it was fed from server %s, and %s is neither that server nor a replica that has all of its changes", c.Position.Server, server.Address)
	next, byTime, err := failover.Connected(c, server, time.Now())
	switch {
	case err != nil:
		return other
	case byTime:
		if found, err := findCommit(ctx, src, failover.SearchFrom(c), c.Position.Time); err == nil && !found.HasLastCommit {
			return other
		}
		return ""
	case next != nil:
		c = next
	}
	at, err := source.Rejoin(ctx, src, c.Position)
	if err == nil && !failover.SkipPurged && fault.IsHalt(source.Verify(src, at)) {
		return fmt.Sprintf("its cursor is at %s, which the binlog of %s no longer holds", at, server.Address)
	}
	return ""
}
