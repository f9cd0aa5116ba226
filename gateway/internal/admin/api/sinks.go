package api

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/schema"
)

// RecopyRequest names some of a sink's tables as they are published, or none for all.
type RecopyRequest struct {
	Tables []schema.Name `json:"tables,omitempty"`
}

// Recopied counts the tables that are to be copied again.
type Recopied struct {
	Tables int `json:"tables"`
}

func (s *Server) listSinks(ctx context.Context, c *call) (any, error) {
	found, err := s.find(ctx, c.name)
	return list(found.Sinks), err
}

func (s *Server) showSink(ctx context.Context, c *call) (any, error) {
	name, err := c.sink()
	if err != nil {
		return nil, err
	}
	found, err := s.find(ctx, c.name)
	if err != nil {
		return nil, err
	}
	return pickSink(found.Sinks, c.name, name)
}

func (c *call) sink() (string, error) {
	name := c.request.PathValue("sink")
	return name, c.noteSink(name)
}

// noteSink refuses what cannot be a sink's name.
func (c *call) noteSink(name string) error {
	if !validName.MatchString(name) { // not quoted, since it may be a URL with its password
		return fail(Invalid, "that is not the name of a sink: `sluice sink list` shows the names")
	}
	c.note("sink", name)
	return nil
}

func pickSink(sinks []mirror.Status, instance, name string) (mirror.Status, error) {
	var names []string
	for _, sink := range sinks {
		if sink.Name == name {
			return sink, nil
		}
		names = append(names, sink.Name)
	}
	if len(names) == 0 {
		return mirror.Status{}, fail(NotFound, "%s has no sink %s, nor any other", instance, name)
	}
	return mirror.Status{}, fail(NotFound, "%s has no sink %s; name one of: %s", instance, name, strings.Join(names, ", "))
}

// switchSink makes the handler that pauses or resumes a sink, and then shows it.
func switchSink(command control.Command[instance.SinkRequest, struct{}]) func(*Server, context.Context, *call) (any, error) {
	return func(s *Server, ctx context.Context, c *call) (any, error) {
		name, err := c.sink()
		if err != nil {
			return nil, err
		}
		if _, err := command.Call(ctx, s.nc, c.name, instance.SinkRequest{Sink: name}); err != nil {
			return nil, err
		}
		found, err := instance.StatusCommand.Call(ctx, s.nc, c.name, struct{}{})
		if err != nil {
			return nil, err
		}
		return pickSink(found.Sinks, c.name, name)
	}
}

func (s *Server) recopy(ctx context.Context, c *call, request RecopyRequest) (any, error) {
	name, err := c.sink()
	if err != nil {
		return nil, err
	}
	c.note("tables", shorten(fmt.Sprint(request.Tables)))
	if err := requireTables(request.Tables...); err != nil {
		return nil, err
	}
	count, err := instance.SinkRecopyCommand.Call(ctx, s.nc, c.name, instance.SinkRequest{Sink: name, Tables: request.Tables})
	return Recopied{count}, err
}
