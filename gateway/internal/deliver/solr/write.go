package solr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
)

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
		if s.prepared[t] == nil {
			return nil, errChanged(t)
		}
		if err := s.update(ctx, t, some, &refusals); err != nil {
			return nil, fmt.Errorf("write to %s: %w", t.Target.Table, err)
		}
	}
	slices.SortFunc(refusals, func(a, b sink.Refusal) int { return a.Index - b.Index })
	return slices.CompactFunc(refusals, func(a, b sink.Refusal) bool { return a.Index == b.Index }), nil
}

func (s *target) update(ctx context.Context, t *sink.Table, changes []placed, refusals *[]sink.Refusal) error {
	body := append(s.body[:0], '{')
	for _, c := range changes {
		start := len(body)
		var refusal *sink.Refusal
		if body, refusal = appendChange(body, s.prepared[t], c.Change); refusal != nil {
			refusal.Index = c.index
			body, *refusals = body[:start], append(*refusals, *refusal)
		}
	}
	if len(body) == 1 {
		return nil
	}
	body[len(body)-1] = '}'
	s.body = body
	switch err := s.post(ctx, t, body); {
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

func appendChange(dst []byte, fields []field, c *sink.Change) ([]byte, *sink.Refusal) {
	if c.Row == nil {
		return append(quote(append(dst, `"delete":{"id":`...), c.ID), "},"...), nil
	}
	dst, refusal := appendFields(quote(append(dst, `"add":{"doc":{"id":`...), c.ID), fields, c)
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
