// Package halt marks the errors that retrying cannot mend.
package halt

import (
	"errors"
	"fmt"
	"runtime/debug"
)

type reason struct{ error }

func (r reason) Unwrap() error { return r.error }

// Errorf returns an error that halts an instance. It should name the cause and the way out.
func Errorf(format string, args ...any) error {
	return reason{fmt.Errorf(format, args...)}
}

// Is reports whether err halts an instance. Any other error is retried.
func Is(err error) bool {
	return errors.As(err, new(reason))
}

// Contain runs work and turns a panic into a halt, so that a fault in one instance leaves the others running.
func Contain(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Errorf("internal error, please report it: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
