package decode

import (
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// maxKeptBytes is how much row memory Reset keeps, so that one huge row does not pin its buffer.
const maxKeptBytes = 2 << 20

// Batches collects decoded changes. The caller fills in each batch's Events and SQL.
type Batches struct {
	List []change.Batch
	// closed counts the batches that may not be extended.
	closed int
}

// Reset empties the list and keeps its memory for the next changes.
func (b *Batches) Reset() {
	kept := 0
	for all, i := b.List[:cap(b.List)], 0; i < len(all); i++ {
		if kept += cap(all[i].Data); kept > maxKeptBytes {
			kept -= cap(all[i].Data)
			all[i] = change.Batch{}
		}
	}
	b.List, b.closed = b.List[:0], 0
}

// Cut makes the next change start a new batch, as a new transaction or statement must.
func (b *Batches) Cut() { b.closed = len(b.List) }

func (b *Batches) batchFor(table *change.Table, op abi.Op) *change.Batch {
	n := len(b.List)
	if n > b.closed && b.List[n-1].Table == table && b.List[n-1].Op == op {
		return &b.List[n-1]
	}
	b.List = slices.Grow(b.List, 1)[:n+1]
	batch := &b.List[n]
	*batch = change.Batch{Table: table, Op: op, Data: batch.Data[:0], Index: batch.Index[:0], Events: batch.Events[:0]}
	return batch
}

func (b *Batches) dropEmpty() {
	if last := len(b.List) - 1; len(b.List[last].Index) == 0 {
		b.List = b.List[:last]
	}
}
