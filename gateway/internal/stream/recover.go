package stream

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/gateway/internal/cursor"
)

// powerCutReach is how far back from a stream's end a power cut can lose messages: the longest
// default sync interval, and a margin. An older gap is an operator's doing and is left alone.
const powerCutReach = 3 * time.Minute

// foldReaders is how many requests recovery has under way at once.
const foldReaders = 32

// SupersededError says that a writer with a higher epoch has fenced the stream.
type SupersededError struct{ Epoch uint64 }

func (e SupersededError) Error() string {
	return fmt.Sprintf("another gateway has taken over the stream, at epoch %d", e.Epoch)
}

// fence makes every other writer's next message fail, since each expects to follow its own last one.
// It returns the fence's sequence.
func (l log) fence(ctx context.Context, js jetstream.JetStream, epoch uint64) (uint64, error) {
	previous, err := l.newest(ctx, fenceKind)
	if err != nil {
		return 0, err
	}
	checkpoint, err := l.newest(ctx, checkpointKind) // it outlives a fence that was trimmed
	if err != nil {
		return 0, err
	}
	if highest := max(previous.Epoch, checkpoint.Epoch); highest > epoch {
		return 0, SupersededError{highest}
	}
	data, err := json.Marshal(record{Format: formatVersion, Epoch: epoch})
	if err != nil {
		return 0, err
	}
	// Expecting the last fence, not the last message, lets a new leader in while the old one still writes.
	ack, err := js.Publish(ctx, LogSubject(l.instance, fenceKind), data, jetstream.WithExpectLastSequencePerSubject(previous.sequence))
	if err != nil {
		return 0, fmt.Errorf("fence the stream: %w", err)
	}
	return ack.Sequence, nil
}

// mendGap deals with a power cut that lost a block in the middle: it removes the messages after
// the gap, which the source then sends again in order. It returns how many it removed.
func (l log) mendGap(ctx context.Context, fence uint64) (removed int, err error) {
	info, err := l.stream.Info(ctx, jetstream.WithDeletedDetails(true))
	if err != nil || info.State.NumDeleted == 0 {
		return 0, err
	}
	checkpoint, err := l.newest(ctx, checkpointKind)
	if err != nil {
		return 0, err
	}
	deleted := map[uint64]bool{}
	for _, sequence := range info.State.Deleted {
		deleted[sequence] = true
	}
	survivor := fence
	for _, first := range info.State.Deleted {
		if deleted[first-1] || first >= survivor {
			continue
		}
		next := first
		for deleted[next] {
			next++
		}
		if lost, err := l.isLoss(ctx, first, next, checkpoint.stored.Add(-powerCutReach)); err != nil {
			return 0, err
		} else if lost {
			survivor = min(survivor, next)
		}
	}
	// Newest first, so that the gap is still found if this is cut short.
	for sequence := fence - 1; sequence >= survivor; sequence-- {
		if deleted[sequence] {
			continue
		}
		if err := l.stream.DeleteMsg(ctx, sequence); err != nil {
			return removed, fmt.Errorf("remove message %d after a gap: %w", sequence, err)
		}
		removed++
	}
	return removed, nil
}

// isLoss reports whether what follows the gap from first to before next is recent, and counts on what was in it.
func (l log) isLoss(ctx context.Context, first, next uint64, since time.Time) (bool, error) {
	msg, err := l.stream.GetMsg(ctx, next)
	if err != nil {
		return false, fmt.Errorf("read the message after a gap: %w", err)
	}
	if recent := msg.Time.After(since); !recent || msg.Subject != LogSubject(l.instance, fenceKind) {
		return recent, nil
	}
	// The fence's writer either resumed from before the gap, or the gap opened behind it.
	checkpoint, err := l.checkpointFrom(ctx, next)
	return checkpoint.Resumed >= first, err
}

// fold brings a checkpoint's cursors up to the fence, from the headers of the messages between.
// It returns the sequence of the last that it used.
func (l log) fold(ctx context.Context, checkpoint record, fence uint64) (last uint64, err error) {
	last = checkpoint.sequence
	// A consumer would be quicker, but NATS may place it on a server that has just died, and takes 10 s to give it up.
	first := checkpoint.sequence + 1
	spans, width := make([][]stamp, foldReaders), (fence-first)/foldReaders+1
	readers, ctx := errgroup.WithContext(ctx)
	for i := range spans {
		from := first + uint64(i)*width
		readers.Go(func() (err error) {
			spans[i], err = l.stamps(ctx, from, min(from+width, fence))
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return last, err
	}
	for _, s := range slices.Concat(spans...) {
		if c := checkpoint.Cursors[s.place.Source]; c != nil {
			last = s.sequence
			c.Record(&s.place, s.chain)
		}
	}
	return last, nil
}

// stamp is what a message's headers say of it.
type stamp struct {
	sequence uint64
	place    cursor.Place
	chain    string
}

// stamps reads those of the binlog's messages from one sequence up to another. It leaps over gaps.
func (l log) stamps(ctx context.Context, from, end uint64) (stamps []stamp, err error) {
	for from < end {
		msg, err := l.stream.GetMsg(ctx, from, jetstream.WithGetMsgSubject(">"))
		if err != nil {
			return nil, err
		}
		from = msg.Sequence + 1
		if header := msg.Header.Get(PlaceHeader); header != "" && msg.Sequence < end {
			place, err := cursor.ParsePlace(header)
			if err != nil {
				return nil, fmt.Errorf("message %d: %w", msg.Sequence, err)
			}
			stamps = append(stamps, stamp{msg.Sequence, place, msg.Header.Get(ChainHeader)})
		}
	}
	return stamps, nil
}
