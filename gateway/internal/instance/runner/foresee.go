package runner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// AtServersInUse returns a configuration in which each source has the address that a leader would read: the first that answers.
func AtServersInUse(ctx context.Context, c *conf.Instance, cursors map[string]*cursor.Cursor) *conf.Instance {
	c = new(*c)
	c.Sources = maps.Clone(c.Sources)
	for name, settings := range c.Sources {
		all := decide.Candidates(settings, decide.FirstAddress(settings, cursors[name]))
		if len(all) > 1 {
			all = decide.Candidates(settings, all[max(0, slices.IndexFunc(all, func(s conf.Source) bool { return answers(ctx, s) }))].Address)
		}
		settings.Address, settings.Standby = all[0].Address, nil
		for _, other := range all[1:] {
			settings.Standby = append(settings.Standby, other.Address)
		}
		c.Sources[name] = settings
	}
	return c
}

// Outlook says which sources of a configuration could not go on from a stream's cursors.
type Outlook struct {
	// Stuck has the reason of each. With Renamed, it is the same for all.
	Stuck   map[string]string
	Renamed bool
	// Unanswered lists those of which it is not known.
	Unanswered []string
}

// Foresee asks the sources, and changes nothing.
func Foresee(ctx context.Context, c *conf.Instance, cursors map[string]*cursor.Cursor) Outlook {
	stored := slices.Sorted(maps.Keys(cursors))
	o := Outlook{Stuck: map[string]string{}, Renamed: decide.CheckNames(stream.Name(c.Name), c.Sources, stored) != nil}
	for _, name := range slices.Sorted(maps.Keys(c.Sources)) {
		if o.Renamed {
			o.Stuck[name] = "its sources had other names (" + strings.Join(stored, ", ") + "), and a source goes on only under its old name"
		} else if cursors[name] == nil {
			continue
		} else if reason, err := whyNotResume(ctx, c.Sources[name], cursors[name].Clone()); err != nil {
			o.Unanswered = append(o.Unanswered, name)
		} else if reason != "" {
			o.Stuck[name] = reason
		}
	}
	return o
}

// whyNotResume asks the first server that answers what connect and resume would ask it.
func whyNotResume(ctx context.Context, settings conf.Source, c *cursor.Cursor) (reason string, _ error) {
	src, server, err := openAny(ctx, decide.Candidates(settings, decide.FirstAddress(settings, c))...)
	if err != nil {
		return "", err
	}
	defer src.Close()
	if _, err := recognise(ctx, src, c); err != nil {
		return "", err
	}
	failover := decide.Failover{Settings: settings.Failover, SkipPurged: settings.OnPurged == "skip"}
	other := fmt.Sprintf("it was fed from server %s, and %s is neither that server nor a replica that has all of its changes", c.Position.Server, server.Address)
	next, byTime, refusal := failover.Connected(c, server, time.Now())
	switch {
	case refusal != nil:
		return other, ctx.Err()
	case byTime:
		found, err := findCommit(ctx, src, failover.SearchFrom(c), c.Position.Time)
		if found.HasLastCommit {
			return "", err
		}
		return other, err
	case next != nil:
		c = next
	}
	at, err := source.Rejoin(ctx, src, c.Position)
	if err == nil && !failover.SkipPurged && fault.IsHalt(source.Verify(src, at)) {
		reason = fmt.Sprintf("its cursor is at %s, which the binlog of %s no longer holds", at, server.Address)
	}
	return reason, err
}
