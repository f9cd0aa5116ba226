package cascade

import "github.com/sluice-cdc/sluice/schema"

// The states of a foreign key.
const (
	// Followed says that the rows which it changes are published.
	Followed = "followed"
	// Logged says that the server logs those rows itself.
	Logged = "logged"
	// Reading and Waiting say that its table, or one above it, is not in the index yet.
	Reading = "reading"
	Waiting = "waiting"
	// Failed says that its table cannot be indexed.
	Failed = "failed"
)

// Status is the cascades of one source, as an operator sees them.
type Status struct {
	Keys []Key `json:"keys"`
	// IndexBytes is what the index takes on disk.
	IndexBytes uint64 `json:"index_bytes"`
	// Rows counts the rows that were worked out, and Misses the times that they could not be, since this gateway began to lead.
	Rows   uint64 `json:"rows"`
	Misses uint64 `json:"misses"`
}

// Key is a foreign key that can change a captured table, by itself or through others.
type Key struct {
	Name     string      `json:"name"`
	Table    schema.Name `json:"table"`
	Parent   schema.Name `json:"parent"`
	OnDelete string      `json:"on_delete,omitempty"`
	OnUpdate string      `json:"on_update,omitempty"`
	State    string      `json:"state"`
	// Reason says why it has failed.
	Reason string `json:"reason,omitempty"`
	// Rows is how many of the table's rows have been read, and Estimate the server's guess of all. Both are set only while Reading.
	Rows     uint64 `json:"rows,omitempty"`
	Estimate uint64 `json:"estimate,omitempty"`
}
