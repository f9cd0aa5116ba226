package plugin

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/tetratelabs/wazero/sys"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

const maxReason = 4 << 10

// Error is a plugin's refusal or fault. Trying again will not help until the plugin or its settings change.
type Error struct {
	Plugin string
	Table  string // empty while loading
	Reason string
}

func (e *Error) Error() string {
	if e.Table == "" {
		return fmt.Sprintf("plugin %s: %s", e.Plugin, e.Reason)
	}
	return fmt.Sprintf("plugin %s on %s: %s", e.Plugin, e.Table, e.Reason)
}

// Reason is the text of an error, without any advice that was added to a plugin's.
func Reason(err error) string {
	if own, ok := errors.AsType[*Error](err); ok {
		return own.Error()
	}
	return err.Error()
}

// fault is an error that is the plugin's doing, unlike a cancelled context or a database that is down.
type fault struct {
	reason  string
	timeout bool
}

func (f *fault) Error() string { return f.reason }

func faultf(format string, args ...any) error { return &fault{reason: fmt.Sprintf(format, args...)} }

func isFault(err error) bool { return errors.As(err, new(*fault)) }

// blame names the plugin and the table in an error.
func (s *stage) blame(table string, err error) error {
	if f, ok := errors.AsType[*fault](err); ok {
		return &Error{Plugin: s.name, Table: table, Reason: f.reason}
	}
	if _, named := errors.AsType[*Error](err); named {
		return err
	}
	return fmt.Errorf("plugin %s: %w", s.name, err)
}

func malformed(err error) error {
	if err == nil {
		return nil
	}
	return faultf("its reply is malformed: %v", err)
}

// finish checks that a reply was read to its end without a fault.
func finish(r *abi.Reader) error {
	if len(r.Rest) > 0 {
		r.Fail(errors.New("it has bytes left over"))
	}
	return malformed(r.Err)
}

func describeTrap(trap error, lastWords string) error {
	if exit, ok := errors.AsType[*sys.ExitError](trap); ok {
		return faultf("it exited with status %d%s", exit.ExitCode(), lastWords)
	}
	cause, stack, _ := strings.Cut(strings.TrimPrefix(trap.Error(), "wasm error: "), "\n")
	// Go prints a better stack than the one that wazero can see.
	if stack != "" && !strings.Contains(lastWords, "\ngoroutine ") {
		lastWords += "\n" + printable([]byte(readableStack(stack)))
	}
	return faultf("it trapped (%s)%s", cause, lastWords)
}

// printable makes a plugin's text short, valid and harmless to a terminal. It keeps both ends of a long one.
func printable(text []byte) string {
	var short string
	if len(text) > maxReason {
		short = string(text[:maxReason/2]) + "\n...\n" + string(text[len(text)-maxReason/2:])
	} else {
		short = string(text)
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimSpace(short))
}
