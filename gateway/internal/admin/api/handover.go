package api

import (
	"context"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/instance"
)

const handoverPoll = 20 * time.Millisecond

// HandoverRequest names the gateway that is to lead, or none for the least loaded standby.
type HandoverRequest struct {
	To string `json:"to,omitempty"`
}

// Handover is an instance under its new leader.
type Handover struct {
	Leader string         `json:"leader"`
	State  instance.State `json:"state"`
}

func (s *Server) handOver(ctx context.Context, c *call) (any, error) {
	var request HandoverRequest
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	to, err := instance.HandoverCommand.Call(ctx, s.nc, c.name, request.To)
	if err != nil {
		return nil, err
	}
	c.note("to", to)
	for {
		// A leader that is leaving may take the question and never answer.
		asking, cancel := context.WithTimeout(ctx, time.Second)
		status, err := instance.StatusCommand.Call(asking, s.nc, c.name, struct{}{})
		cancel()
		if err == nil && status.Leader == to && status.State != instance.Starting {
			return Handover{to, status.State}, nil
		}
		select {
		case <-time.After(handoverPoll):
		case <-ctx.Done():
			return nil, fail(Unavailable, "%s has not taken %s over: see its log", to, c.name)
		}
	}
}
