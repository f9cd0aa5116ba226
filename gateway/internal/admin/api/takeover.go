package api

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

const takeoverPoll = time.Second

// handleUntilTakeover runs a route's handler, and stops it once the leader that it asked has gone and been replaced.
// NATS does not tell that an answer will never come, and some routes would wait for an hour.
func (s *Server) handleUntilTakeover(ctx context.Context, r route, c *call) (any, error) {
	if !r.asksLeader {
		return r.handle(s, ctx, c)
	}
	leader := s.leaderOf(c.name)
	if leader == "" || leader == s.Gateway.ID {
		return r.handle(s, ctx, c)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var replaced bool
	var watching sync.WaitGroup
	watching.Go(func() {
		for !replaced && wait.For(ctx, takeoverPoll) {
			replaced = !slices.Contains(s.Gateway.Roster.Peers(), leader) && s.leaderOf(c.name) != leader
		}
		stop()
	})
	reply, err := r.handle(s, ctx, c)
	stop()
	watching.Wait()
	switch {
	case err == nil || !replaced:
		return reply, err
	case c.change == "":
		return nil, fail(Unavailable, "the gateway %s stopped leading %s before it answered: try again", leader, c.name)
	}
	return nil, fail(Unavailable, "the gateway %s stopped leading %s before it answered, so the change may or may not have been made: check that before you try again", leader, c.name)
}

// leaderOf names the gateway that holds an instance's lease, as far as this one knows.
func (s *Server) leaderOf(name string) string {
	for _, i := range s.Instances() {
		if i.Name() == name {
			return i.Status().Leader
		}
	}
	return ""
}
