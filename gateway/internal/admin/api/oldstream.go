package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// What a definition does with a stream that is there before it. By default it goes on, if its sources can.
const (
	keepStream   = "keep"
	deleteStream = "delete"
	askOfStream  = "ask"
)

const (
	takeUpPoll    = 50 * time.Millisecond
	takeUpTimeout = time.Minute
)

// streamPlan is what must happen to a stream for a definition to run.
type streamPlan struct {
	// config has the servers that would be read.
	config *conf.Instance
	erase  bool
	// move lists the sources that begin at their start, since they cannot go on from their cursors.
	move     []string
	warnings []check.Finding
}

// planStream refuses a definition that has to say what becomes of its stream, and does not. isNew is set if no instance has its name.
func (s *Server) planStream(ctx context.Context, config *conf.Instance, request DefinitionRequest, isNew bool) (p streamPlan, _ error) {
	choice, name := request.OldStream, stream.Name(config.Name)
	p.config = config
	if !slices.Contains([]string{"", keepStream, deleteStream, askOfStream}, choice) {
		return p, fail(Invalid, "old_stream (--old-stream) is keep or delete, not %.40q", choice)
	} else if choice == deleteStream && !isNew {
		return p, fail(Invalid, "%s is in use: delete the instance first, and then create it with a new stream", name)
	}
	cursors, err := stream.Cursors(ctx, s.Gateway.JetStream, config.Name)
	if p.erase = choice == deleteStream; p.erase || errors.Is(err, jetstream.ErrStreamNotFound) {
		return p, nil
	} else if err != nil {
		return p, err
	}
	outlook := runner.Foresee(ctx, config, cursors)
	sources := slices.Sorted(maps.Keys(outlook.Stuck))
	for _, source := range outlook.Unanswered {
		p.warnings = append(p.warnings, check.Finding{
			Level: check.Warning, What: "source " + source + " did not answer, so its cursor stays where it is",
			Fix: "if it is now another server, save the definition again once it answers, and keep the stream (--old-stream keep)",
		})
	}
	p.config = runner.AtServersInUse(ctx, config, cursors)
	// Waiting helps only a server that is behind.
	canWait := !isNew && !outlook.Renamed
	switch {
	case choice == keepStream:
		p.move = sources
	case len(sources) > 0 && (!request.Force || outlook.Renamed):
		e := fail(OldStream, "%s cannot go on from the stream %s: %s.\nYou can keep the stream and read on from `source.start`, without the changes before that (--old-stream keep).",
			config.Name, name, outlook.Stuck[sources[0]])
		if e.CanForce = canWait; canWait {
			e.Message += " If the server is about to catch up, force (--force) leaves the cursor where it is."
		} else if isNew {
			e.Message += " Or, to begin anew, delete the stream with its messages and consumers (--old-stream delete)."
		}
		return p, e
	case choice == askOfStream && isNew:
		return p, fail(OldStream, "An earlier instance of this name has left the stream %s. If you keep it, reading goes on from its cursor, whatever `source.start` says.", name)
	}
	return p, nil
}

// eraseStream waits until every gateway has stopped the instance, which may have been deleted only just now.
func (s *Server) eraseStream(ctx context.Context, name string) error {
	for _, gateway := range append(s.Gateway.Roster.Peers(), s.Gateway.ID) {
		err := retry(ctx, func(ctx context.Context) error {
			_, err := askErase.of(ctx, s, gateway, name)
			if errors.Is(err, errGone) {
				return nil
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("the stream of %s was not deleted: gateway %s: %w", name, gateway, err)
		}
	}
	return s.Gateway.Erase(ctx, name)
}

func (s *Server) ownErase(_ context.Context, name string) (struct{}, error) {
	return struct{}{}, s.WhileStopped(name, func() error { return s.Gateway.EraseLocal(name) })
}

// moveToStart has sources begin as on a first run, once their leader has taken up a revision.
func (s *Server) moveToStart(ctx context.Context, config *conf.Instance, revision uint64, sources []string) error {
	for _, source := range sources {
		start := config.Sources[source].Start
		move := instance.MoveRequest{Source: source, To: targetOf(start), Confirmed: true, Force: true} // the trial has looked for halts
		err := retry(ctx, func(ctx context.Context) error {
			found, err := instance.StatusCommand.CallWithin(ctx, peerTimeout, s.nc, config.Name, struct{}{})
			if err == nil && found.Revision < revision {
				err = fault.Unavailable.Errorf("its leader has not taken the definition up")
			}
			if err == nil {
				_, err = instance.MoveCommand.Call(ctx, s.nc, config.Name, move)
			}
			return err
		})
		if err == nil && start.At == "snapshot" {
			_, err = instance.SnapshotStartCommand.Call(ctx, s.nc, config.Name, instance.SnapshotRequest{Source: source})
		}
		if err != nil {
			return fmt.Errorf("the definition is stored, but %s has not begun at its start: %w; see `sluice status`", source, err)
		}
	}
	return nil
}

// targetOf writes a start as `sluice cursor set` takes it.
func targetOf(start conf.Start) string {
	switch {
	case start.At == "snapshot":
		return "now"
	case start.File != "":
		return fmt.Sprintf("%s:%d", start.File, start.Offset)
	case start.Age != 0:
		return start.Age.String()
	case !start.Time.IsZero():
		return start.Time.Format(time.RFC3339Nano)
	}
	return start.At + start.GTID
}

// retry repeats a step while the gateways are still starting or stopping an instance.
func retry(ctx context.Context, step func(context.Context) error) error {
	patience, cancel := context.WithTimeout(ctx, takeUpTimeout)
	defer cancel()
	for {
		err := step(ctx)
		if err == nil || classify(err).Code != Unavailable || !wait.For(patience, takeUpPoll) {
			return err
		}
	}
}
