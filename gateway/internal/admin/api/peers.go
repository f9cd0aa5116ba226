package api

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
)

// peerTimeout is how long a listing waits for a gateway that may have died.
const peerTimeout = 2 * time.Second

var errGone = fault.Unavailable.Errorf("has gone: try again")

// question is something that only one gateway knows of itself.
type question[Request, Reply any] struct {
	command control.Command[Request, Reply]
	answer  func(*Server, context.Context, Request) (Reply, error)
}

var (
	askView       = question[string, view]{"view", (*Server).ownView}
	askLogs       = question[logFilter, []LogRecord]{"logs", (*Server).ownLogs}
	askDefinition = question[string, Definition]{"definition", (*Server).ownDefinition}
	askCheck      = question[string, Findings]{"check", (*Server).ownCheck}
	askTrial      = question[moduleTrial, moduleRefusal]{"trial", (*Server).ownTrial}
	askErase      = question[string, struct{}]{"erase", (*Server).ownErase}
)

// peerAddress stands in a command for an instance's name, which cannot begin so.
func peerAddress(gateway string) string { return "%" + hex.EncodeToString([]byte(gateway)) }

// AnswerPeers answers the other gateways until ctx ends.
func (s *Server) AnswerPeers(ctx context.Context) error {
	h := control.Handlers{}
	askView.handle(s, h)
	askLogs.handle(s, h)
	askDefinition.handle(s, h)
	askCheck.handle(s, h)
	askTrial.handle(s, h)
	askErase.handle(s, h)
	return control.Serve(ctx, s.nc, peerAddress(s.Gateway.ID), h)
}

func (q question[Request, Reply]) handle(s *Server, h control.Handlers) {
	q.command.Handle(h, func(ctx context.Context, r Request) (Reply, error) { return q.answer(s, ctx, r) })
}

// of asks one gateway. This one answers even while NATS is away.
func (q question[Request, Reply]) of(ctx context.Context, s *Server, gateway string, r Request) (Reply, error) {
	if gateway == s.Gateway.ID {
		return q.answer(s, ctx, r)
	}
	reply, err := q.command.Call(ctx, s.nc, peerAddress(gateway), r)
	if errors.Is(err, control.ErrNoLeader) {
		err = fmt.Errorf("the gateway %s %w", gateway, errGone)
	}
	return reply, err
}

type answer[Reply any] struct {
	gateway string
	reply   Reply
	err     error
}

// ofAll asks every gateway at once, and returns the answers in the order of their names.
func (q question[Request, Reply]) ofAll(ctx context.Context, s *Server, r Request) []answer[Reply] {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	gateways := append(s.Gateway.Roster.Peers(), s.Gateway.ID)
	slices.Sort(gateways)
	answers := make([]answer[Reply], len(gateways))
	var asking sync.WaitGroup
	for i, gateway := range gateways {
		asking.Go(func() {
			reply, err := q.of(ctx, s, gateway, r)
			answers[i] = answer[Reply]{gateway, reply, err}
		})
	}
	asking.Wait()
	return answers
}
