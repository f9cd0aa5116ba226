package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
)

// The commands that settle dead letters. Each replies with why some of them stay.
const (
	ReplayCommand  control.Command[LettersRequest, map[uint64]string] = "replay"
	DiscardCommand control.Command[LettersRequest, map[uint64]string] = "discard"
)

// MaxLetters is the most in one request, and so the most that a crash can leave to be replayed twice.
const MaxLetters = 500

// LettersRequest names dead letters by their IDs.
type LettersRequest struct {
	IDs []uint64 `json:"ids"`
	// Original replays each change as it was, and not its row as it is now.
	Original bool `json:"original,omitempty"`
}

// letters is a session's dead letters.
type letters struct {
	// settling keeps two operators from working on one letter at once.
	settling sync.Mutex
	counting sync.Mutex
	counter  deadletter.Counter
	counted  bool
	waiting  atomic.Uint64
}

// countLetters renews the count of waiting letters. With afresh set, it relies on nothing that it counted before.
func (s *session) countLetters(ctx context.Context, afresh bool) {
	l := &s.letters
	l.counting.Lock()
	defer l.counting.Unlock()
	if afresh {
		l.counter, l.counted = deadletter.Counter{}, false
	}
	possible := !l.counted || l.waiting.Load() > 0
	for _, m := range s.members {
		possible = possible || m.stats.DeadLetters.Load() > 0
	}
	if !possible {
		return
	}
	if count, err := l.counter.Count(ctx, s.gateway.JetStream, s.name); err == nil { // or else the older count stays
		l.waiting.Store(count)
		l.counted = true
	}
}

// settleLetters stores a receipt for the letters that work does not leave waiting.
func (s *session) settleLetters(ctx context.Context, ids []uint64, work func(*deadletter.Box, []uint64) (map[uint64]string, error)) (map[uint64]string, error) {
	if len(ids) == 0 || len(ids) > MaxLetters {
		return nil, fmt.Errorf("name 1 to %d dead letters", MaxLetters)
	}
	s.letters.settling.Lock()
	defer s.letters.settling.Unlock()
	slices.Sort(ids)
	ids = slices.Compact(ids)
	box, err := deadletter.Open(ctx, s.gateway.JetStream, s.name, ids[0])
	if err != nil {
		return nil, err
	}
	staying, err := work(box, ids)
	settled := slices.DeleteFunc(ids, func(id uint64) bool { return staying[id] != "" })
	if err != nil || len(settled) == 0 {
		return staying, err
	}
	receipt, err := deadletter.Receipt(s.name, settled)
	if err == nil {
		err = errors.Join(s.writer.Publish(ctx, receipt), s.writer.CheckpointCommand())
	}
	s.countLetters(ctx, true)
	return staying, err
}

func (s *session) discard(ctx context.Context, r LettersRequest) (map[uint64]string, error) {
	return s.settleLetters(ctx, r.IDs, func(box *deadletter.Box, ids []uint64) (map[uint64]string, error) {
		staying := map[uint64]string{}
		for _, id := range ids {
			if err := box.Check(ctx, id); err != nil {
				staying[id] = err.Error()
			}
		}
		return staying, box.Erase(ctx, ids)
	})
}

// shelveLetters saves the waiting letters that trimming is about to remove.
func (s *session) shelveLetters(ctx context.Context, before uint64) (allowed uint64, err error) {
	return deadletter.Shelve(ctx, s.gateway.JetStream, s.name, before)
}
