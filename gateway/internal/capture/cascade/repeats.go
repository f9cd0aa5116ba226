package cascade

import (
	"strconv"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// A server may log a change to a row that a cascade of the same statement has already deleted. All do so for a DELETE that
// names both parent and child. One that logs cascades does so also for a row that refers to itself, and in a cycle.

// keptGone is how many rows are remembered at least. Such a repeat comes right after its cascade.
const keptGone = 32 << 10

// gone holds the latest rows that the open statement has removed. Each is true if it was deleted. A row without a key
// also counts as removed when it is updated.
type gone struct {
	tables        map[*node]bool
	recent, older map[visit]bool
	id            []byte
}

func (g *gone) reset() { g.tables, g.recent, g.older = nil, nil, nil }

// concerns reports whether an event may repeat a delete, or be repeated.
func (g *gone) concerns(n *node, rows decode.Rows) bool {
	return g.tables[n] || rows.LogsCascades && rows.Op == abi.Delete && n.captured && !n.isRoot()
}

func (g *gone) identify(n *node, shape *change.Table, row codec.Row) visit {
	if len(shape.Key) == 0 {
		return visit{n, strconv.FormatUint(hash(row), 36)}
	}
	g.id = pack(g.id[:0], shape, row, shape.Key)
	return visit{n, string(g.id)}
}

func (g *gone) note(n *node, shape *change.Table, before, after codec.Row) {
	if before != nil && (after == nil || len(shape.Key) == 0) {
		if g.tables == nil {
			g.tables = map[*node]bool{}
		}
		if g.recent == nil || len(g.recent) == keptGone {
			g.older, g.recent = g.recent, map[visit]bool{}
		}
		g.tables[n], g.recent[g.identify(n, shape, before)] = true, after == nil
	}
	if after != nil && g.tables[n] {
		g.forget(n, shape, before, after)
	}
}

// forget is for a row that is there again.
func (g *gone) forget(n *node, shape *change.Table, before, after codec.Row) {
	if before != nil {
		after = change.AppendUpdated(nil, before, after, len(shape.Columns))
	}
	row := g.identify(n, shape, after)
	delete(g.recent, row)
	delete(g.older, row)
}

func (g *gone) find(row visit) (deleted, found bool) {
	if deleted, found = g.recent[row]; !found {
		deleted, found = g.older[row]
	}
	return deleted, found
}

// dropRepeats looks at logged changes once all that they cause is published.
func (t *Tracker) dropRepeats(n *node, batch *change.Batch, logsCascades bool) {
	data := batch.Data
	for _, place := range batch.Index {
		var before, after codec.Row
		before, after, data = codec.CutChange(data, batch.Op, len(n.shape.Columns))
		var deleted, found bool
		if before != nil {
			deleted, found = t.gone.find(t.gone.identify(n, n.shape, before))
		}
		switch {
		case deleted:
			t.sink.Drop(int(place))
		case found: // a cascade has updated it, and nothing tells which row it is now
			if t.missTable(n); n.index != nil {
				t.doubt(n)
			}
		case after != nil:
			t.gone.forget(n, n.shape, before, after)
		case logsCascades && len(n.shape.Key) > 0 && !has(n.shape, before, n.shape.Key, abi.Absent): // equal rows without a key may each be deleted
			t.gone.note(n, n.shape, before, nil)
		}
	}
}
