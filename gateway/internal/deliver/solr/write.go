package solr

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
)

// mustBeAbsent, as a _version_, lets a change through only if there is no such document.
const mustBeAbsent = -1

var faultyField = regexp.MustCompile(`field[ :=]+['"]?([\w-]+)`)

// placed is a change with its index among those given to Write.
type placed struct {
	*sink.Change
	index int
}

func (s *target) Write(ctx context.Context, _ uint64, changes []sink.Change) (refusals []sink.Refusal, err error) {
	byTable := map[*sink.Table][]placed{}
	for i := range changes {
		byTable[changes[i].Table] = append(byTable[changes[i].Table], placed{&changes[i], i})
	}
	for t, some := range byTable {
		// A core that was created again would guess the types of the fields.
		err := s.client.JSON(ctx, http.MethodGet, pathOf(t, "schema/fields/"+exactField)+"&includeDynamic=true", nil, nil)
		if missing(err) || s.prepared[t] == nil {
			return nil, errChanged(t)
		}
		if err == nil {
			err = s.update(ctx, t, some, &refusals)
		}
		if err != nil {
			return nil, fmt.Errorf("write to %s: %w", t.Target.Table, err)
		}
	}
	slices.SortFunc(refusals, func(a, b sink.Refusal) int { return a.Index - b.Index })
	return slices.CompactFunc(refusals, func(a, b sink.Refusal) bool { return a.Index == b.Index }), nil
}

// update makes each change depend on the version that its document has now, so a request that is held up cannot replace a newer one.
func (s *target) update(ctx context.Context, t *sink.Table, changes []placed, refusals *[]sink.Refusal) error {
	versions, err := s.versions(ctx, t, changes)
	if err != nil {
		return err
	}
	body := append(s.body[:0], '{')
	for _, c := range changes {
		start := len(body)
		var refusal *sink.Refusal
		if body, refusal = appendChange(body, s.prepared[t], c.Change, cmp.Or(versions[c.ID], mustBeAbsent)); refusal != nil {
			refusal.Index = c.index
			body, *refusals = body[:start], append(*refusals, *refusal)
		}
	}
	if len(body) == 1 {
		return nil
	}
	body[len(body)-1] = '}'
	s.body = nil // if Solr answers early, the client may still be reading it
	switch err := s.client.JSON(ctx, http.MethodPost, pathOf(t, "update")+"&commitWithin=1000", body, nil); {
	case err == nil:
		s.body = body
		return nil
	case httpapi.Status(err) != http.StatusBadRequest:
		return err
	case len(changes) == 1:
		*refusals = append(*refusals, refusalOf(err, changes[0].index, s.prepared[t]))
		return nil
	}
	// Solr stops at the first document that it refuses, and does not always say which that was.
	if err := s.update(ctx, t, changes[:len(changes)/2], refusals); err != nil {
		return err
	}
	return s.update(ctx, t, changes[len(changes)/2:], refusals)
}

func (s *target) versions(ctx context.Context, t *sink.Table, changes []placed) (map[string]int64, error) {
	ids := make([]string, len(changes))
	for i, c := range changes {
		ids[i] = c.ID
	}
	type stamp struct {
		ID      string
		Version int64 `json:"_version_"`
	}
	versions := map[string]int64{}
	return versions, fetch(ctx, s, t, ids, "id,_version_", func(d stamp) { versions[d.ID] = d.Version })
}

func appendChange(dst []byte, fields []field, c *sink.Change, version int64) ([]byte, *sink.Refusal) {
	command := `"add":{"doc":{"id":`
	if c.Row == nil {
		command = `"delete":{"id":`
	}
	dst = strconv.AppendInt(append(quote(append(dst, command...), c.ID), `,"_version_":`...), version, 10)
	if c.Row == nil {
		return append(dst, "},"...), nil
	}
	dst, refusal := appendFields(dst, fields, c)
	return append(dst, "}},"...), refusal
}

func refusalOf(err error, index int, fields []field) sink.Refusal {
	var reply struct{ Error struct{ Msg string } }
	if answer, _ := errors.AsType[*httpapi.Error](err); json.Unmarshal(answer.Body, &reply) != nil {
		return sink.Refusal{Index: index, Reason: err}
	}
	refusal := sink.Refusal{Index: index, Reason: fmt.Errorf("%.400s", reply.Error.Msg)}
	if found := faultyField.FindStringSubmatch(reply.Error.Msg); found != nil {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == found[1] }); i >= 0 {
			refusal.Column = fields[i].Name
		}
	}
	return refusal
}
