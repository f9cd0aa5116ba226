package pipeline

import (
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// Stats counts one source's work. It lasts across reconnections.
type Stats struct {
	Transactions, RowsRead, BytesRead       atomic.Uint64
	RowsPublished, Messages, BytesPublished atomic.Uint64
	// SkippedRowEvents and SkippedStatements were dropped on the operator's orders.
	SkippedRowEvents, SkippedStatements atomic.Uint64
	// SkippedRows and DeadLetters are rows on which a plugin failed.
	SkippedRows, DeadLetters atomic.Uint64
	// Reached is the time, in Unix nanoseconds, up to which the source's commits are published.
	Reached atomic.Int64

	failureLog rate.Sometimes
}

// NewStats returns zeroed counts.
func NewStats() *Stats {
	return &Stats{failureLog: rate.Sometimes{Interval: 10 * time.Second}}
}
