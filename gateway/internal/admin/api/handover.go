package api

import (
	"context"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

const handoverPoll = 20 * time.Millisecond

// HandoverRequest names the gateway that is to lead, or none for the least loaded standby.
type HandoverRequest struct {
	To string `json:"to,omitempty"`
}

// Handover is an instance under its new leader.
type Handover struct {
	Leader string       `json:"leader"`
	State  status.State `json:"state"`
}

func (s *Server) handOver(ctx context.Context, c *call, request HandoverRequest) (any, error) {
	to, err := instance.HandoverCommand.Call(ctx, s.nc, c.name, request.To)
	if err != nil {
		return nil, err
	}
	c.note("to", to)
	for {
		// A leader that is leaving may take the question and never answer.
		found, err := instance.StatusCommand.CallWithin(ctx, time.Second, s.nc, c.name, struct{}{})
		if err == nil && found.Leader == to && found.State != status.Starting {
			return Handover{to, found.State}, nil
		}
		if !wait.For(ctx, handoverPoll) {
			return nil, fail(Unavailable, "%s has not taken %s over: see its log", to, c.name)
		}
	}
}
