package api

import (
	"cmp"
	"context"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/inspect/tail"
)

const maxPatternBytes = 1000

func (s *Server) tail(ctx context.Context, c *call) (any, error) {
	var count uint64
	if err := c.number("count", &count, 0, math.MaxInt64); err != nil {
		return nil, err
	}
	fromStart, err := strconv.ParseBool(cmp.Or(c.query("from_start"), "false"))
	if err != nil {
		return nil, fail(Invalid, "from_start must be true or false")
	}
	since, err := parseTime("since", c.query("since"))
	if err != nil {
		return nil, err
	}
	if fromStart && !since.IsZero() {
		return nil, fail(Invalid, "give since or from_start, not both")
	}
	if len(c.query("table")) > maxPatternBytes {
		return nil, fail(Invalid, "table is longer than the limit of %d bytes", maxPatternBytes)
	}
	found, err := s.find(ctx, c.name)
	if err != nil {
		return nil, err
	}
	var formats []string
	for _, output := range found.Outputs {
		formats = append(formats, output.Format)
	}
	events := c.events()
	follower := tail.Follower{
		JetStream: s.Gateway.JetStream, Instance: c.name, FromStart: fromStart, From: since, Since: time.Now(),
		// A send that fails ends the request's context.
		Notify:   func(text string) { _ = events.send(Event{Type: "notice", Message: text}) },
		OnFollow: func(string) { _ = events.send(Event{Type: "ready"}) },
	}
	selector := tail.Selector{Pattern: tail.NewPattern(c.query("table")), Readers: tail.NewReaders(s.Gateway.NewFormat, formats), Notify: follower.Notify}
	var sent uint64
	err = follower.Follow(ctx, func(m tail.Message) error {
		for entry := range selector.Select(m) {
			e := Event{Type: "change", Subject: m.Subject, Change: entry.Change, Routed: entry.Routed(), Replay: m.Replay, Emit: entry.Emit()}
			if m.Emitted {
				e.Type = "emit"
			}
			if err := events.send(e); err != nil {
				return err
			}
			if sent++; sent == count {
				return tail.ErrEnough
			}
		}
		return nil
	})
	if errors.Is(err, tail.ErrEnough) {
		err = nil
	}
	return nil, err
}
