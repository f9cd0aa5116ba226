package stream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

const (
	formatVersion  = 2
	fenceKind      = "fence"
	checkpointKind = "checkpoint"
)

// record is a fence, or with cursors a checkpoint.
type record struct {
	Format int    `json:"format"`
	Epoch  uint64 `json:"epoch"`
	// Written counts all the bytes that the stream had been given before this checkpoint.
	Written int64 `json:"written,omitempty"`
	// Number counts checkpoints, so that a missing one is noticed.
	Number uint64 `json:"number,omitempty"`
	// Commands counts the actions that reading the binlog again would not repeat, such as a purge or the start of a snapshot.
	Commands uint64 `json:"commands,omitempty"`
	storedCursors
	Head head `json:"head,omitzero"`
	// Gaps accounts for the messages that are known to be missing, and Found is a gap that the next writer must deal with.
	Gaps  knownGaps `json:"gaps,omitzero"`
	Found *gap      `json:"found,omitempty"`
	// Emptied is set from the loss of every checkpoint until each source has a cursor again.
	Emptied bool `json:"emptied,omitempty"`

	// sequence is 0 when there is no such record.
	sequence uint64
	stored   time.Time
}

// log reads the gateway's own records.
type log struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	instance string
}

// info asks on a handle of its own, since a handle keeps the answer and is not safe for concurrent use then.
func (l log) info(ctx context.Context) (*jetstream.StreamInfo, error) {
	s, err := l.js.Stream(ctx, Name(l.instance))
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", Name(l.instance), err)
	}
	return s.CachedInfo(), nil
}

func (l log) newest(ctx context.Context, kind string) (record, error) {
	return readRecord(l.stream.GetLastMsgForSubject(ctx, LogSubject(l.instance, kind)))
}

// newestEpoch returns the highest epoch that has written to the stream, and the sequence of the newest fence.
// It refuses a stream that a newer version has written to.
func (l log) newestEpoch(ctx context.Context) (epoch, fenceSequence uint64, err error) {
	fence, err := l.newest(ctx, fenceKind)
	if err != nil {
		return 0, 0, err
	}
	checkpoint, err := l.newest(ctx, checkpointKind) // it outlives a fence that was trimmed
	return max(fence.Epoch, checkpoint.Epoch), fence.sequence, err
}

// checkpointBefore returns the last checkpoint before a sequence that NATS can read.
func (l log) checkpointBefore(ctx context.Context, sequence uint64) (record, error) {
	last, _, err := l.search(ctx, jetstream.StreamState{LastSeq: sequence}, func(c record) bool { return c.sequence < sequence })
	if err != nil || last == 0 {
		return record{}, err
	}
	return l.checkpointFrom(ctx, last)
}

// checkpointFrom returns the first checkpoint at or after a sequence.
func (l log) checkpointFrom(ctx context.Context, sequence uint64) (record, error) {
	return readRecord(l.stream.GetMsg(ctx, sequence, jetstream.WithGetMsgSubject(LogSubject(l.instance, checkpointKind))))
}

func readRecord(msg *jetstream.RawStreamMsg, err error) (record, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return record{}, nil
	}
	if err != nil {
		return record{}, fmt.Errorf("read the stream's records: %w", err)
	}
	what := fmt.Sprintf("message %d (%s)", msg.Sequence, msg.Subject)
	r := record{sequence: msg.Sequence, stored: msg.Time}
	if err = store.Decode(what, msg.Data, formatVersion, &r); fault.IsHalt(err) {
		return r, err
	}
	if err != nil || r.Format == 0 {
		return r, fault.Haltf("%s was not written by Sluice: delete it, and keep other publishers off these subjects", what)
	}
	return r, nil
}

// Cursors returns the cursors of an instance's newest checkpoint, without disturbing its writer.
func Cursors(ctx context.Context, js jetstream.JetStream, instance string) (map[string]*cursor.Cursor, error) {
	return new(HighWater).Cursors(ctx, js, instance)
}

// Cursors is the function of that name, and also notes that the checkpoint was stored.
func (h *HighWater) Cursors(ctx context.Context, js jetstream.JetStream, instance string) (map[string]*cursor.Cursor, error) {
	s, err := js.Stream(ctx, Name(instance))
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", Name(instance), err)
	}
	l := log{js, s, instance}
	checkpoint, err := l.newest(ctx, checkpointKind)
	if err != nil || checkpoint.sequence == 0 {
		return nil, err
	}
	h.observe(s.CachedInfo().Created, checkpoint)
	cursors, _, err := l.decodeCursors(ctx, checkpoint.storedCursors)
	return cursors, err
}
