package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/ianlancetaylor/demangle"
	"github.com/tetratelabs/wazero/sys"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/internal/codec"
)

const maxReason = 4 << 10

// Error is a plugin's refusal or fault. Trying again will not help until the plugin or its settings change.
type Error struct {
	Plugin string
	Table  string // empty while loading
	Reason string
	// Crash is set for a trap, an exit or a passed limit, and not for a refusal.
	Crash bool
	fix   fault.Fix
	// public, if set, stands for a Reason that may quote a row.
	public string
}

// Error is safe to log.
func (e *Error) Error() string { return e.describe(cmp.Or(e.public, e.Reason)) }

// Unwrap lets fault.Of find the command that ends the error.
func (e *Error) Unwrap() error { return &fault.Error{Fix: e.fix} }

func (e *Error) describe(reason string) string {
	if e.Table == "" {
		return fmt.Sprintf("plugin %s: %s", e.Plugin, reason)
	}
	return fmt.Sprintf("plugin %s on %s: %s", e.Plugin, e.Table, reason)
}

// Reason is the text of an error, without any advice that was added to a plugin's. It may quote a row.
func Reason(err error) string {
	if own, ok := errors.AsType[*Error](err); ok {
		return own.describe(own.Reason)
	}
	return err.Error()
}

// guestError is an error that is the plugin's doing, unlike a cancelled context or a database that is down.
type guestError struct {
	reason string
	// summary is set if the reason has words of the plugin's own, and says what happened without them.
	summary        string
	crash, timeout bool
	// inherited is set if a copy ran out of memory that earlier calls may have filled.
	inherited bool
	fix       fault.Fix
}

func (f *guestError) Error() string { return f.reason }

func guestErrorf(format string, args ...any) error {
	return &guestError{reason: fmt.Sprintf(format, args...)}
}

func crashf(format string, args ...any) error { return crashed(fmt.Sprintf(format, args...), "") }

// crashed describes a trap, an exit or a passed limit, followed by what the plugin wrote to standard error.
func crashed(summary, stderr string) *guestError {
	if stderr == "" {
		return &guestError{reason: summary, crash: true}
	}
	return &guestError{reason: summary + stderr, summary: summary, crash: true}
}

func isGuestError(err error) bool { return errors.As(err, new(*guestError)) }

// wrapError names the plugin and the table in an error.
func (s *stage) wrapError(table string, err error) error {
	if f, ok := errors.AsType[*guestError](err); ok {
		return &Error{Plugin: s.name, Table: table, Reason: f.reason, Crash: f.crash, fix: f.fix}
	}
	if _, named := errors.AsType[*Error](err); named {
		return err
	}
	return fmt.Errorf("plugin %s: %w", s.name, err)
}

// wrapRowError is wrapError for a plugin that was given a row's values. Where Env asks for it, the error leaves out the plugin's own words.
func (s *stage) wrapRowError(table string, f *guestError) *Error {
	e := &Error{Plugin: s.name, Table: table, Reason: f.reason, Crash: f.crash}
	if s.env.OnRowError != nil {
		if s.env.OnRowError(e); f.summary != "" {
			e.public = f.summary + " (`sluice plugin errors` shows its words, which may quote the row)"
		}
	}
	return e
}

func malformed(err error) error {
	if err == nil {
		return nil
	}
	return guestErrorf("its reply is malformed: %v", err)
}

// finish checks that a reply was read to its end without a fault.
func finish(r *codec.Reader) error {
	if len(r.Rest) > 0 {
		r.Fail(errors.New("it has bytes left over"))
	}
	return malformed(r.Err)
}

func describeTrap(trap error, stderr string) error {
	if exit, ok := errors.AsType[*sys.ExitError](trap); ok {
		return crashed(fmt.Sprint("it exited with status ", exit.ExitCode()), stderr)
	}
	cause, stack, _ := strings.Cut(strings.TrimPrefix(trap.Error(), "wasm error: "), "\n")
	// Go prints a better stack than the one that wazero can see.
	if stack != "" && !strings.Contains(stderr, "\ngoroutine ") {
		stderr += "\n" + printable([]byte(readableStack(stack)))
	}
	return crashed("it trapped ("+cause+")", stderr)
}

// mangledFrame is a Rust or C++ function in wazero's stack trace. The bound keeps a guest from making it costly.
var mangledFrame = regexp.MustCompile(`(?m)^\t\.(_[RZ][\w$.]{1,512})\(.*$`)

// readableStack names functions as their source does.
func readableStack(stack string) string {
	const log2MaxLength = 8
	return mangledFrame.ReplaceAllStringFunc(stack, func(frame string) string {
		return "\t" + demangle.Filter(mangledFrame.FindStringSubmatch(frame)[1], demangle.MaxLength(log2MaxLength))
	})
}

// printable makes a plugin's text short, valid and harmless to a terminal. It keeps both ends of a long one.
func printable(text []byte) string {
	if len(text) > maxReason {
		text = slices.Concat(text[:maxReason/2], []byte("\n...\n"), text[len(text)-maxReason/2:])
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.TrimSpace(string(text)))
}
