package reader

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// ErrRolledBack says that the stream has lost messages that were read, and given their sequences to others.
var ErrRolledBack = errors.New("the stream has lost its end, as in a power cut, so reading goes back")

// Position is the next thing to read: an entry of the first message at or after Sequence.
type Position struct {
	Sequence uint64
	Entry    int
	// stored, in Unix nanoseconds, tells the message that was read last from a later one with its sequence.
	// If Sequence is 0, it is the time to start at.
	stored int64
}

// Oldest returns the position of the oldest message that the stream still has.
func Oldest() Position { return Position{Sequence: 1} }

// Since returns the position of the first message that was stored at or after a time.
func Since(t time.Time) Position { return Position{stored: t.UnixNano()} }

// MarshalText gives a position that is between two messages a short form to store.
func (p Position) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d@%d", p.Sequence, p.stored), nil
}

// UnmarshalText reads what MarshalText wrote.
func (p *Position) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d@%d", &p.Sequence, &p.stored)
	return err
}

// After returns the position that follows a message.
func (m *Message) After() Position { return Position{Sequence: m.Sequence + 1, stored: m.stored} }

// Within returns the position that follows so many of a message's entries, which is at least one.
func (m *Message) Within(entries int) Position { return Position{m.Sequence, entries, m.stored} }

// rewind returns the position itself. If its sequence has been used again, it returns the position of the fence
// of the first writer that did so.
func (p Position) rewind(ctx context.Context, source Source) (Position, error) {
	if p.Sequence <= 1 {
		return p, nil
	}
	s, err := source.openStream(ctx)
	if err != nil {
		return p, err
	}
	read, rewound, state := p.Sequence-1, p, s.CachedInfo().State
	if p.Entry > 0 {
		read++
	}
	if read > state.LastSeq {
		rewound = Position{Sequence: state.LastSeq + 1}
	}
	if p.stored == 0 || read < state.FirstSeq {
		return rewound, nil
	}
	msg, err := s.GetMsg(ctx, read)
	replaced := err == nil && msg.Time.UnixNano() != p.stored
	if !replaced && !errors.Is(err, jetstream.ErrMsgNotFound) {
		return p, err
	}
	for from := uint64(1); ; {
		fence, err := s.GetMsg(ctx, from, jetstream.WithGetMsgSubject(stream.FenceSubject(source.Instance)))
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && fence.Sequence > read {
			return rewound, nil
		} else if err != nil {
			return p, err
		}
		if fence.Time.UnixNano() > p.stored {
			return Position{Sequence: fence.Sequence}, nil
		}
		if from = fence.Sequence + 1; replaced { // in case the clock has gone back too
			rewound = Position{Sequence: fence.Sequence}
		}
	}
}

// check fails if the position's sequence has been used again.
func (p Position) check(ctx context.Context, source Source) error {
	rewound, err := p.rewind(ctx, source)
	// A consumer's login may not get Sluice's own records. rewind asks for one only if the message read last is gone.
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	if ok && refusal.Code == http.StatusForbidden || err == nil && rewound != p {
		return ErrRolledBack
	}
	return err
}
