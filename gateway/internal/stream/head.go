package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// trimmedKey is in the stream's metadata, where any reader finds it.
const trimmedKey = "sluice.trimmed_since"

// head says what has been removed from the beginning of a stream.
type head struct {
	// First is where the stream may begin. It is stored before each trim, so a later beginning is a loss. Format 1 has none.
	First uint64 `json:"first"`
	// UnreadBefore is set once changes were removed that no durable consumer had acknowledged. They were stored before it.
	UnreadBefore time.Time `json:"unread_before,omitzero"`
}

// TrimmedSince returns when changes were first removed from a stream, or the zero time. A reader that began later lacks some.
func TrimmedSince(info *jetstream.StreamInfo) time.Time {
	since, _ := time.Parse(time.RFC3339Nano, info.Config.Metadata[trimmedKey])
	return since
}

// markTrimmed changes the stream's settings only once in its life: NATS loses a stream if it dies while it stores those.
func (w *Writer) markTrimmed(ctx context.Context) error {
	w.configuring.Lock()
	defer w.configuring.Unlock()
	info, err := w.log.info(ctx)
	if err != nil || !TrimmedSince(info).IsZero() {
		return err
	}
	metadata := map[string]string{trimmedKey: time.Now().UTC().Format(time.RFC3339Nano)}
	maps.Copy(metadata, info.Config.Metadata)
	info.Config.Metadata = metadata
	if _, err := w.log.js.UpdateStream(ctx, info.Config); err != nil {
		return fmt.Errorf("note in the stream's metadata that it is trimmed: %w", err)
	}
	return nil
}

// announceTrim tells readers, the operator and the next writer that all before a checkpoint is about to go.
func (w *Writer) announceTrim(ctx context.Context, info *jetstream.StreamInfo, before uint64, readers readers) error {
	outputs, err := w.log.outputsBefore(ctx, info, before)
	if err == nil && len(outputs) > 0 {
		err = w.markTrimmed(ctx)
	}
	if err != nil {
		return err
	}
	var unread []string
	for _, subjects := range outputs {
		if !readers.read(subjects) {
			unread = append(unread, "changes on "+subjects+" were trimmed, and no durable consumer has read them: create the consumer, then take a snapshot")
		}
	}
	if len(outputs) > 0 && readers.slowest != "" && before > readers.floor+1 {
		unread = append(unread, "changes were trimmed that consumer "+readers.slowest+" had not acknowledged: take a snapshot to make up for them")
	}
	checkpoint, err := w.log.checkpointFrom(ctx, before)
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.setStatus(func() {
		if w.head.First = max(w.head.First, before); len(unread) > 0 {
			w.head.UnreadBefore = checkpoint.stored
		}
	})
	err = w.checkpoint()
	if w.mu.Unlock(); err == nil {
		w.reportOnce(unread...)
	}
	return err
}

// outputsBefore returns the subjects of each output that has a message before a sequence.
func (l log) outputsBefore(ctx context.Context, info *jetstream.StreamInfo, before uint64) (outputs []string, err error) {
	for _, subjects := range info.Config.Subjects {
		msg, err := l.stream.GetMsg(ctx, max(info.State.FirstSeq, 1), jetstream.WithGetMsgSubject(subjects))
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, err
		}
		if err == nil && msg.Sequence < before && subjects != LogSubject(l.instance, ">") {
			outputs = append(outputs, subjects)
		}
	}
	return outputs, nil
}

func (w *Writer) reportOnce(texts ...string) {
	for _, text := range texts {
		if !w.reported[text] {
			w.reported[text] = true
			w.options.OnRemoved(text)
		}
	}
}
