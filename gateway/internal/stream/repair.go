package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// powerCutReach is how far back from a stream's end a power cut can lose messages: the longest
// default sync interval, and a margin. To repair an older gap, too much would have to be removed.
const powerCutReach = 3 * time.Minute

// handleGap repairs a gap, or else has each source halt until an operator has chosen what to do.
func (w *Writer) handleGap(ctx context.Context, g gap, newest record) error {
	info, err := w.log.info(ctx)
	if err != nil {
		return err
	}
	_, lost, err := w.log.listHoles(ctx, info)
	if err != nil {
		return err
	}
	g.Damaged = g.Damaged || lost != 0 && lost != w.gaps.LostBytes
	w.gaps.LostBytes = lost
	before, err := w.log.checkpointBefore(ctx, g.First)
	if err != nil {
		return err
	}
	earlier, _, err := w.log.decodeCursors(ctx, before.storedCursors)
	if err != nil && !errors.Is(err, errBaseLost) {
		return err
	}
	if repairable, err := w.canRepair(ctx, g, before, newest, earlier); err != nil {
		return err
	} else if repairable {
		return w.repair(ctx, g, before, earlier)
	}
	w.haltAt(g, before, earlier)
	w.gaps.acceptAllBefore(w.fence)
	if err := w.markTrimmed(ctx); err != nil {
		return err
	}
	return w.acceptGaps(ctx, g.Missing)
}

// haltAt has each source halt at a gap, given the last checkpoint before it and the cursors there.
func (w *Writer) haltAt(g gap, before record, earlier map[string]*cursor.Cursor) {
	for source, c := range w.cursors {
		halted := &cursor.Gap{First: g.First, Last: g.Last}
		if was := earlier[source]; was != nil {
			halted.Rewind = was.Target(c.Position.Server)
			if was.Snapshots.Pending() {
				halted.Snapshots = was.Snapshots
			}
			if before.Commands != w.commands {
				halted.CommandsSince = before.stored
			}
		}
		if c.Gap == nil || halted.First < c.Gap.First {
			c.Gap = halted
		}
	}
}

// canRepair reports whether a gap is a recent loss, and all that follows it can be read from the binlog again.
func (w *Writer) canRepair(ctx context.Context, g gap, before, newest record, earlier map[string]*cursor.Cursor) (bool, error) {
	// Format 1 counted no commands.
	if before.Format < 2 || before.Commands != w.commands || g.First < w.gaps.Before || len(earlier) != len(w.cursors) {
		return false, nil
	}
	after, err := w.log.checkpointFrom(ctx, g.Last+1)
	if err != nil {
		return false, err
	}
	// Purging an output leaves every checkpoint.
	if after.sequence != 0 && (!g.Damaged && after.Number == before.Number+1 || newest.stored.Sub(after.stored) > powerCutReach) {
		return false, nil
	}
	for source, c := range w.cursors {
		if earlier[source] == nil {
			return false, nil
		}
		if can, err := w.options.CanRewind(ctx, source, c, earlier[source]); err != nil || !can {
			return false, err
		}
	}
	return true, nil
}

// repair goes back to before a gap and removes what follows it, which the sources then send again in order.
func (w *Writer) repair(ctx context.Context, g gap, before record, cursors map[string]*cursor.Cursor) error {
	if err := w.log.fold(ctx, cursors, before.sequence, g.First); err != nil {
		return err
	}
	for source, c := range cursors {
		if later := w.cursors[source]; later != nil {
			c.Gap = later.Gap
		}
	}
	w.cursors, w.base = cursors, cursorBase{}
	w.markOverrun()
	w.gaps.addRepaired(sequenceRange{g.First, w.fence})
	w.options.Log.Warn("the stream has lost messages; they and all that follow are published again, marked", "first", g.First, "last", g.Last)
	if err := w.checkpoint(); err != nil {
		return err
	}
	if err := w.finishRemoval(ctx); err != nil {
		return err
	}
	return w.acceptGaps(ctx, 0)
}

// finishRemoval removes the messages after a gap, which an earlier writer may have begun to do.
func (w *Writer) finishRemoval(ctx context.Context) error {
	const step = 10_000
	for w.gaps.Removing != 0 {
		last := w.gaps.Repaired[len(w.gaps.Repaired)-1].End
		end := min(w.gaps.Removing+step, last)
		removers, ctx := errgroup.WithContext(ctx)
		removers.SetLimit(foldReaders)
		for sequence := w.gaps.Removing; sequence < end; sequence++ {
			removers.Go(func() error { return w.log.remove(ctx, sequence) })
		}
		if err := removers.Wait(); err != nil {
			return err
		}
		if w.gaps.Removing = end; end == last {
			w.gaps.Removing = 0
		} else if err := w.checkpoint(); err != nil {
			return err
		}
	}
	return nil
}

// remove deletes a message. It is no error if NATS lacks it or cannot read it.
func (l log) remove(ctx context.Context, sequence uint64) error {
	err := l.stream.DeleteMsg(ctx, sequence)
	if err == nil {
		return nil
	}
	if _, unread := l.stream.GetMsg(ctx, sequence); errors.Is(unread, jetstream.ErrMsgNotFound) {
		return nil
	}
	return fmt.Errorf("remove message %d: %w", sequence, err)
}
