package conf

import "strconv"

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
