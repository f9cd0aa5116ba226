// Package fault gives errors the fields that callers act on, so that nobody has to match an error's text.
package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/conf"
)

// Kind says what a caller can do about an error. An error without a kind is retried by an instance, and refused by the API.
type Kind string

// The kinds.
const (
	Halt        Kind = "halt" // retrying cannot help
	NotFound    Kind = "not_found"
	Conflict    Kind = "conflict" // something changed since the caller looked
	Timeout     Kind = "timeout"
	Unavailable Kind = "unavailable"
)

// Error is an error with fields. It keeps them in JSON, and so across NATS.
type Error struct {
	Kind   Kind   `json:"kind,omitempty"`
	Reason string `json:"error,omitempty"`
	Fix    Fix    `json:"fix,omitzero"`
	// Line is where in a definition the cause stands, or 0.
	Line int `json:"line,omitempty"`

	cause error
}

func (e *Error) Error() string { return e.Reason }
func (e *Error) Unwrap() error { return e.cause }

// Errorf returns an error of this kind. As in fmt.Errorf, %w keeps a cause.
func (k Kind) Errorf(format string, args ...any) error {
	return newError(k, Fix{}, format, args...)
}

// Haltf returns an error that halts an instance. It should name the cause and the way out.
func Haltf(format string, args ...any) error { return Halt.Errorf(format, args...) }

func newError(kind Kind, fix Fix, format string, args ...any) error {
	cause := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Reason: cause.Error(), Fix: fix, cause: cause}
}

// Wrap gives a cause other words, and a fix.
func Wrap(cause error, fix Fix, reason string) error {
	return &Error{Reason: reason, Fix: fix, cause: cause}
}

// IsHalt reports whether err halts an instance. Any other error is retried.
func IsHalt(err error) bool { return err != nil && Of(err).Kind == Halt }

// Of gathers the fields of an error and its causes. The outermost value of each field counts, but a halt always does.
func Of(err error) *Error {
	all := &Error{Reason: err.Error(), cause: err}
	all.gather(err)
	all.Kind = cmp.Or(all.Kind, networkKind(err))
	return all
}

//nolint:errorlint // it visits each cause in turn
func (e *Error) gather(err error) {
	switch err := err.(type) {
	case *conf.Error:
		e.Line = cmp.Or(e.Line, err.Line)
	case *Error:
		if e.Kind == "" || err.Kind == Halt {
			e.Kind = err.Kind
		}
		e.Fix, e.Line = cmp.Or(e.Fix, err.Fix), cmp.Or(e.Line, err.Line)
	}
	switch err := err.(type) {
	case interface{ Unwrap() error }:
		e.gather(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, cause := range err.Unwrap() {
			e.gather(cause)
		}
	}
}

func networkKind(err error) Kind {
	is := func(targets ...error) bool {
		return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
	}
	switch {
	case is(context.DeadlineExceeded, os.ErrDeadlineExceeded, nats.ErrTimeout):
		return Timeout
	case is(context.Canceled, nats.ErrNoResponders, nats.ErrConnectionClosed, nats.ErrReconnectBufExceeded):
		return Unavailable
	}
	return ""
}

// Contain runs work and turns a panic into a halt, so that a fault in one instance leaves the others running.
func Contain(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Haltf("internal error, please report it: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
