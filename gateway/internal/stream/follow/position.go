package follow

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// ErrRolledBack says that the stream has lost messages that were read, and given their sequences to others.
var ErrRolledBack = errors.New("the stream has lost its end, as in a power cut, so reading goes back")

// Position is the next thing to read: an entry of the first message at or after Sequence.
type Position struct {
	Sequence uint64 `json:"sequence"`
	Entry    int    `json:"entry,omitempty"`
	// Stored, in Unix nanoseconds, tells the message that was read last from a later one with its sequence.
	Stored int64 `json:"stored,omitempty"`
}

// After returns the position that follows a message.
func (m *Message) After() Position { return Position{Sequence: m.Sequence + 1, Stored: m.stored} }

// Within returns the position that follows so many of a message's entries, which is at least one.
func (m *Message) Within(entries int) Position { return Position{m.Sequence, entries, m.stored} }

// mend returns the position itself, or if its sequence has been used again, that of the writer which began to do so.
func (p Position) mend(ctx context.Context, js jetstream.JetStream, output Output) (Position, error) {
	if p.Sequence <= 1 {
		return p, nil
	}
	s, err := js.Stream(ctx, output.stream())
	if err != nil {
		return p, fmt.Errorf("open stream %s: %w", output.stream(), err)
	}
	read, mended := p.Sequence-1, p
	if p.Entry > 0 {
		read++
	}
	if last := s.CachedInfo().State.LastSeq; read > last {
		mended = Position{Sequence: last + 1}
	}
	if p.Stored == 0 {
		return mended, nil
	}
	msg, err := s.GetMsg(ctx, read)
	replaced := err == nil && msg.Time.UnixNano() != p.Stored
	if !replaced && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return p, err
	}
	for from := uint64(1); ; {
		fence, err := s.GetMsg(ctx, from, jetstream.WithGetMsgSubject(stream.FenceSubject(output.Instance)))
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && fence.Sequence > read {
			return mended, nil
		} else if err != nil {
			return p, err
		}
		if fence.Time.UnixNano() > p.Stored {
			return Position{Sequence: fence.Sequence}, nil
		}
		if from = fence.Sequence + 1; replaced { // in case the clock has gone back too
			mended = Position{Sequence: fence.Sequence}
		}
	}
}

// check fails if the position's sequence has been used again.
func (p Position) check(ctx context.Context, js jetstream.JetStream, output Output) error {
	mended, err := p.mend(ctx, js, output)
	if err == nil && mended != p {
		return ErrRolledBack
	}
	return err
}
