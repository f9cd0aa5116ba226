// Package deadletter defines the record of a row on which a plugin failed.
package deadletter

import (
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Format is the version of a Letter.
const Format = 1

// Letter holds a change as the source logged it, before any plugin.
type Letter struct {
	Format int    `json:"format"`
	Plugin string `json:"plugin"`
	Reason string `json:"reason"`
	// Output is the prefix of the one output that missed the change, or empty if all did.
	Output string `json:"output,omitempty"`

	Source   string    `json:"source"`
	Txn      string    `json:"txn"`
	GTID     string    `json:"gtid,omitempty"`
	File     string    `json:"file"`
	Offset   uint64    `json:"offset"`
	ServerID uint32    `json:"server_id"`
	Time     time.Time `json:"ts"`
	// Row is the change's place among the table's rows in the transaction.
	Row uint64 `json:"row"`

	Table *schema.Table `json:"table"`
	Op    abi.Op        `json:"op"`
	// Change is in the flat form that abi.CutChange reads.
	Change []byte `json:"change"`
}

// Subject is where an instance's letters are stored. It is outside the outputs, since letters are not masked.
func Subject(instance string) string { return stream.LogSubject(instance, "dead") }
