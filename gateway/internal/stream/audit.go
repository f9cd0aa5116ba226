package stream

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

var (
	errGapFound = errors.New("messages are missing from it")
	errPurged   = errors.New("all its checkpoints were removed")
)

// Inspect returns the stream's description. Calling it often lets a purge be told from a loss.
func (w *Writer) Inspect(ctx context.Context) (*jetstream.StreamInfo, error) {
	if !w.removing.TryLock() {
		return w.log.info(ctx)
	}
	defer w.removing.Unlock()
	return w.audit(ctx)
}

// audit accounts for what was removed since it last ran. The caller holds w.removing.
func (w *Writer) audit(ctx context.Context) (*jetstream.StreamInfo, error) {
	info, err := w.log.info(ctx)
	if err != nil {
		return nil, err
	}
	if holes := uint64(info.State.NumDeleted); holes <= w.holes && info.State.FirstSeq <= w.head.First {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.gaps.Count, w.holes = w.gaps.Count-min(w.gaps.Count, w.holes-holes), holes
		first := info.State.FirstSeq
		if repaired := w.gaps.Repaired; first >= w.gaps.Before && (len(repaired) == 0 || first >= repaired[len(repaired)-1].End) {
			w.gaps.Count, w.gaps.Repaired = 0, nil
		}
		return info, nil
	}
	if newest, err := w.log.newest(ctx, checkpointKind); err != nil {
		return nil, err
	} else if newest.sequence == 0 {
		return nil, w.failed(errPurged)
	}
	_, lost, err := w.log.listHoles(ctx, info)
	if err != nil {
		return nil, err
	}
	if lost != 0 && lost != w.gaps.LostBytes {
		return nil, w.failed(errGapFound)
	}
	if err := w.acceptRemoval(ctx, info); err != nil {
		return nil, err
	}
	w.reportOnce("messages were removed from the stream, and not by Sluice; they are not published again")
	return info, nil
}

// acceptRemoval accounts for messages that an operator has removed. The checkpoint proves that NATS has not restarted.
func (w *Writer) acceptRemoval(ctx context.Context, info *jetstream.StreamInfo) error {
	holes := uint64(info.State.NumDeleted)
	w.mu.Lock()
	w.gaps.Count = max(w.gaps.Count+holes, w.holes) - w.holes
	w.gaps.acceptAllBefore(info.State.LastSeq + 1)
	w.setStatus(func() { w.head.First = max(w.head.First, info.State.FirstSeq) })
	w.commands++
	err := w.checkpoint()
	w.mu.Unlock()
	if w.holes = holes; err != nil {
		return err
	}
	return w.markTrimmed(ctx)
}
