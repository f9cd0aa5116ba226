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
	return refusals, nil
}

func (s *target) update(ctx context.Context, t *sink.Table, changes []placed, refusals *[]sink.Refusal) error {
	body, sent := append(s.body[:0], '{'), changes[:0]
	for _, c := range changes {
		start := len(body)
		var refusal *sink.Refusal
		if body, refusal = appendChange(body, s.prepared[t], c.Change); refusal != nil {
			refusal.Index = c.index
			body, *refusals = body[:start], append(*refusals, *refusal)
		} else {
			sent = append(sent, c)
		}
	}
	if len(sent) == 0 {
		return nil
	}
	body[len(body)-1] = '}'
	s.body = body
	err := s.post(ctx, t, body)
	switch reason, refused := reasonOf(err); {
	case !refused:
		return err
	case len(sent) == 1:
		*refusals = append(*refusals, refusalOf(reason, sent[0].index, s.prepared[t]))
		return s.post(ctx, t, []byte("{}")) // if Solr refuses this too, the row is not at fault
	}
	// Solr stops at the first document that it refuses, and does not always say which that was.
	if err := s.update(ctx, t, sent[:len(sent)/2], refusals); err != nil {
		return err
	}
	return s.update(ctx, t, sent[len(sent)/2:], refusals)
}

func appendChange(dst []byte, fields []field, c *sink.Change) ([]byte, *sink.Refusal) {
	if c.Row == nil {
		return append(httpapi.Quote(append(dst, `"delete":{"id":`...), c.ID), "},"...), nil
	}
	dst, refusal := appendFields(httpapi.Quote(append(dst, `"add":{"doc":{"id":`...), c.ID), fields, c)
	return append(dst, "}},"...), refusal
}

// reasonOf returns Solr's message if it answered 400. A proxy's page has none.
func reasonOf(err error) (string, bool) {
	var reply struct {
		Error struct {
			Msg  string
			Code int
		}
	}
	answer, ok := errors.AsType[*httpapi.Error](err)
	ok = ok && json.Unmarshal(answer.Body, &reply) == nil && reply.Error.Code == http.StatusBadRequest
	return reply.Error.Msg, ok
}

func refusalOf(reason string, index int, fields []field) sink.Refusal {
	refusal := sink.Refusal{Index: index, Reason: fmt.Errorf("%.400s", reason)}
	if found := faultyField.FindStringSubmatch(reason); found != nil {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == found[1] }); i >= 0 {
			refusal.Column = fields[i].Name
		}
	}
	return refusal
}
