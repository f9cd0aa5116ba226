package stream

import "github.com/sluice-cdc/sluice/gateway/internal/cursor"

// SetSnapshots records the progress of a source's snapshots, after the messages that it covers.
func (w *Writer) SetSnapshots(source string, progress *cursor.Snapshots) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.setStatus(func() { w.cursors[source].Snapshots = progress })
	w.markMoved()
}

// Checkpoint is Sync, even while the stream is full.
func (w *Writer) Checkpoint() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.checkpoint()
}

// CheckpointSubject returns the subject of an instance's checkpoints.
func CheckpointSubject(instance string) string { return LogSubject(instance, checkpointKind) }
