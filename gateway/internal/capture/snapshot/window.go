package snapshot

import (
	"bytes"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
)

// maxEarlyBytes bounds the changes that are kept while a chunk's query runs. Past it the chunk is read again.
const maxEarlyBytes = 16 << 20

// window brings a chunk up to date with the changes that the binlog shows from before its query began.
//
// The query may have seen any number of those changes. Applying them all again, in order, leaves each row as
// it is at the reader's position. A row that was inserted, deleted or given another key is dropped,
// since the stream has already said what became of it. An updated row is patched and not dropped,
// since under MINIMAL its update does not hold the other columns.
type window struct {
	shape *change.Table
	// spoiled says that the chunk cannot be brought up to date.
	spoiled bool
	// moved holds the keys that rows have moved to without all their columns.
	moved map[string]bool

	early      []rowChange
	earlyBytes int

	filled bool
	data   []byte
	// rows and index are made only once a change arrives. A dropped row is nil.
	rows  []codec.Row
	index map[string]int
	// missing holds the keys that were asked for and not found, as rows, until a change touches them.
	missing map[string]codec.Row
}

// rowChange has no from for an insert, and no to for a delete.
type rowChange struct {
	from, to []byte
	after    codec.Row
}

func newWindow(shape *change.Table) *window {
	return &window{shape: shape, moved: map[string]bool{}, missing: map[string]codec.Row{}}
}

// fill gives the window its chunk, and the keys to delete unless the chunk has them.
func (w *window) fill(data []byte, expected []codec.Row) {
	w.filled, w.data = true, data
	for _, row := range expected {
		key, _ := AppendKey(nil, w.shape, row, nil)
		if _, found := w.find(key); !found {
			w.missing[string(key)] = row
		}
	}
	for _, c := range w.early {
		w.apply(c)
	}
	w.early = nil
}

func (w *window) apply(c rowChange) {
	switch {
	case w.spoiled:
	case !w.filled:
		w.early = append(w.early, rowChange{bytes.Clone(c.from), bytes.Clone(c.to), bytes.Clone(c.after)})
		const overhead = 72
		w.earlyBytes += len(c.from) + len(c.to) + len(c.after) + overhead
		w.spoiled = w.earlyBytes > maxEarlyBytes
	case bytes.Equal(c.from, c.to):
		delete(w.missing, string(c.to))
		if i, found := w.find(c.to); found && w.rows[i] != nil {
			w.rows[i] = change.AppendUpdated(make([]byte, 0, max(len(w.rows[i]), len(c.after))), w.rows[i], c.after, len(w.shape.Columns))
		}
	default:
		for _, key := range [][]byte{c.from, c.to} {
			delete(w.missing, string(key))
			if i, found := w.find(key); found {
				w.rows[i] = nil
			}
		}
	}
}

func (w *window) find(key []byte) (int, bool) {
	if w.index == nil {
		w.index = map[string]int{}
		var own []byte
		for rest := w.data; len(rest) > 0; {
			var row codec.Row
			row, rest = codec.CutRow(rest, len(w.shape.Columns))
			own, _ = AppendKey(own[:0], w.shape, row, nil)
			w.index[string(own)], w.rows = len(w.rows), append(w.rows, row)
		}
	}
	i, found := w.index[string(key)]
	return i, found
}

// current returns the chunk's rows as they are now, and those to delete.
func (w *window) current() (rows, deleted []byte) {
	for _, row := range w.missing {
		deleted = append(deleted, row...)
	}
	if w.index == nil {
		return w.data, deleted
	}
	return slices.Concat(w.rows...), deleted
}
