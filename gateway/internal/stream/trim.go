package stream

import (
	"context"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/broker"
)

const (
	// Trimming starts a little before the limit, so that reading need not pause, and frees a tenth.
	trimFromPercent, trimToPercent = 95, 90
	trimRetryDelay                 = 250 * time.Millisecond
	trimTimeout                    = time.Minute
	// settleTime is how old a checkpoint must be to have survived any power cut, and so to become the oldest.
	settleTime = broker.SyncInterval * 3 / 2
)

func (w *Writer) count(size int64) {
	w.written += size
	w.setStatus(func() { w.stored += size })
	if w.crowded() {
		signal(w.trimNow)
	}
}

func (w *Writer) full() bool { return w.stored >= int64(w.options.Limits.MaxBytes) }

func (w *Writer) crowded() bool {
	return w.stored >= int64(w.options.Limits.MaxBytes)/100*trimFromPercent
}

// awaitRoom blocks while the stream is full. It releases the lock meanwhile.
func (w *Writer) awaitRoom(ctx context.Context) error {
	if !w.full() {
		return nil
	}
	defer context.AfterFunc(ctx, w.wakeWaiters)()
	// Trimming needs a checkpoint after the newest messages.
	if w.batch.count > 0 || !w.pack.empty() {
		if err := w.checkpoint(); err != nil {
			return err
		}
	}
	for w.full() && ctx.Err() == nil && w.failure.Err() == nil {
		signal(w.trimNow)
		w.room.Wait()
	}
	return ctx.Err()
}

func (w *Writer) wakeWaiters() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.room.Broadcast()
}

// Reconfigure applies new settings to the running stream.
func (w *Writer) Reconfigure(ctx context.Context, s Settings) error {
	if _, err := provision(ctx, w.options.JetStream, w.options.Instance, w.options.Replicas, s); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setStatus(func() { w.options.Limits = s.Limits })
	w.room.Broadcast()
	signal(w.trimNow)
	return nil
}

func (w *Writer) keepTrimmed(ctx context.Context) error {
	var reported string
	for {
		holder, err := w.trim(ctx)
		if err != nil && ctx.Err() == nil {
			w.options.Log.Warn("cannot trim the stream", "reason", err)
		}
		w.mu.Lock()
		crowded, maxAge := w.crowded(), w.options.Limits.MaxAge
		if !w.full() {
			holder = ""
			w.room.Broadcast()
			if w.moved {
				signal(w.wake)
			}
		}
		w.mu.Unlock()
		if holder != reported && err == nil {
			reported = holder
			w.options.OnFull(holder)
		}
		delay, sooner := min(max(maxAge/10, trimRetryDelay), time.Minute), w.trimNow
		if crowded || err != nil {
			delay, sooner = trimRetryDelay, nil
		}
		select {
		case <-time.After(delay):
		case <-sooner:
		case <-ctx.Done():
			return nil
		}
	}
}

// trim removes what the limits need gone and consumers allow. It names the consumer that allowed less.
func (w *Writer) trim(ctx context.Context) (holder string, err error) {
	ctx, cancel := context.WithTimeout(ctx, trimTimeout)
	defer cancel()
	excess, limits, err := w.excess(ctx)
	if err != nil {
		return "", err
	}
	info, err := w.log.stream.Info(ctx)
	if err != nil {
		return "", err
	}
	state, expiry := info.State, time.Now().Add(-limits.MaxAge)
	if excess == 0 && (limits.MaxAge == 0 || state.FirstTime.After(expiry)) {
		return "", nil
	}
	keep, err := w.log.checkpointPast(ctx, state, excess)
	if err != nil {
		return "", err
	}
	floor := uint64(math.MaxUint64 - 1)
	if limits.WhenFull != "drop" {
		if floor, holder, err = w.log.acknowledged(ctx, state.LastSeq); err != nil {
			return "", err
		}
	}
	settled := time.Now().Add(-settleTime)
	oldest, _, err := w.log.search(ctx, state, func(c record) bool {
		needed := keep == 0 || c.sequence <= keep || limits.MaxAge > 0 && c.stored.Before(expiry)
		return needed && c.sequence <= floor+1 && c.stored.Before(settled)
	})
	if err != nil {
		return "", err
	}
	if keep != 0 && keep <= floor+1 {
		holder = ""
	}
	if oldest > state.FirstSeq {
		if err := w.purge(ctx, oldest); err != nil {
			return "", err
		}
	}
	return holder, w.remeasure(ctx)
}

func (w *Writer) purge(ctx context.Context, before uint64) error {
	if w.options.BeforeTrim != nil {
		if err := w.options.BeforeTrim(ctx, before); err != nil {
			return err
		}
	}
	return w.log.stream.Purge(ctx, jetstream.WithPurgeSequence(before))
}

// excess returns how many bytes are to be freed. It measures first, since an operator may have freed some.
func (w *Writer) excess(ctx context.Context) (excess int64, limits conf.Stream, err error) {
	w.mu.Lock()
	crowded := w.crowded()
	w.mu.Unlock()
	if crowded {
		err = w.remeasure(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.crowded() {
		excess = w.stored - int64(w.options.Limits.MaxBytes)/100*trimToPercent
	}
	return excess, w.options.Limits, err
}

// checkpointPast returns the first checkpoint with at least so many bytes before it, or 0. It counts from
// the oldest, so that bytes which no checkpoint knows of, as after a crash, cannot keep the stream full.
func (l log) checkpointPast(ctx context.Context, state jetstream.StreamState, bytes int64) (uint64, error) {
	oldest, err := l.checkpointFrom(ctx, max(state.FirstSeq, 1))
	if err != nil {
		return 0, err
	}
	_, next, err := l.search(ctx, state, func(c record) bool { return c.Written < oldest.Written+bytes })
	return next, err
}

// search returns the sequences of the last checkpoint that passes a test and of the one after it,
// or 0 for either that does not exist. The checkpoints that pass must all come first.
func (l log) search(ctx context.Context, state jetstream.StreamState, passes func(record) bool) (last, next uint64, err error) {
	for low, high := max(state.FirstSeq, 1), state.LastSeq; low <= high; {
		middle := low + (high-low)/2
		checkpoint, err := l.checkpointFrom(ctx, middle)
		if err != nil {
			return 0, 0, err
		}
		if checkpoint.sequence != 0 && passes(checkpoint) {
			last, low = checkpoint.sequence, checkpoint.sequence+1
		} else {
			next, high = checkpoint.sequence, middle-1
		}
	}
	return last, next, nil
}

// measure returns the size of the stream and its objects, after deleting those whose messages are gone.
func (w *Writer) measure(ctx context.Context) (int64, error) {
	info, err := w.log.stream.Info(ctx)
	if err != nil {
		return 0, err
	}
	objects, err := w.objects.trim(ctx, info.State.FirstSeq)
	return int64(info.State.Bytes) + objects, err
}

func (w *Writer) remeasure(ctx context.Context) error {
	w.mu.Lock()
	settled := w.written - w.batch.bytes
	w.mu.Unlock()
	size, err := w.measure(ctx)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	// What was in flight may be counted twice, until the next measurement.
	w.setStatus(func() { w.stored = size + w.written - settled })
	return nil
}
