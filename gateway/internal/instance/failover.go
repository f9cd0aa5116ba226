package instance

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// probes is what a member remembers between attempts to reach its source.
type probes struct {
	failures int
	counted  time.Time
	// behind holds, for each server that is behind, how far it had got and since when.
	behind map[string]progress
}

type progress struct {
	at    string
	since time.Time
}

// connect opens a server on which the cursor can go on: the one in use, or once that has
// failed often enough, the first other one that has all that was read.
func (m *member) connect(ctx context.Context) (source.Source, error) {
	var failure error
	for i, candidate := range candidates(m.config, m.source().Address) {
		src, err := m.attach(ctx, candidate)
		switch {
		case err == nil:
			m.probes = probes{}
			return src, nil
		case i == 0:
			if failure = err; !m.countFailure() || ctx.Err() != nil {
				return nil, err
			}
		default:
			failure = fmt.Errorf("%w; and %s cannot take over: %w", failure, candidate.Address, err)
		}
	}
	return nil, failure
}

// countFailure reports whether the address in use has failed often enough to be left.
func (m *member) countFailure() bool {
	if time.Since(m.probes.counted) >= m.config.Failover.Interval {
		m.probes.failures++
		m.probes.counted = time.Now()
	}
	return m.probes.failures >= m.config.Failover.Attempts
}

// attach opens a server, and carries the cursor over if that is of another.
func (m *member) attach(ctx context.Context, config conf.Source) (source.Source, error) {
	src, err := m.open(ctx, config)
	if err != nil {
		return nil, err
	}
	previous := m.address.Swap(&config.Address)
	switch c := m.writer.Cursor(m.name); {
	case c == nil:
	case c.Position.Server != src.Info().Identity:
		err = m.switchServer(ctx, src, c)
	case c.Address != config.Address:
		c.Address = config.Address
		err = m.writer.SetCursor(m.name, c)
	}
	if err != nil {
		m.address.Store(previous)
		src.Close()
		return nil, err
	}
	return src, nil
}

func (m *member) switchServer(ctx context.Context, src source.Source, c *cursor.Cursor) (err error) {
	from, how := c.Position.Server, "by GTID, so nothing repeats"
	if c.Gap != nil {
		c.Gap = new(*c.Gap)
		c.Gap.Rewind = "" // an offset means nothing on another server
	}
	if _, live := src.(*source.Server); src.Info().HasGTIDs && c.CountsGTIDs() {
		err = m.switchByGTID(src, c)
	} else if live {
		how, err = "by time, with the repeats marked", m.switchByTime(ctx, src, c)
	} else {
		err = fault.Haltf("the cursor is of server %s, and these files are not: move on with `sluice cursor set`", from)
	}
	if err == nil {
		m.alarm(alarm.Failover, fmt.Sprintf("server %s at %s has taken the place of %s; going on %s", src.Info().Identity, m.source().Address, from, how))
	}
	return err
}

func (m *member) switchByGTID(src source.Source, c *cursor.Cursor) error {
	executed, purged, err := src.GTIDs()
	if err != nil {
		return err
	}
	identity := src.Info().Identity
	if missing := c.Read().Without(executed); !missing.IsZero() {
		return m.awaitCatchUp(identity, missing.String(), "lacks transactions that were already read: "+missing.String())
	}
	if lost := purged.Without(c.Position.GTIDs); !lost.IsZero() && m.config.OnPurged != "skip" {
		return fault.Haltf("server %s has purged transactions that were never read: %s; bring back a server that has them, or move on with `sluice cursor set`", identity, lost)
	}
	c.SwitchServer(identity)
	c.Address = m.source().Address
	return m.writer.SetCursor(m.name, c)
}

// switchByTime goes back far enough to miss nothing. Replication keeps commit times, so finding
// that of the last transaction read shows that the server is a copy, and up to date.
func (m *member) switchByTime(ctx context.Context, src source.Source, c *cursor.Cursor) error {
	identity, reached := src.Info().Identity, c.Position.Time
	since := reached.Add(-m.config.Failover.Rewind).Truncate(time.Second)
	to, err := source.Locate(ctx, src, conf.Start{Time: since})
	if fault.IsHalt(err) { // its binlog is younger than that
		to, err = source.Locate(ctx, src, conf.Start{At: "earliest"})
	}
	if err != nil {
		return err
	}
	upToDate, err := source.HasCommitAt(ctx, src, to, reached)
	if err != nil {
		return err
	}
	if !upToDate {
		return m.awaitCatchUp(identity, newestBefore(ctx, src, reached), "has no GTIDs, and its binlog lacks the last transaction that was read, of "+reached.UTC().Format(time.RFC3339Nano))
	}
	if to, err = m.notBeforeHistory(ctx, src, to); err != nil {
		return err
	}
	h, err := m.archive.CarryOver(ctx, src, to, since, c.Schema)
	if err != nil {
		return fmt.Errorf("carry the schema history over: %w", err)
	}
	next := &cursor.Cursor{Position: to, Replay: c.ReplayByTime(replayedFailover, time.Now(), m.config.Failover.Rewind)}
	// The time of what was stored beyond the position is not known, and the source's clock may be ahead of this one.
	next.Overrun, next.Gap = !c.Settled(), c.Gap
	return m.commitMove(ctx, Move{Format: 1, Source: m.name, Kind: Rewind, By: "failover", From: c.Position, To: to}, next, h)
}

// newestBefore tells a server that is catching up from one that only takes new writes.
func newestBefore(ctx context.Context, src source.Source, at time.Time) string {
	if at.IsZero() {
		return ""
	}
	position, _ := source.Locate(ctx, src, conf.Start{Time: at}) // on failure it counts as no progress
	return position.Time.String()
}

// notBeforeHistory keeps a rewind from going back past the start of the history, where no definitions are known.
func (m *member) notBeforeHistory(ctx context.Context, src source.Source, to binlog.Position) (binlog.Position, error) {
	start, err := m.archive.Start(ctx)
	if err != nil || start.Time.IsZero() || start.Time.Before(to.Time) {
		return to, err
	}
	later, err := source.Locate(ctx, src, conf.Start{Time: start.Time.Add(time.Microsecond)})
	if fault.IsHalt(err) {
		return to, nil
	}
	return later, err
}

// awaitCatchUp returns an error to retry on while a server gains ground, and a halt once it has stopped.
func (m *member) awaitCatchUp(identity, at, problem string) error {
	if m.probes.behind == nil {
		m.probes.behind = map[string]progress{}
	}
	if seen, ok := m.probes.behind[identity]; !ok || seen.at != at {
		m.probes.behind[identity] = progress{at, time.Now()}
	} else if time.Since(seen.since) > m.config.Failover.Wait {
		return fault.Haltf("server %s %s; it was promoted too early or restored from a backup: bring back a server that is whole, or move on with `sluice cursor set`", identity, problem)
	}
	return fmt.Errorf("waiting for server %s, which %s", identity, problem)
}
