// Package solr is the sink for Apache Solr, standalone or as SolrCloud. It writes to cores and collections that exist.
package solr

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/docid"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

type object = map[string]any

type target struct {
	sink.Options
	client   *httpapi.Client
	prepared map[*sink.Table][]field
	claim    string
	body     []byte
}

// New is a sink.Kind.
func New(o sink.Options) (sink.Target, error) {
	if o.Endpoint.Path != "" && o.Endpoint.Path != "solr" || len(o.Endpoint.Query) > 0 {
		return nil, errors.New("url: it takes no core or options, as in solr://127.0.0.1:8983; name the core in target")
	}
	return &target{Options: o}, nil
}

func (*target) ID(t *sink.Table, row sink.Row) string { return docid.Of(t, row) }

func (s *target) Connect(ctx context.Context) (_ sink.Traits, err error) {
	s.prepared = map[*sink.Table][]field{}
	s.client, err = httpapi.Connect(&s.Options, "8983", "solr", func(c *httpapi.Client) error {
		var greeting struct{ Mode string }
		err := c.JSON(ctx, http.MethodGet, "/admin/info/system?wt=json", nil, &greeting)
		switch {
		case httpapi.Status(err) == http.StatusForbidden:
			return nil // the password is right, and the sink needs nothing from this page
		case httpapi.Foreign(err), err == nil && greeting.Mode == "":
			return errors.New("the server is not Solr, or is still starting; check the host and port in the sink's url")
		}
		return err
	})
	return sink.Traits{Unmarked: true}, err
}

func (s *target) Close() {
	s.client.Close()
	s.body = nil
}

// Permitted tries a search, and an update that is empty and commits nothing.
func (s *target) Permitted(ctx context.Context, tables []*sink.Table) error {
	for _, t := range tables {
		if err := s.client.JSON(ctx, http.MethodPost, pathOf(t, "update"), object{}, nil); err != nil && !httpapi.Missing(err) {
			return err
		}
	}
	_, err := s.Occupied(ctx, tables)
	return err
}

func (*target) Marker(context.Context) (sink.Marker, error) { return sink.Marker{}, nil }

func (*target) Commit(context.Context, sink.Marker) error { return nil }

// Drop is never due, since Inspect says that each table exists.
func (*target) Drop(_ context.Context, t *sink.Table) error {
	return fault.Haltf("the sink does not delete cores or collections; delete %s yourself", t.Target.Table)
}

func pathOf(t *sink.Table, handler string) string {
	return fmt.Sprintf("/%s/%s?wt=json&indent=false", t.Target.Table, handler)
}
