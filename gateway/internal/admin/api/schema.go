package api

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/schema"
)

// maxTimeline is the most changes in the history of all tables.
const maxTimeline = 500

// archive returns the history of the source in the query, and its version at the stored cursor.
func (s *Server) archive(ctx context.Context, c *call) (a history.Archive, version int, err error) {
	cursors, err := stream.Cursors(ctx, s.Gateway.JetStream, c.name)
	if err != nil {
		return a, 0, err
	}
	source := c.query("source")
	if cursors[source] == nil {
		// The cursors cannot tell which sources there are: a member that has never answered has none.
		if source, err = s.member(ctx, c.name, source); err != nil {
			return a, 0, err
		}
	}
	if cursors[source] == nil {
		return a, 0, fail(Unavailable, "%s has not read its source %s yet: see why with `sluice status`", c.name, source)
	}
	return history.Archive{Store: s.Gateway.Store, Instance: c.name, Source: source}, cursors[source].Schema, nil
}

// member returns the source that a request means. Only an instance with one source may leave it unnamed.
func (s *Server) member(ctx context.Context, name, given string) (string, error) {
	found, err := s.find(ctx, name)
	if err != nil {
		return "", err
	}
	var names []string
	for _, source := range found.Sources {
		if source.Name == given || given == "" && len(found.Sources) == 1 {
			return source.Name, nil
		}
		names = append(names, source.Name)
	}
	if len(names) == 0 {
		return "", control.ErrNoLeader
	}
	return "", fail(Invalid, "name one of the sources of %s (--member): %s", name, strings.Join(names, ", "))
}

// history loads the archive at a position, or if that is empty at the stored cursor.
func (s *Server) history(ctx context.Context, c *call, at string) (*history.History, error) {
	archive, version, err := s.archive(ctx, c)
	if err != nil {
		return nil, err
	}
	if at == "" {
		return archive.Load(ctx, version)
	}
	moment, err := history.ParseMoment(at)
	if err != nil {
		return nil, fail(Invalid, "%v", err)
	}
	return archive.LoadAt(ctx, moment, version)
}

func (c *call) table() schema.Name {
	return schema.Name{Schema: c.query("schema"), Table: c.query("table")}
}

func requireTables(names ...schema.Name) error {
	if slices.ContainsFunc(names, func(name schema.Name) bool { return name.Schema == "" || name.Table == "" }) {
		return fail(Invalid, "name a table with both schema and table")
	}
	return nil
}

// captured returns the tables that an instance captures, as they are at the stored cursor.
func (s *Server) captured(ctx context.Context, c *call) (tables []*schema.Table, err error) {
	h, err := s.history(ctx, c, "")
	if err != nil {
		return nil, err
	}
	found, err := s.find(ctx, c.name)
	if err != nil {
		return nil, err
	}
	if found.Chain == "" {
		return nil, control.ErrNoLeader
	}
	captures, err := (&plan.Builder{Instance: c.name, Store: s.Gateway.Store}).RecallCaptures(ctx, found.Chain)
	if err != nil {
		return nil, err
	}
	for table := range h.Catalog().Tables() {
		if !table.Sequence && captures(table.Name) {
			tables = append(tables, table)
		}
	}
	return tables, nil
}

func (s *Server) listTables(ctx context.Context, c *call) (any, error) {
	tables, err := s.captured(ctx, c)
	names := make([]schema.Name, len(tables))
	for i, table := range tables {
		names[i] = table.Name
	}
	return names, err
}

func (s *Server) showTables(ctx context.Context, c *call) (any, error) {
	tables, err := s.captured(ctx, c)
	return DescribeTables(tables), err
}

func (s *Server) showTable(ctx context.Context, c *call) (any, error) {
	if err := requireTables(c.table()); err != nil {
		return nil, err
	}
	h, err := s.history(ctx, c, c.query("at"))
	if err != nil {
		return nil, err
	}
	table := h.Catalog().Table(c.table())
	if table == nil {
		return nil, fail(NotFound, "there is no table %s at that position; `sluice schema history %[1]s` lists what is known of it", c.table())
	}
	return describeTable(table), nil
}

func (s *Server) listRevisions(ctx context.Context, c *call) (any, error) {
	archive, version, err := s.archive(ctx, c)
	if err != nil {
		return nil, err
	}
	if c.table() == (schema.Name{}) {
		revisions, err := archive.Timeline(ctx, version, maxTimeline)
		return describeRevisions(revisions), err
	}
	if err := requireTables(c.table()); err != nil {
		return nil, err
	}
	revisions, err := archive.Revisions(ctx, c.table(), version)
	if err == nil && len(revisions) == 0 {
		err = fail(NotFound, "the history holds nothing of %s: check the name and its letter case", c.table())
	}
	return describeRevisions(revisions), err
}

func (s *Server) resync(ctx context.Context, c *call, request instance.ResyncRequest) (any, error) {
	if err := requireTables(request.Table); err != nil {
		return nil, err
	}
	c.note("table", request.Table.String())
	table, err := instance.ResyncCommand.Call(ctx, s.nc, c.name, request)
	return describeTable(table), err
}

// Shape is the columns that a message's version stands for.
type Shape struct {
	Output string `json:"output"`
	schema.Name
	Version int      `json:"version"`
	Key     []string `json:"key"`
	Columns []Column `json:"columns"`
}

func (s *Server) showShape(ctx context.Context, c *call) (any, error) {
	var version uint64
	name := c.table()
	if err := errors.Join(requireTables(name), c.number("version", &version, 1, math.MaxInt32)); err != nil {
		return nil, err
	}
	prefixes, err := s.prefixes(ctx, c)
	if err != nil {
		return nil, err
	}
	shapes := &history.Shapes{Store: s.Gateway.Store, Instance: c.name}
	for _, prefix := range prefixes {
		// Each output numbers its own versions, so the output is chosen before the version.
		shape, err := shapes.Get(ctx, prefix, name.Schema, name.Table, 0)
		if errors.Is(err, store.ErrNotFound) {
			continue
		}
		newest := shape.Version
		if err == nil && version != 0 {
			shape, err = shapes.Get(ctx, prefix, name.Schema, name.Table, int(version))
		}
		if errors.Is(err, store.ErrNotFound) {
			err = fail(NotFound, "%s has no version %d of %s: the newest is %d", prefix, version, name, newest)
		}
		return describeShape(prefix, name, shape), err
	}
	return nil, fail(NotFound, "no such output of %s has published %s: write the name as its messages do", c.name, name)
}

// prefixes returns the output in the query, which may be one that has gone, or else all of the instance's.
func (s *Server) prefixes(ctx context.Context, c *call) (prefixes []string, err error) {
	if named := c.query("output"); named != "" {
		return []string{named}, nil
	}
	found, err := s.find(ctx, c.name)
	for _, output := range found.Outputs {
		prefixes = append(prefixes, output.Prefix)
	}
	return prefixes, err
}

func describeShape(prefix string, name schema.Name, stored history.Shape) Shape {
	shape := Shape{Output: prefix, Name: name, Version: stored.Version, Key: []string{}, Columns: []Column{}}
	for _, column := range stored.Table.Columns {
		shape.Columns = append(shape.Columns, Column{Name: column.Name, Type: column.Type, Nullable: column.Nullable})
	}
	for _, at := range stored.Table.Key {
		shape.Key = append(shape.Key, shape.Columns[at].Name)
	}
	return shape
}
