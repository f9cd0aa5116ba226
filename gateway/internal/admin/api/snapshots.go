package api

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/schema"
)

// Tables names some tables of a source, or all that it captures.
type Tables struct {
	Source string        `json:"source,omitempty"`
	Tables []schema.Name `json:"tables,omitempty"`
	All    bool          `json:"all,omitempty"`
}

// SnapshotRequest queues snapshots.
type SnapshotRequest struct {
	Tables
	Where string `json:"where,omitempty"`
	Rate  uint32 `json:"rate,omitempty"`
}

// CancelRequest stops the snapshots of some tables, or those with some IDs.
type CancelRequest struct {
	Tables
	IDs []string `json:"ids,omitempty"`
}

// Queued holds the IDs of new snapshots. It is empty for a snapshot of all tables.
type Queued struct {
	IDs []string `json:"ids"`
}

// Cancelled counts the snapshots that were stopped.
type Cancelled struct {
	Cancelled int `json:"cancelled"`
}

func (t Tables) request(c *call) (instance.SnapshotRequest, error) {
	c.note("tables", shorten(fmt.Sprint(t.Tables)), "all", t.All)
	request := instance.SnapshotRequest{Source: t.Source, Tables: t.Tables}
	if t.All == (len(t.Tables) > 0) {
		return request, fail(Invalid, "give either tables or all")
	}
	return request, requireTables(t.Tables...)
}

func (r CancelRequest) request(c *call) (instance.SnapshotRequest, error) {
	switch named := r.All || len(r.Tables.Tables) > 0; {
	case named == (len(r.IDs) > 0):
		return instance.SnapshotRequest{}, fail(Invalid, "give either ids, tables or all")
	case named:
		return r.Tables.request(c)
	}
	c.note("ids", shorten(fmt.Sprint(r.IDs)))
	return instance.SnapshotRequest{Source: r.Source, IDs: r.IDs}, nil
}

func (s *Server) listSnapshots(ctx context.Context, c *call) (any, error) {
	all, err := instance.SnapshotStatusCommand.Call(ctx, s.nc, c.name, struct{}{})
	for i := range all {
		if s := &all[i]; c.readOnly && s.Where != "" { // it may name a value that a plugin hides, and the server's refusal may quote it
			s.Where, s.Reason = "***", ""
		}
	}
	return list(all), err
}

func (s *Server) startSnapshots(ctx context.Context, c *call, body SnapshotRequest) (any, error) {
	request, err := body.request(c)
	if err != nil {
		return nil, err
	}
	request.Where, request.Rate = strings.TrimSpace(body.Where), int(body.Rate)
	ids, err := instance.SnapshotStartCommand.Call(ctx, s.nc, c.name, request)
	return Queued{list(ids)}, err
}

func (s *Server) cancelSnapshots(ctx context.Context, c *call, body CancelRequest) (any, error) {
	request, err := body.request(c)
	if err != nil {
		return nil, err
	}
	count, err := instance.SnapshotCancelCommand.Call(ctx, s.nc, c.name, request)
	return Cancelled{count}, err
}

func (s *Server) verify(ctx context.Context, c *call, request instance.VerifyRequest) (any, error) {
	if err := requireTables(request.Table); err != nil {
		return nil, err
	}
	if request.Sink != "" {
		if request.Output != "" {
			return nil, fail(Invalid, "give either sink or output: a sink has its own output")
		}
		if err := c.noteSink(request.Sink); err != nil {
			return nil, err
		}
	}
	if request.Repair {
		c.change = "verify_repair"
		c.note("table", request.Table.String())
	}
	id, err := instance.VerifyCommand.CallWithin(ctx, defaultTimeout, s.nc, c.name, request)
	for err == nil {
		var status instance.VerifyStatus
		status, err = instance.VerifyStatusCommand.CallWithin(ctx, defaultTimeout, s.nc, c.name, id)
		if err == nil && status.Report != nil {
			return nil, c.events().send(Event{Type: "done", Report: status.Report, Repair: status.Repair})
		} else if err == nil {
			err = c.events().send(Event{Type: "progress", SourceRows: &status.SourceRows, StreamRows: &status.StreamRows})
		}
	}
	return nil, err
}
