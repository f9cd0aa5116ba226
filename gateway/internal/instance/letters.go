package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/control"
	"github.com/sluice-cdc/sluice/gateway/internal/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/halt"
	"github.com/sluice-cdc/sluice/gateway/internal/lookup"
	"github.com/sluice-cdc/sluice/gateway/internal/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// ReplayCommand takes dead letters, by their IDs, through the current chain. It replies with why some stay.
const ReplayCommand control.Command[[]uint64, map[uint64]string] = "replay"

// MaxReplay is the most letters in one ReplayCommand, and so the most that a crash can leave to be replayed twice.
const MaxReplay = 100

// replayedLetter is the Sluice-Replay of what comes of a dead letter.
const replayedLetter = "dead-letter"

func (s *session) replay(ctx context.Context, ids []uint64) (staying map[uint64]string, err error) {
	if len(ids) == 0 || len(ids) > MaxReplay {
		return nil, fmt.Errorf("name 1 to %d dead letters", MaxReplay)
	}
	s.replaying.Lock()
	defer s.replaying.Unlock()
	slices.Sort(ids)
	box, err := deadletter.Open(ctx, s.gateway.JetStream, s.name, ids[0])
	if err != nil {
		return nil, err
	}
	p := s.plans.Acquire()
	defer p.Release()
	staying = map[uint64]string{}
	var replayed []uint64
	for _, id := range slices.Compact(ids) {
		if err := halt.Contain(func() error { return s.replayLetter(ctx, p, box, id) }); err != nil {
			staying[id] = plugin.Reason(err)
		} else {
			replayed = append(replayed, id)
		}
	}
	if len(replayed) == 0 {
		return staying, nil
	}
	receipt, err := deadletter.Receipt(s.name, replayed)
	if err == nil {
		err = errors.Join(s.writer.Publish(ctx, receipt), s.writer.Sync())
	}
	if err == nil {
		s.log.Info("replayed dead letters on the operator's orders", "count", len(replayed), "chain", p.Version)
	}
	return staying, err
}

// replayLetter publishes to every output that missed the change, or to none.
func (s *session) replayLetter(ctx context.Context, p *plan.Plan, box *deadletter.Box, id uint64) error {
	letter, err := box.Get(ctx, id)
	if err != nil {
		return err
	}
	if m := s.members[letter.Source]; m != nil {
		ctx = lookup.On(ctx, m.lookups)
	}
	route, err := p.Open(ctx, letter.Table, func(ctx context.Context, prefix string, shape *change.Table) (int, error) {
		const earliest = 0 // so that the shape is looked for among all that the source gave
		return s.shapes.Version(ctx, prefix, &shape.Table, letter.Source, earliest)
	})
	if err != nil {
		return err
	}
	route.Legs = slices.DeleteFunc(route.Legs, func(leg plan.Leg) bool {
		return letter.Output != "" && p.Outputs[leg.Output].Prefix != letter.Output
	})
	if len(route.Legs) == 0 || !p.Captures(letter.Table.Name) {
		return fmt.Errorf("no output that missed it takes %s any more", letter.Table.Name)
	}
	txn, batch := letter.Changes()
	renderings, err := pipeline.Render(ctx, p, route, txn, batch)
	for i := 0; err == nil && i < len(renderings); i++ {
		err = s.publishAlone(ctx, p.Version, txn, renderings[i])
	}
	return err
}

// publishAlone publishes messages as a whole transaction that moves no cursor.
func (s *session) publishAlone(ctx context.Context, chain string, txn *change.Txn, r pipeline.Rendering) error {
	sealable := func(m format.Message) bool { return !m.Raw }
	for i, m := range r.Messages {
		if sealable(m) {
			place := format.Place{First: !slices.ContainsFunc(r.Messages[:i], sealable), Last: !slices.ContainsFunc(r.Messages[i+1:], sealable)}
			m.Data = r.Output.Format.Seal(m.Data, txn, place)
		}
		err := s.writer.Publish(ctx, &stream.Message{
			Subject: m.Subject, Data: m.Data, Header: m.Header, Chain: chain, Replay: replayedLetter, Limit: int(r.Output.MaxMessageBytes),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// shelveLetters saves the waiting letters that trimming is about to remove.
func (s *session) shelveLetters(ctx context.Context, before uint64) error {
	err := deadletter.Shelve(ctx, s.gateway.JetStream, s.name, before, s.Config().Stream.MaxAge)
	if errors.Is(err, deadletter.ErrShelfFull) {
		s.log.Error("dead letters are being lost: mend the plugin and run `sluice dead-letters replay --all`", "reason", err)
		return nil
	}
	return err
}
