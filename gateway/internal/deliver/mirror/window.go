package mirror

import (
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

// maxWindowBytes bounds the changes that are kept while it is not known which rows a query has found.
const maxWindowBytes = 8 << 20

// window brings rows that were read from the source up to date with the changes that the sink has passed since the read began.
// The query may have seen any number of those. Applying them all again leaves each row as it is at the sink's position.
type window struct {
	// changed has each row's newest columns. It has nil for a row that was deleted, or whose other columns are not the query's.
	changed map[string]sink.Row
	bytes   int
	// only, if set, holds the IDs that matter.
	only map[string]bool
}

func (w *window) note(e *entry) {
	if w.only != nil && !w.only[e.id] {
		return
	}
	if w.changed == nil {
		w.changed = map[string]sink.Row{}
	}
	former, known := w.changed[e.id]
	row := e.row
	switch {
	case e.deletes:
		row = nil
	case row.Whole():
	case e.hasBase && e.base == e.id && (former != nil || !known):
		row = patch(former, row)
	default:
		row = nil
	}
	if w.only != nil { // a few rows must not keep all their messages in memory
		row = slices.Clone(row)
		for i := range row {
			row[i].Text = strings.Clone(row[i].Text)
		}
	}
	w.changed[strings.Clone(e.id)] = row
	const overhead, perValue = 64, 32
	w.bytes += overhead + len(e.id)
	for _, v := range row {
		w.bytes += perValue + len(v.Text)
	}
}

func (w *window) overflows() bool { return w.only == nil && w.bytes > maxWindowBytes }

// narrow forgets all rows but those with the given IDs.
func (w *window) narrow(ids []string) {
	w.only = make(map[string]bool, len(ids))
	for _, id := range ids {
		w.only[id] = true
	}
	for id := range w.changed {
		if !w.only[id] {
			delete(w.changed, id)
		}
	}
}

// current returns a row as it is now, or nil if the changes themselves say all about it.
func (w *window) current(id string, row sink.Row) sink.Row {
	changed, known := w.changed[id]
	if !known {
		return row
	} else if changed == nil {
		return nil
	}
	return patch(row, changed)
}
