package stream

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
)

const (
	// Trimming starts a little before the limit, so that reading need not pause, and frees a tenth.
	trimFromPercent, trimToPercent = 95, 90
	trimRetryDelay                 = 250 * time.Millisecond
	trimFailureDelay               = time.Second
	trimTimeout                    = time.Minute
	// settleTime is how old a checkpoint must be to have survived any power cut, and so to become the oldest.
	settleTime = broker.SyncInterval * 3 / 2
)

func (w *Writer) count(size int64) {
	w.written += size
	w.setStatus(func() { w.stored += size })
	if w.crowded() {
		wait.Wake(w.trimNow)
	}
}

func (w *Writer) full() bool { return w.stored >= int64(w.options.Limits.MaxBytes) }

func (w *Writer) crowded() bool {
	return w.stored >= int64(w.options.Limits.MaxBytes)/100*trimFromPercent
}

// LimitToHold returns the lowest limit at which a stream of some size is not trimmed.
func LimitToHold(size conf.Size) conf.Size { return (size/trimFromPercent + 1) * 100 }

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
		wait.Wake(w.trimNow)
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
	w.configuring.Lock()
	_, err := provision(ctx, w.options.JetStream, w.options.Instance, w.options.Replicas, &s)
	if w.configuring.Unlock(); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setStatus(func() { w.options.Limits = s.Limits })
	w.room.Broadcast()
	wait.Wake(w.trimNow)
	return nil
}

func (w *Writer) keepTrimmed(ctx context.Context) error {
	var reported string
	for {
		holder, err := w.trim(ctx)
		w.mu.Lock()
		if err != nil && ctx.Err() == nil && fmt.Sprint(w.trimError) != err.Error() {
			w.options.Log.Warn("cannot trim the stream", "reason", err)
		}
		w.setStatus(func() { w.trimError = err })
		crowded, maxAge := w.crowded(), w.options.Limits.MaxAge
		if !w.full() {
			holder = ""
			w.room.Broadcast()
			if w.moved {
				wait.Wake(w.wake)
			}
		}
		w.mu.Unlock()
		if holder != reported && err == nil {
			reported = holder
			w.options.OnFull(holder)
		}
		delay, sooner := min(max(maxAge/10, trimRetryDelay), time.Minute), w.trimNow
		switch {
		case crowded && err != nil:
			delay, sooner = trimFailureDelay, nil
		case crowded:
			delay, sooner = trimRetryDelay, nil
		}
		if !wait.AtMost(ctx, delay, sooner) {
			return nil
		}
	}
}

// trim removes what the limits need gone and consumers allow. It names the consumer that allowed less.
func (w *Writer) trim(ctx context.Context) (holder string, err error) {
	ctx, cancel := context.WithTimeout(ctx, trimTimeout)
	defer cancel()
	w.removing.Lock()
	defer w.removing.Unlock()
	excess, limits, err := w.excess(ctx)
	if err != nil {
		return "", err
	}
	info, err := w.audit(ctx)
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
	readers, err := w.log.readers(ctx, state.LastSeq)
	if err != nil && limits.WhenFull != "drop" {
		return "", err
	}
	w.mu.Lock()
	newest := w.settled()
	w.mu.Unlock()
	if limits.WhenFull != "drop" {
		newest = min(newest, readers.floor+1)
		if keep == 0 || keep > readers.floor+1 {
			holder = readers.slowest
		}
	}
	oldest, _, err := w.log.search(ctx, state, func(c record) bool {
		return c.sequence <= newest && (keep == 0 || c.sequence <= keep || limits.MaxAge > 0 && c.stored.Before(expiry))
	})
	if err != nil {
		return "", err
	}
	return holder, cmp.Or(w.trimBefore(ctx, info, oldest, readers), w.remeasure(ctx))
}

// trimBefore removes all before a checkpoint, or as much of that as BeforeTrim allows.
func (w *Writer) trimBefore(ctx context.Context, info *jetstream.StreamInfo, before uint64, readers readers) error {
	var refusal error
	if before > info.State.FirstSeq && w.options.BeforeTrim != nil {
		var allowed uint64
		if allowed, refusal = w.options.BeforeTrim(ctx, before); refusal != nil {
			checkpoint, err := w.log.checkpointBefore(ctx, allowed+1)
			if before = checkpoint.sequence; err != nil {
				return err
			}
		}
	}
	if before <= info.State.FirstSeq {
		return refusal
	}
	err := w.announceTrim(ctx, info, before, readers)
	if err == nil {
		err = w.log.stream.Purge(ctx, jetstream.WithPurgeSequence(before))
	}
	if err == nil {
		_, err = w.audit(ctx)
	}
	return cmp.Or(err, refusal)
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
	info, err := w.log.info(ctx)
	if err != nil {
		return 0, err
	}
	oldest, err := w.log.checkpointFrom(ctx, max(info.State.FirstSeq, 1))
	if err != nil {
		return 0, err
	}
	objects, err := w.log.trimObjects(ctx, func(name string, sequence uint64) (bool, error) {
		return sequence >= info.State.FirstSeq || name == oldest.Base, nil
	})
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
