package solr

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/textproto"
	"net/url"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
)

// Solr's versions cannot stop a late write from bringing back a deleted document, and reading them halves the speed.
// A claim therefore is a stored request parameter, whose name has its version and whose value is the commit delay.
// Each update takes commitWithin from it. Once a later claim has replaced it, Solr cannot parse the request.
const (
	commitMillis = "1000"
	notANumber   = "sluice-claim-is-gone"
)

var errSuperseded = errors.New("the sink's claim is gone: another gateway has taken over, or the core was created again")

// Claim takes effect in each core when its table is prepared, and so before this gateway writes there.
func (s *target) Claim(_ context.Context, version uint64) error {
	s.claim = fmt.Sprint("sluice_claim_", version)
	return nil
}

func (s *target) parameterSet() string { return "sluice_" + s.Owner }

func (s *target) storeClaim(ctx context.Context, t *sink.Table) error {
	request := object{"set": object{s.parameterSet(): object{s.claim: commitMillis}}}
	if err := s.client.JSON(ctx, http.MethodPost, pathOf(t, "config/params"), request, nil); err != nil {
		return fmt.Errorf("store the sink's claim among the request parameters of %s: %w", t.Target.Table, err)
	}
	return nil
}

// post sends an update that Solr takes only while the claim stands.
// It goes as an upload, because Solr then waits for all of it before it looks at the claim.
func (s *target) post(ctx context.Context, t *sink.Table, body []byte) error {
	options := url.Values{"useParams": {s.parameterSet()}, "commitWithin": {"${" + s.claim + ":" + notANumber + "}"}}
	upload := bytes.NewBuffer(make([]byte, 0, len(body)+512))
	form := multipart.NewWriter(upload)
	part, _ := form.CreatePart(textproto.MIMEHeader{ // a buffer does not fail
		"Content-Disposition": {multipart.FileContentDisposition("rows", "rows.json")}, "Content-Type": {"application/json; charset=utf-8"},
	})
	_, _ = part.Write(body)
	_ = form.Close()
	err := s.client.Send(ctx, http.MethodPost, pathOf(t, "update")+"&"+options.Encode(), form.FormDataContentType(), upload.Bytes(), nil)
	if reply, ok := errors.AsType[*httpapi.Error](err); ok && bytes.Contains(reply.Body, []byte(notANumber)) {
		return errSuperseded
	}
	return err
}
