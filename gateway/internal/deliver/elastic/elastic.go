// Package elastic is the sink for Elasticsearch and OpenSearch. It uses only what both of them have.
package elastic

import (
	"context"
	"errors"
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
	claim    markerDocument
	prepared map[*sink.Table]*encoder
	body     []byte
}

// New is a sink.Kind.
func New(o sink.Options) (sink.Target, error) {
	if o.Endpoint.Path != "" || len(o.Endpoint.Query) > 0 {
		return nil, errors.New("url: it takes no path or options, as in opensearch://127.0.0.1:9200; name the index in target")
	}
	return &target{Options: o}, nil
}

func (*target) ID(t *sink.Table, row sink.Row) string { return docid.Of(t, row) }

func (e *target) Connect(ctx context.Context) (_ sink.Traits, err error) {
	e.claim, e.prepared = markerDocument{}, map[*sink.Table]*encoder{}
	e.client, err = httpapi.Connect(&e.Options, "9200", "", func(c *httpapi.Client) error {
		var greeting struct{ Version struct{ Number string } }
		err := c.JSON(ctx, http.MethodGet, "/", nil, &greeting)
		if httpapi.Foreign(err) || err == nil && greeting.Version.Number == "" {
			return fault.Haltf("the server is neither Elasticsearch nor OpenSearch; check the host and port in the sink's url")
		}
		return err
	})
	return sink.Traits{}, err
}

func (e *target) Close() {
	e.client.Close()
	e.body = nil
}

// Permitted tries only the reads, since the two servers share no way of asking about writes.
func (e *target) Permitted(ctx context.Context, tables []*sink.Table) error {
	if _, err := e.Marker(ctx); err != nil {
		return err
	}
	_, err := e.Occupied(ctx, tables)
	return err
}

func unlessMissing(err error) error {
	if httpapi.Missing(err) {
		return nil
	}
	return err
}
