package stream

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// Cursor returns a copy of a source's cursor, or nil if it has none yet.
func (w *Writer) Cursor(source string) *cursor.Cursor {
	w.status.Lock()
	defer w.status.Unlock()
	if c := w.cursors[source]; c != nil {
		return c.Clone()
	}
	return nil
}

// Sources lists the sources that have a cursor.
func (w *Writer) Sources() []string {
	w.status.Lock()
	defer w.status.Unlock()
	return slices.Sorted(maps.Keys(w.cursors))
}

// StoredSchema returns the version of a source's schema history that the newest checkpoint names.
func (w *Writer) StoredSchema(source string) int {
	w.status.Lock()
	defer w.status.Unlock()
	return w.storedSchemas[source]
}

// Usage returns the bytes that the stream holds, and its limits.
func (w *Writer) Usage() (int64, conf.Stream) {
	w.status.Lock()
	defer w.status.Unlock()
	return w.stored, w.options.Limits
}

// UnreadBefore returns a time before which changes were trimmed that no durable consumer had acknowledged, or the zero time.
func (w *Writer) UnreadBefore() time.Time {
	w.status.Lock()
	defer w.status.Unlock()
	return w.head.UnreadBefore
}

// Full reports whether the stream takes no more changes, with the reason if trimming fails.
func (w *Writer) Full() (full bool, trimError error) {
	w.status.Lock()
	defer w.status.Unlock()
	return w.full(), w.trimError
}

// setStatus runs a change to what the methods above read. The caller holds w.mu.
func (w *Writer) setStatus(change func()) {
	w.status.Lock()
	defer w.status.Unlock()
	change()
}
