package stream

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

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
	highest, previous, err := l.newestEpoch(ctx)
	if err != nil {
		return 0, err
	}
	if highest > epoch {
		return 0, SupersededError{highest}
	}
	data, err := json.Marshal(record{Format: formatVersion, Epoch: epoch})
	if err != nil {
		return 0, err
	}
	// Expecting the last fence, not the last message, lets a new leader in while the old one still writes.
	// NATS meets no expectation of a fence that it has and cannot read.
	var expectations []jetstream.PublishOpt
	if previous != 0 {
		expectations = append(expectations, jetstream.WithExpectLastSequencePerSubject(previous))
	}
	ack, err := js.Publish(ctx, LogSubject(l.instance, fenceKind), data, expectations...)
	if err != nil {
		return 0, fmt.Errorf("fence the stream: %w", err)
	}
	return ack.Sequence, nil
}

// fold brings cursors from their checkpoint up to a sequence, from the headers of the messages between.
func (l log) fold(ctx context.Context, cursors map[string]*cursor.Cursor, checkpoint, end uint64) error {
	// A consumer would be quicker, but NATS may place it on a server that has just died, and takes 10 s to give it up.
	first := checkpoint + 1
	spans, width := make([][]stamp, foldReaders), (end-first)/foldReaders+1
	readers, ctx := errgroup.WithContext(ctx)
	for i := range spans {
		from := first + uint64(i)*width
		readers.Go(func() (err error) {
			spans[i], err = l.stamps(ctx, from, min(from+width, end))
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return fmt.Errorf("read the messages after the checkpoint: %w", err)
	}
	for _, s := range slices.Concat(spans...) {
		if c := cursors[s.place.Source]; c != nil {
			c.Record(&s.place, s.chain)
		}
	}
	return nil
}

// stamp is what a message's headers say of it.
type stamp struct {
	place cursor.Place
	chain string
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
			stamps = append(stamps, stamp{place, msg.Header.Get(ChainHeader)})
		}
	}
	return stamps, nil
}
