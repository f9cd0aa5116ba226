// Package letters counts, replays and discards the dead letters of an instance.
package letters

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/schema"
)

// MaxPerRequest is the most in one request, and so the most that a crash can leave to be replayed twice.
const MaxPerRequest = 500

// Request names dead letters by their IDs.
type Request struct {
	IDs []uint64 `json:"ids"`
	// Original replays each change as it was, and not its row as it is now.
	Original bool `json:"original,omitempty"`
}

// Keeper looks after an instance's dead letters, for one term of its leader.
type Keeper struct {
	Sources *runner.Group
	Sinks   *mirror.Set

	// settling keeps two operators from working on one letter at once.
	settling sync.Mutex
	counting sync.Mutex
	counter  deadletter.Counter
	counted  bool
	waiting  atomic.Uint64
}

// Waiting returns the last count of the letters that are neither replayed nor discarded.
func (k *Keeper) Waiting() uint64 { return k.waiting.Load() }

// Count renews that count. It asks NATS nothing while there can be no letters.
func (k *Keeper) Count(ctx context.Context) {
	k.counting.Lock()
	defer k.counting.Unlock()
	wroteAny := func(r *runner.Runner) bool { return r.Stats.DeadLetters.Load() > 0 }
	if k.counted && k.Waiting() == 0 && !slices.ContainsFunc(k.Sources.Runners, wroteAny) {
		return
	}
	if count, err := k.counter.Count(ctx, k.Sources.JetStream, k.Sources.Instance); err == nil { // or else the older count stays
		k.waiting.Store(count)
		k.counted = true
	}
}

// Recount is Count for after letters were removed. It relies on nothing that was counted before.
func (k *Keeper) Recount(ctx context.Context) {
	k.counting.Lock()
	k.counter, k.counted = deadletter.Counter{}, false
	k.counting.Unlock()
	k.Count(ctx)
}

// settle stores a receipt for the letters that work does not leave waiting.
func (k *Keeper) settle(ctx context.Context, ids []uint64, work func(*deadletter.Box, []uint64) (map[uint64]string, error)) (map[uint64]string, error) {
	if len(ids) == 0 || len(ids) > MaxPerRequest {
		return nil, fmt.Errorf("name 1 to %d dead letters", MaxPerRequest)
	}
	k.settling.Lock()
	defer k.settling.Unlock()
	slices.Sort(ids)
	ids = slices.Compact(ids)
	box, err := deadletter.Open(ctx, k.Sources.JetStream, k.Sources.Instance, ids[0])
	if err != nil {
		return nil, err
	}
	staying, err := work(box, ids)
	settled := slices.DeleteFunc(ids, func(id uint64) bool { return staying[id] != "" })
	if err != nil || len(settled) == 0 {
		return staying, err
	}
	receipt, err := deadletter.Receipt(k.Sources.Instance, settled)
	if err == nil {
		err = errors.Join(k.Sources.Writer.Publish(ctx, receipt), k.Sources.Writer.CheckpointCommand())
	}
	k.Recount(ctx)
	return staying, err
}

// Discard removes letters, and returns why some of them stay.
func (k *Keeper) Discard(ctx context.Context, r Request) (map[uint64]string, error) {
	return k.settle(ctx, r.IDs, func(box *deadletter.Box, ids []uint64) (map[uint64]string, error) {
		staying := map[uint64]string{}
		for _, id := range ids {
			if err := box.Check(ctx, id); err != nil {
				staying[id] = err.Error()
			}
		}
		return staying, box.Erase(ctx, ids)
	})
}

// Erase removes the saved copies of a table's letters, or of those from before a time if that is set.
// It returns the IDs of those that the stream may hold.
func (k *Keeper) Erase(ctx context.Context, table schema.Name, before time.Time) (ids []uint64, err error) {
	k.settling.Lock()
	defer k.settling.Unlock()
	box, err := deadletter.Open(ctx, k.Sources.JetStream, k.Sources.Instance, 0)
	if err != nil {
		return nil, err
	}
	letter, err := box.First(ctx, 0)
	for ; err == nil && letter != nil; letter, err = box.First(ctx, letter.ID+1) {
		if letter.Table.Name == table && (before.IsZero() || letter.Time.Before(before)) {
			ids = append(ids, letter.ID)
		}
	}
	if err != nil {
		return nil, err
	}
	return ids, box.Erase(ctx, ids)
}
