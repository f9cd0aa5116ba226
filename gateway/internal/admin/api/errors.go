package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

// Code is the kind of a failure.
type Code string

// The codes. Refused is for a well-formed request that cannot be done.
const (
	Invalid        Code = "invalid"
	Unauthorized   Code = "unauthorized"
	ReadOnly       Code = "read_only"
	CrossSite      Code = "cross_site"
	NotFound       Code = "not_found"
	WrongMethod    Code = "wrong_method"
	Conflict       Code = "conflict"
	DefinedInFiles Code = "defined_in_files"
	TooLarge       Code = "too_large"
	Refused        Code = "refused"
	Busy           Code = "busy"
	Unavailable    Code = "unavailable"
)

var statuses = map[Code]int{
	Invalid: http.StatusBadRequest, Unauthorized: http.StatusUnauthorized, ReadOnly: http.StatusForbidden, CrossSite: http.StatusForbidden,
	NotFound: http.StatusNotFound, WrongMethod: http.StatusMethodNotAllowed, Conflict: http.StatusConflict, DefinedInFiles: http.StatusConflict,
	TooLarge: http.StatusRequestEntityTooLarge, Refused: http.StatusUnprocessableEntity, Busy: http.StatusTooManyRequests,
	Unavailable: http.StatusServiceUnavailable,
}

// Error is the reply to a request that failed.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

func fail(code Code, format string, args ...any) *Error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// WriteError answers a request with a failure.
func WriteError(w http.ResponseWriter, e *Error) { writeJSON(w, statuses[e.Code], e) }

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func classify(err error) *Error {
	code := Refused
	switch known, ok := errors.AsType[*Error](err); {
	case ok:
		code = known.Code
	case errors.Is(err, store.ErrNotFound):
		code = NotFound
	case isAny(err, registry.ErrChanged, store.ErrOtherCandidate):
		code = Conflict
	case isAny(err, context.DeadlineExceeded, nats.ErrTimeout):
		return fail(Unavailable, "no answer came in time (%v): see `sluice status`, and try again", err)
	case isAny(err, context.Canceled, control.ErrNoLeader, nats.ErrNoResponders, nats.ErrConnectionClosed, nats.ErrReconnectBufExceeded):
		code = Unavailable
	}
	return &Error{code, err.Error()}
}

// explain tells an instance that does not exist from one that has no leader or no stream yet.
func (s *Server) explain(ctx context.Context, name string, err error) *Error {
	if !isAny(err, control.ErrNoLeader, jetstream.ErrStreamNotFound) {
		return classify(err)
	}
	found, missing := s.find(ctx, name)
	switch {
	case missing != nil:
		return classify(missing)
	case found.Reason != "":
		return fail(Unavailable, "%s is %s: %s", name, found.State, found.Reason)
	}
	return fail(Unavailable, "no gateway leads %s at the moment: try again", name)
}
