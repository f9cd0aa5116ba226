package stream

import "github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"

// SetSnapshots records the progress of a source's snapshots, after the messages that it covers.
func (w *Writer) SetSnapshots(source string, progress *cursor.Snapshots) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setStatus(func() { w.cursors[source].Snapshots = progress })
	w.markMoved()
}
