package runner

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// source returns the source's settings, with the address that is in use.
func (r *Runner) source() conf.Source {
	config := r.config
	if address, answered := r.address.Load().(string); answered {
		config.Address = address
	} else {
		config.Address = decide.FirstAddress(config, r.cursor())
	}
	return config
}

// connect opens a server on which the cursor can go on: the one in use, or once that has
// failed often enough, the first other one that has all that was read.
func (r *Runner) connect(ctx context.Context) (source.Source, error) {
	var failure error
	for i, candidate := range decide.Candidates(r.config, r.source().Address) {
		src, err := r.open(ctx, candidate)
		if err == nil {
			if err = r.carryCursor(ctx, src, candidate.Address); err == nil {
				r.address.Store(candidate.Address)
				r.failover.Reset()
				return src, nil
			}
			src.Close()
		}
		if i > 0 {
			failure = fmt.Errorf("%w; and %s cannot take over: %w", failure, candidate.Address, err)
		} else if failure = err; !r.failover.Failed(time.Now()) || ctx.Err() != nil {
			break
		}
	}
	return nil, failure
}

// open opens a server and makes the checks that `sluice check` makes.
func (r *Runner) open(ctx context.Context, config conf.Source) (source.Source, error) {
	src, err := source.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	server, live := src.(*source.Server)
	if !live {
		return src, nil
	}
	found := check.ReadServer(ctx, server.Conn(), config)
	if err := check.Err(found.Findings); err != nil {
		src.Close()
		return nil, fault.Haltf("%w", err)
	} else if ctx.Err() != nil {
		src.Close()
		return nil, ctx.Err()
	}
	r.filter.Store(&found.Filter)
	r.warn(found.Findings...)
	return src, nil
}

// awaitSource opens a source that is not being read, until it answers. Commands and sinks still need the cursor to name its server.
func (r *Runner) awaitSource(ctx context.Context) {
	for {
		src, err := r.open(ctx, r.source())
		if err == nil {
			err = r.followMoved(ctx, src)
			src.Close()
		}
		if err == nil || !wait.For(ctx, HaltRetryDelay) {
			return
		}
	}
}

// recognise renames the server in a cursor, which may be nil, if this is that server under a new identity.
func recognise(ctx context.Context, src source.Source, c *cursor.Cursor) (moved bool, err error) {
	if c == nil {
		return false, nil
	}
	if moved, err = source.Moved(ctx, src, c.Position); moved && err == nil {
		c.RenameServer(src.Info().Identity)
	}
	return moved, err
}

// followMoved does that to the stored cursor.
func (r *Runner) followMoved(ctx context.Context, src source.Source) error {
	c := r.cursor()
	if moved, err := recognise(ctx, src, c); err != nil || !moved {
		return err
	}
	return r.setCursor(c)
}

// carryCursor makes the cursor fit a server that has answered.
func (r *Runner) carryCursor(ctx context.Context, src source.Source, address string) error {
	server, err := describe(src, address)
	if err == nil {
		err = r.followMoved(ctx, src)
	}
	if err != nil {
		return err
	}
	c, how := r.cursor(), "by GTID, so nothing repeats"
	next, byTime, err := r.failover.Connected(c, server, time.Now())
	if byTime {
		how, err = "by time, with the repeats marked", r.failOverByTime(ctx, src, server, c)
	} else if next != nil {
		err = r.setCursor(next)
	}
	if err == nil && c != nil && c.Position.Server != server.Identity {
		r.alarm(alarm.Failover, "server %s at %s has taken the place of %s; going on %s", server.Identity, address, c.Position.Server, how)
	}
	return err
}

func (r *Runner) alarm(kind alarm.Kind, format string, args ...any) {
	r.group.Alarms.Event(kind, r.group.Instance, r.Name, fmt.Sprintf(format, args...))
}

func (r *Runner) failOverByTime(ctx context.Context, src source.Source, server decide.Server, c *cursor.Cursor) error {
	since := r.failover.SearchFrom(c)
	found, err := r.search(ctx, src, since, c.Position.Time)
	if err != nil {
		return err
	}
	move, next, err := r.failover.Searched(c, server, found, time.Now())
	if err != nil {
		return err
	}
	h, err := r.archive.CarryOver(ctx, src, move.To, since, c.Schema)
	if err != nil {
		return fmt.Errorf("carry the schema history over: %w", err)
	}
	return r.commitMove(ctx, move, next, h)
}

// findCommit looks in a server's binlog, from a time on, for the last commit that was read.
func findCommit(ctx context.Context, src source.Source, since, lastCommit time.Time) (found decide.Search, err error) {
	found.Start, err = source.Locate(ctx, src, conf.Start{Time: since})
	if fault.IsHalt(err) { // its binlog is younger than that
		found.Start, err = source.Locate(ctx, src, conf.Start{At: "earliest"})
	}
	if err == nil {
		found.HasLastCommit, err = source.HasCommitAt(ctx, src, found.Start, lastCommit)
	}
	return found, err
}

// search adds to that where reading can go on, or else how far the server has got.
func (r *Runner) search(ctx context.Context, src source.Source, since, lastCommit time.Time) (decide.Search, error) {
	found, err := findCommit(ctx, src, since, lastCommit)
	switch {
	case err != nil:
	case found.HasLastCommit:
		found.Start, err = r.notBeforeHistory(ctx, src, found.Start)
	case !lastCommit.IsZero():
		newest, _ := source.Locate(ctx, src, conf.Start{Time: lastCommit}) // a failure counts as no progress
		found.Newest = newest.Time
	}
	return found, err
}

// notBeforeHistory keeps a rewind from going back past the start of the history, where no definitions are known.
func (r *Runner) notBeforeHistory(ctx context.Context, src source.Source, to binlog.Position) (binlog.Position, error) {
	start, err := r.archive.Start(ctx)
	if start.Time.IsZero() && start.FileCreated != 0 { // no transaction came before it in its file
		start.Time = time.Unix(int64(start.FileCreated), 0)
	}
	if err != nil || start.Time.IsZero() || start.Time.Before(to.Time) {
		return to, err
	}
	later, err := source.Locate(ctx, src, conf.Start{Time: start.Time.Add(time.Microsecond)})
	if fault.IsHalt(err) {
		return to, nil
	}
	return later, err
}
