package stream

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
)

// lastAuditTimeout keeps a NATS that is away from holding up a shutdown.
const lastAuditTimeout = time.Second

// storedAt is when a checkpoint was stored, by the monotonic clock.
type storedAt struct {
	sequence uint64
	time     time.Time
}

func (w *Writer) keepCheckpointed(ctx context.Context) error {
	var due <-chan time.Time
	for {
		select {
		case <-w.wake:
			if due == nil { // or else frequent wakes would put it off for ever
				due = time.After(checkpointDelay)
			}
		case <-due:
			due = nil
			_ = w.Sync() // a failure is seen below
		case <-w.failure.Done():
			return w.failed(nil)
		case <-ctx.Done():
			return w.finish(context.WithoutCancel(ctx))
		}
	}
}

// finish stores the last checkpoint.
func (w *Writer) finish(ctx context.Context) error {
	if err := w.Sync(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lastAuditTimeout)
	defer cancel()
	_, _ = w.Inspect(ctx) // without it, the next writer asks the operator about a purge of the last seconds
	w.options.HighWater.finish()
	return w.failed(nil)
}

// Sync returns once all that was published is stored, with a checkpoint after it.
func (w *Writer) Sync() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	// While the stream is full, filtered transactions do not add checkpoints to it.
	if !w.moved || w.full() && w.batch.count == 0 && w.pack.empty() {
		return w.failed(nil)
	}
	return w.checkpoint()
}

// Checkpoint is Sync, even while the stream is full or nothing has moved.
func (w *Writer) Checkpoint() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.checkpoint()
}

// Mark stores a checkpoint and returns its sequence. A reader that has come to it has all that was published before.
func (w *Writer) Mark() (uint64, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.checkpoint()
	return w.batch.last, err
}

// CheckpointCommand is Checkpoint after an action that reading the binlog again would not repeat.
// A loss that reaches back before it halts the sources.
func (w *Writer) CheckpointCommand() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.commands++
	return w.checkpoint()
}

// CheckpointSubject returns the subject of an instance's checkpoints.
func CheckpointSubject(instance string) string { return LogSubject(instance, checkpointKind) }

// FenceSubject returns the subject of the record with which each writer begins.
func FenceSubject(instance string) string { return LogSubject(instance, fenceKind) }

func (w *Writer) checkpoint() error {
	if err := w.failed(w.sendPack()); err != nil {
		return err
	}
	cursors, err := w.encodeCursors()
	if err != nil {
		return w.failed(err)
	}
	w.number++
	lacksCursor := func(source string) bool { return w.cursors[source] == nil }
	msg := nats.NewMsg(CheckpointSubject(w.options.Instance))
	msg.Data, err = json.Marshal(record{
		Format: formatVersion, Epoch: w.options.Epoch, Written: w.written, Number: w.number, Commands: w.commands, storedCursors: cursors,
		Head: w.head, Gaps: w.gaps, Found: w.found, Emptied: w.emptied && slices.ContainsFunc(w.options.Sources, lacksCursor),
	})
	if err != nil {
		return w.failed(err)
	}
	size, err := w.batch.commit(w.failure, msg)
	w.count(size)
	if w.moved = false; err != nil {
		return w.failed(err)
	}
	for source, c := range w.cursors {
		w.setStatus(func() { w.storedSchemas[source] = c.Schema })
	}
	w.settled()
	w.recent = append(w.recent, storedAt{w.batch.last, time.Now()})
	return w.failed(w.options.HighWater.stored(w.created, w.options.Epoch, w.batch.last, w.commands))
}

// settled returns the newest of this writer's checkpoints that is old enough to survive a power cut, or 0.
func (w *Writer) settled() uint64 {
	for len(w.recent) > 1 && time.Since(w.recent[1].time) >= settleTime {
		w.recent = w.recent[1:]
	}
	if len(w.recent) == 0 || time.Since(w.recent[0].time) < settleTime {
		return 0
	}
	return w.recent[0].sequence
}
