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
	if len(c.query("table")) > maxPatternBytes {
		return nil, fail(Invalid, "table is longer than the limit of %d bytes", maxPatternBytes)
	}
	if _, err := s.find(ctx, c.name); err != nil {
		return nil, err
	}
	pattern, events := tail.NewPattern(c.query("table")), c.events()
	follower := tail.Follower{
		JetStream: s.Gateway.JetStream, Instance: c.name, FromStart: fromStart, Since: time.Now(),
		// A send that fails ends the request's context.
		Notify:   func(text string) { _ = events.send(Event{Type: "notice", Message: text}) },
		OnFollow: func(string) { _ = events.send(Event{Type: "ready"}) },
	}
	var sent uint64
	err = follower.Follow(ctx, func(_, subject string, payload []byte) error {
		for change := range pattern.Select(subject, payload) {
			if err := events.send(Event{Type: "change", Subject: subject, Change: change}); err != nil {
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
