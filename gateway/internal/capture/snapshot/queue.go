package snapshot

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/schema"
)

// How a snapshot ends.
const (
	Done      = "done"
	Failed    = "failed"
	Cancelled = "cancelled"
)

// Every checkpoint holds the queue, so it is kept small.
const (
	maxQueueBytes = 128 << 10
	// MaxKeyBytes bounds the keys that a snapshot has yet to read one by one.
	MaxKeyBytes = 48 << 10
	keptEnded   = 20
	keptText    = 300
)

// Everything returns the progress of a source that is to read all its captured tables.
func Everything() *cursor.Snapshots { return &cursor.Snapshots{Sweep: &schema.Name{}} }

// Enqueue adds a snapshot and returns its ID. One that repeats a waiting snapshot is that snapshot.
func Enqueue(all *cursor.Snapshots, s cursor.Snapshot) (string, error) {
	id := add(all, s).ID
	if stored, err := json.Marshal(all.Queue); err != nil || len(stored) > maxQueueBytes {
		return "", errors.New("too many snapshots would be waiting, as the queue holds about 1,000: name fewer tables, or let some finish")
	}
	return id, nil
}

func add(all *cursor.Snapshots, s cursor.Snapshot) *cursor.Snapshot {
	for i, other := range all.Queue {
		if !other.Begun && !other.Repair && !s.Repair && other.Table == s.Table && other.Where == s.Where && other.Rate == s.Rate && other.For == s.For {
			return &all.Queue[i]
		}
	}
	s.ID, s.Scanned = newID(), s.Repair
	all.Queue = append(all.Queue, s)
	return &all.Queue[len(all.Queue)-1]
}

func newID() string { return strings.ToLower(rand.Text()[:10]) }

// Cancel ends the snapshots of a table, or with an empty name all. It returns how many there were.
func Cancel(all *cursor.Snapshots, table schema.Name) (count int) {
	everything := table == schema.Name{}
	count = cancel(all, "", func(s *cursor.Snapshot) bool {
		return everything || strings.EqualFold(s.Table.String(), table.String())
	})
	if everything && all.Sweep != nil {
		all.Sweep, count = nil, max(count, 1)
	}
	return count
}

// CancelOne ends the snapshot with an ID, and reports whether there was one.
func CancelOne(all *cursor.Snapshots, id string) bool {
	return cancel(all, "", func(s *cursor.Snapshot) bool { return s.ID == id }) > 0
}

// CancelFor ends the snapshots that are meant for a consumer which is gone.
func CancelFor(all *cursor.Snapshots, consumer string) {
	cancel(all, "the consumer was removed", func(s *cursor.Snapshot) bool { return s.For.Consumer == consumer })
}

func cancel(all *cursor.Snapshots, reason string, chosen func(*cursor.Snapshot) bool) (count int) {
	for i := 0; i < len(all.Queue); {
		if chosen(&all.Queue[i]) {
			end(all, i, Cancelled, reason)
			count++
		} else {
			i++
		}
	}
	return count
}

// end moves a snapshot out of the queue. Failures are kept longest, since they need an operator.
func end(all *cursor.Snapshots, i int, outcome, reason string) {
	s := all.Queue[i]
	all.Queue = slices.Delete(all.Queue, i, i+1)
	all.Ended = append(all.Ended, cursor.Snapshot{
		ID: s.ID, Table: s.Table, Where: shorten(s.Where), For: s.For, Repair: s.Repair, Cause: s.Cause,
		Rows: s.Rows, Busy: s.Busy, Outcome: outcome, Reason: shorten(reason),
	})
	if len(all.Ended) > keptEnded {
		oldest := max(0, slices.IndexFunc(all.Ended[:keptEnded/2], func(s cursor.Snapshot) bool { return s.Outcome != Failed }))
		all.Ended = slices.Delete(all.Ended, oldest, oldest+1)
	}
}

func shorten(text string) string {
	if len(text) <= keptText {
		return text
	}
	return strings.ToValidUTF8(text[:keptText], "") + "…"
}

// startOver forgets what a snapshot has read.
func startOver(s *cursor.Snapshot) {
	*s = cursor.Snapshot{ID: s.ID, Table: s.Table, Where: s.Where, For: s.For, Rate: s.Rate, Cause: s.Cause, Untold: s.Untold, Unsure: s.Unsure && s.Through == nil}
}

// unswept lists, in order, the tables that a sweep has yet to queue.
func unswept(all *cursor.Snapshots, catalog *schema.Catalog, captures func(schema.Name) bool) (names []schema.Name) {
	if all.Sweep == nil {
		return nil
	}
	for table := range catalog.Tables() {
		if table.Name.Compare(*all.Sweep) > 0 && !table.Sequence && captures(table.Name) {
			names = append(names, table.Name)
		}
	}
	slices.SortFunc(names, schema.Name.Compare)
	return names
}

// sweptAtOnce is how many tables a sweep queues at a time, which spares it a search for each.
const sweptAtOnce = 16

func sweep(all *cursor.Snapshots, catalog *schema.Catalog, captures func(schema.Name) bool) {
	names := unswept(all, catalog, captures)
	if all.Sweep = nil; len(names) > sweptAtOnce {
		names = names[:sweptAtOnce]
		all.Sweep = &names[sweptAtOnce-1]
	}
	for _, name := range names {
		add(all, cursor.Snapshot{Table: name})
	}
}

// Find returns the definition of a table that can be snapshotted, or else says why it cannot be.
func Find(catalog *schema.Catalog, captures func(schema.Name) bool, name schema.Name) (*schema.Table, error) {
	table := catalog.Table(name)
	switch {
	case table == nil || table.Sequence:
		return nil, fmt.Errorf("there is no table %s, or the account lacks SELECT on it", name)
	case table.View != nil && table.Unknown != "":
		return nil, fmt.Errorf("the view %s is stopped: %s", name, table.Unknown)
	case !captures(table.Name):
		return nil, fmt.Errorf("%s is not captured: add it to tables.include", name)
	case table.Unknown != "":
		return nil, fmt.Errorf("the definition of %s is not known (%s): run `sluice schema resync %[1]s`", name, table.Unknown)
	}
	return table, nil
}

// follow makes the queue fit what a statement did. The catalog is the one after it.
func follow(all *cursor.Snapshots, catalog *schema.Catalog, changes []schema.Change) {
	for i := range all.Queue {
		s := &all.Queue[i]
		for _, c := range changes {
			replaced := c.Name == s.Table && (c.Kind == schema.Create || c.RenamedFrom != schema.Name{})
			switch {
			case c.RenamedFrom == s.Table && catalog.Table(s.Table) == nil:
				s.Table = c.Name
			case s.Repair:
			case replaced, c.Name == s.Table && c.RowsChanged && c.Kind != schema.Truncate:
				startOver(s)
			}
		}
	}
	for _, c := range changes {
		if all.Sweep != nil && c.RenamedFrom != (schema.Name{}) && c.RenamedFrom.Compare(*all.Sweep) > 0 && c.Name.Compare(*all.Sweep) <= 0 {
			all.Queue = append(all.Queue, cursor.Snapshot{ID: newID(), Table: c.Name})
		}
	}
}
