package elastic

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
)

const markerIndex = "sluice-markers"

var errSuperseded = errors.New("the sink's marker in " + markerIndex + " has changed: another gateway has taken over, or the target was emptied or restored")

// markerDocument is the reply to both a read and a write.
type markerDocument struct {
	Sequence int64 `json:"_seq_no"`
	Term     int64 `json:"_primary_term"` // 0 if there is no document
	Source   struct {
		Claim    uint64 `json:"claim"`
		Version  uint64 `json:"version"`
		Position string `json:"position"`
	} `json:"_source"`
}

func (e *target) markerPath() string { return "/" + markerIndex + "/_doc" + pathOf(e.Owner) }

func (e *target) readMarker(ctx context.Context) (d markerDocument, err error) {
	err = e.client.JSON(ctx, http.MethodGet, e.markerPath(), nil, &d)
	return d, unlessMissing(err)
}

// storeMarker fails if the document has changed since d was read or stored.
func (e *target) storeMarker(ctx context.Context, d markerDocument) error {
	condition := "?op_type=create"
	if d.Term > 0 {
		condition = fmt.Sprintf("?if_seq_no=%d&if_primary_term=%d", d.Sequence, d.Term)
	}
	switch err := e.client.JSON(ctx, http.MethodPut, e.markerPath()+condition, d.Source, &d); {
	case httpapi.Status(err) == http.StatusConflict:
		return errSuperseded
	case err != nil:
		return err
	}
	e.claim = d
	return nil
}

func (e *target) Claim(ctx context.Context, version uint64) error {
	d, err := e.readMarker(ctx)
	if err == nil && d.Term == 0 {
		err = e.create(ctx, markerIndex, object{
			"settings": object{"index.hidden": true, "index.number_of_shards": 1, "index.auto_expand_replicas": "0-1"},
			"mappings": object{"dynamic": false},
		})
	}
	if err != nil {
		return err
	}
	if d.Source.Claim > version {
		return errSuperseded
	}
	d.Source.Claim = version
	return e.storeMarker(ctx, d)
}

func (e *target) checkClaim(ctx context.Context) error {
	d, err := e.readMarker(ctx)
	if err == nil && d.Source != e.claim.Source {
		return errSuperseded
	}
	return err
}

func (e *target) Marker(ctx context.Context) (sink.Marker, error) {
	d, err := e.readMarker(ctx)
	return sink.Marker{Version: d.Source.Version, Position: d.Source.Position}, err
}

func (e *target) Commit(ctx context.Context, m sink.Marker) error {
	d := e.claim
	d.Source.Version, d.Source.Position = m.Version, m.Position
	return e.storeMarker(ctx, d)
}
