package conf

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Error is a mistake in a configuration, with its place.
type Error struct {
	// File names what was read: a file, a variable, a flag, or a definition that came through the API.
	File string
	// Line is 0 if it is not known, as for a key that is missing.
	Line int
	// Key is written as outputs[0].prefix. It is empty for a mistake in the file as a whole.
	Key string
	// Reason says what is wrong and how to correct it.
	Reason error
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += ":" + strconv.Itoa(e.Line)
	}
	text := e.Reason.Error()
	for _, part := range []string{e.Key, place} {
		if part != "" {
			text = part + ": " + text
		}
	}
	return text
}

func (e *Error) Unwrap() error { return e.Reason }

func keyError(key, format string, args ...any) error {
	return &Error{Key: key, Reason: fmt.Errorf(format, args...)}
}

func join(parent, key string) string { return strings.Trim(parent+"."+key, ".") }

// under puts a key before the one that an error may have.
func under(key string, err error) error {
	if inner, ok := errors.AsType[*Error](err); ok {
		return &Error{Key: join(key, inner.Key), Reason: inner.Reason}
	} else if err != nil {
		return &Error{Key: key, Reason: err}
	}
	return nil
}

// maxPlaceBytes keeps a long key, repeated by aliases, from filling the memory.
const maxPlaceBytes = 200

// places holds where each key was set. Its own keys are written by dotted.
type places map[string]Error

// dotted writes outputs[0].prefix as outputs.0.prefix. So it also matches sources.a to mapstructure's sources[a].
var dotted = strings.NewReplacer("[", ".", "]", "").Replace

func (p places) add(key, file string, line int) {
	if len(key) <= maxPlaceBytes {
		p[dotted(key)] = Error{File: file, Line: line, Key: key}
	}
}

// locate gives an error the place of its key, or else of the nearest block around it, or else just the file.
func (p places) locate(err error, file string) error {
	e, ok := errors.AsType[*Error](under("", err))
	if !ok {
		return nil
	}
	key := dotted(e.Key)
	e.Key = cmp.Or(p[key].Key, e.Key)
	for key != "" && p[key].File == "" {
		key = key[:max(strings.LastIndex(key, "."), 0)]
	}
	e.File, e.Line = cmp.Or(p[key].File, file), p[key].Line
	return e
}
