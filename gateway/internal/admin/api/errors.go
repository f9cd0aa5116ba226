package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
)

// Code is the kind of a failure.
type Code string

// The codes. Refused is for a well-formed request that cannot be done.
const (
	Invalid        Code = "invalid"
	Unauthorized   Code = "unauthorized"
	ReadOnly       Code = "read_only"
	CrossSite      Code = "cross_site"
	NotFound       Code = Code(fault.NotFound)
	WrongMethod    Code = "wrong_method"
	Conflict       Code = Code(fault.Conflict)
	DefinedInFiles Code = "defined_in_files"
	OldStream      Code = "old_stream"
	TooLarge       Code = "too_large"
	Refused        Code = "refused"
	Busy           Code = "busy"
	Unavailable    Code = Code(fault.Unavailable)
)

var statuses = map[Code]int{
	Invalid: http.StatusBadRequest, Unauthorized: http.StatusUnauthorized, ReadOnly: http.StatusForbidden, CrossSite: http.StatusForbidden,
	NotFound: http.StatusNotFound, WrongMethod: http.StatusMethodNotAllowed, Conflict: http.StatusConflict, DefinedInFiles: http.StatusConflict,
	TooLarge: http.StatusRequestEntityTooLarge, Refused: http.StatusUnprocessableEntity, Busy: http.StatusTooManyRequests,
	OldStream: http.StatusConflict, Unavailable: http.StatusServiceUnavailable,
}

// Error is the reply to a request that failed.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Findings are those of a change that was tried, and cannot run. CanForce says that force would have it accepted.
	Findings []Finding `json:"findings,omitempty"`
	CanForce bool      `json:"can_force,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap makes the code the error's kind.
func (e *Error) Unwrap() error { return &fault.Error{Kind: fault.Kind(e.Code), Reason: e.Message} }

func fail(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// WriteError answers a request with a failure.
func WriteError(w http.ResponseWriter, e *Error) { writeJSON(w, statuses[e.Code], e) }

// classify takes the code from the error's kind, which is the same whether the error arose here or on another gateway.
func classify(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok && e.Message == err.Error() {
		return e
	}
	f := fault.Of(err)
	switch _, known := statuses[Code(f.Kind)]; {
	case known:
		return &Error{Code: Code(f.Kind), Message: f.Reason}
	case f.Kind == fault.Timeout:
		return fail(Unavailable, "no answer came in time (%v): see `sluice status`, and try again", err)
	}
	return &Error{Code: Refused, Message: f.Reason}
}

// explain tells an instance that does not exist from one that has no leader or no stream yet.
func (s *Server) explain(ctx context.Context, name string, err error) *Error {
	if !errors.Is(err, control.ErrNoLeader) && !errors.Is(err, jetstream.ErrStreamNotFound) {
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
