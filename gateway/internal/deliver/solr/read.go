package solr

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
)

const (
	getRows  = 1000
	scanRows = 5000
)

// Get also sees the documents that no commit has made searchable yet.
func (s *target) Get(ctx context.Context, t *sink.Table, ids []string) ([]sink.Row, error) {
	fields := s.prepared[t]
	if fields == nil {
		return nil, errChanged(t)
	}
	found := map[string]sink.Row{}
	for some := range slices.Chunk(ids, getRows) {
		var reply struct {
			Doc      document // if one ID was asked for
			Response struct{ Docs []document }
		}
		// Solr would replace ${name} in an ID with a parameter.
		form := url.Values{"id": some, "fl": {"*"}, "expandMacros": {"false"}}
		if err := s.client.Send(ctx, http.MethodPost, pathOf(t, "get"), "application/x-www-form-urlencoded; charset=utf-8", []byte(form.Encode()), &reply); err != nil {
			return nil, fmt.Errorf("read %s: %w", t.Target.Table, err)
		}
		for _, d := range append(reply.Response.Docs, reply.Doc) {
			if d != nil {
				found[d.value("id").Text] = d.row(fields)
			}
		}
	}
	rows := make([]sink.Row, len(ids))
	for i, id := range ids {
		rows[i] = found[id]
	}
	return rows, nil
}

type page struct {
	ResponseHeader struct{ PartialResults any }
	Response       struct{ Docs []struct{ ID string } }
	NextCursorMark string
}

const firstCursor = "*"

// list returns IDs in order. A missing core has none.
// Once the sink has claimed the target, and so not in a check, its first page makes all that was written searchable.
func (s *target) list(ctx context.Context, t *sink.Table, cursor string, rows int) (p page, err error) {
	if cursor == firstCursor && s.claim != "" {
		if err := s.client.JSON(ctx, http.MethodPost, pathOf(t, "update")+"&softCommit=true", object{}, nil); err != nil && !httpapi.Missing(err) {
			return p, err
		}
	}
	query := fmt.Sprintf("&q=*:*&defType=lucene&fl=id&sort=id+asc&facet=false&rows=%d&cursorMark=%s", rows, url.QueryEscape(cursor))
	err = s.client.JSON(ctx, http.MethodGet, pathOf(t, "select")+query, nil, &p)
	if cursor == firstCursor && httpapi.Missing(err) {
		return p, nil
	}
	if partial := p.ResponseHeader.PartialResults; err == nil && partial != nil && partial != false {
		err = fmt.Errorf("Solr gives only a part of %s", t.Target.Table)
	}
	return p, err
}

func (s *target) Occupied(ctx context.Context, tables []*sink.Table) ([]bool, error) {
	occupied := make([]bool, len(tables))
	for i, t := range tables {
		p, err := s.list(ctx, t, firstCursor, 1)
		if err != nil {
			return nil, err
		}
		occupied[i] = len(p.Response.Docs) > 0
	}
	return occupied, nil
}

func (s *target) Scan(ctx context.Context, t *sink.Table, visit func(id string) error) error {
	for cursor := firstCursor; ; {
		p, err := s.list(ctx, t, cursor, scanRows)
		if err != nil || len(p.Response.Docs) == 0 {
			return err
		}
		for _, d := range p.Response.Docs {
			if err := visit(d.ID); err != nil {
				return err
			}
		}
		cursor = p.NextCursorMark
	}
}
