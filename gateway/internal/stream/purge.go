package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

// Purge says which stored messages an operator wants gone.
type Purge struct {
	// Subjects, if set, narrows it to these filters. They must not reach Sluice's own records.
	Subjects []string
	// Sequences are single messages to remove as well.
	Sequences []uint64
	// Before, if set, spares what was stored from then on, and up to half a second before that.
	Before time.Time
}

// Purge removes messages and their payloads, whoever still needs them, and keeps the cursors. It returns how many went.
func (w *Writer) Purge(ctx context.Context, p Purge) (removed uint64, err error) {
	w.removing.Lock()
	defer w.removing.Unlock()
	if err := w.Checkpoint(); err != nil {
		return 0, err
	}
	info, err := w.audit(ctx)
	if err != nil {
		return 0, err
	}
	end, _, err := w.log.search(ctx, info.State, func(c record) bool { return p.Before.IsZero() || c.stored.Before(p.Before) })
	if err != nil || end == 0 {
		return 0, err
	}
	if p.Subjects == nil {
		removed, err = w.purgeHead(ctx, info, end)
	} else {
		removed, err = w.purgeSubjects(ctx, p, end)
	}
	if err == nil {
		err = w.CheckpointCommand()
	}
	if err != nil {
		return 0, fmt.Errorf("purge stream %s: %w", info.Config.Name, err)
	}
	wait.Wake(w.trimNow) // which lets a writer that waits for room go on
	return removed, w.remeasure(ctx)
}

func (w *Writer) purgeHead(ctx context.Context, info *jetstream.StreamInfo, end uint64) (uint64, error) {
	// The checkpoint that is left must outlast a power cut.
	if !wait.For(ctx, settleTime) {
		return 0, ctx.Err()
	}
	before, err := w.log.info(ctx)
	if err != nil {
		return 0, err
	}
	if err := w.trimBefore(ctx, info, end, readers{filters: []string{">"}}); err != nil {
		return 0, err
	}
	after, err := w.log.info(ctx)
	if err != nil {
		return 0, err
	}
	return after.State.FirstSeq - before.State.FirstSeq - uint64(max(before.State.NumDeleted-after.State.NumDeleted, 0)), nil
}

func (w *Writer) purgeSubjects(ctx context.Context, p Purge, end uint64) (uint64, error) {
	var failure error
	for _, subject := range p.Subjects {
		failure = errors.Join(failure, w.log.stream.Purge(ctx, jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(end)))
	}
	for _, sequence := range p.Sequences {
		failure = errors.Join(failure, w.log.remove(ctx, sequence))
	}
	info, err := w.log.info(ctx)
	if err != nil || uint64(info.State.NumDeleted) <= w.holes {
		return 0, errors.Join(failure, err)
	}
	removed := uint64(info.State.NumDeleted) - w.holes
	if err := errors.Join(failure, w.acceptRemoval(ctx, info)); err != nil {
		return 0, err
	}
	_, err = w.log.trimObjects(ctx, func(_ string, sequence uint64) (bool, error) {
		if sequence >= end || sequence < info.State.FirstSeq {
			return true, nil
		}
		_, err := w.log.stream.GetMsg(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, nil
		}
		return true, err
	})
	return removed, err
}
