package cascade

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Whatever cannot be followed ends here. The tables that it may have changed are missed, and their indexes are read again.

const firstRetry, longestRetry = time.Second, 5 * time.Minute

// failure keeps an index from being read again for a while. Its table's snapshots do not wait meanwhile.
type failure struct {
	reason string
	until  time.Time
	pause  time.Duration
}

// miss notes that a key may have been set off, with an unknown result.
func (t *Tracker) miss(l *link, op abi.Op) {
	for _, n := range l.reach(op) {
		if t.missTable(n); n.index != nil {
			n.index.disturb()
		}
	}
}

func (t *Tracker) missTable(n *node) {
	if !n.captured || t.txn.missed[n.name] {
		return
	}
	t.txn.missed[n.name] = true
	t.setVerdict(n, false)
	t.sink.Miss(n.name)
}

// lose notes that rows of a table have changed in unknown ways, by some operations.
func (t *Tracker) lose(n *node, reason string, ops ...abi.Op) {
	for _, l := range n.children {
		for _, op := range ops {
			if l.effect(op) != 0 {
				t.miss(l, op)
				t.fail(l.child, reason)
			}
		}
	}
	t.fail(n, reason)
}

func (t *Tracker) fail(n *node, reason string) {
	x := n.index
	if x == nil || x.failure.reason != "" {
		return
	}
	pause := min(2*x.failure.pause, longestRetry)
	if time.Since(x.failure.until) > longestRetry {
		pause = firstRetry
	}
	x.failure = failure{reason, time.Now().Add(pause), pause}
	t.Log.Warn("cascades to a table cannot be followed until it has been read again", "table", n.name.String(), "reason", reason)
	if x.distrust(); n.isRoot() {
		x.clear()
		x.Pass.Number = 0
		x.save()
	}
	n.distrustBelow()
	t.review()
}

// admits reports whether some rows are small enough for a table's index. If not, that fails.
func (t *Tracker) admits(n *node, rows []byte) bool {
	for len(rows) > maxRowBytes {
		var row codec.Row
		if row, rows = codec.CutRow(rows, len(n.shape.Columns)); len(row) > maxRowBytes {
			t.fail(n, fmt.Sprintf("a row of %s has more than %d MiB in the columns that the index must hold: give the table a key, or read fewer of its columns", n.name, maxRowBytes>>20))
			return false
		}
	}
	return true
}

// retryFailed ends the failures that have lasted long enough, and returns how long it is until the next does.
func (t *Tracker) retryFailed() time.Duration {
	soonest, ended := time.Hour, false
	for _, n := range t.graph.order {
		// The next change to an unknown parent would undo the reading.
		if n.index == nil || n.index.failure.reason == "" || slices.ContainsFunc(n.parents, (*link).lacksParent) {
			continue
		}
		if left := time.Until(n.index.failure.until); left > 0 {
			soonest = min(soonest, left)
		} else {
			n.index.failure.reason, ended = "", true
		}
	}
	if ended {
		t.review()
	}
	return soonest
}

// doubt has a table's index checked once more.
func (t *Tracker) doubt(n *node) {
	if x := n.index; !x.Exact {
		x.spoilPass()
		return
	}
	n.index.distrust()
	n.distrustBelow()
	t.review()
}

// distrustBelow follows from an index that is wrong: it has passed cascades on wrongly.
func (n *node) distrustBelow() {
	n.descend(func(below *node) bool {
		if below != n && below.index != nil {
			below.index.distrust()
		}
		return !n.isRoot()
	})
}

// review works out which tables are known, after any index has changed its state.
func (t *Tracker) review() {
	for _, n := range t.graph.order {
		n.known, n.blocked = true, ""
	}
	for _, n := range t.graph.order {
		x, reason := t.indexes[n.name], n.problem
		switch {
		case t.logged != nil && *t.logged, reason == "" && (x == nil || x.Exact):
			continue
		case n.isRoot() && reason == "":
			if n.blocked = x.failure.reason; t.SourceConfig.Dir != "" {
				n.blocked = "a folder has no tables to read"
			}
			continue
		case reason == "" && t.SourceConfig.Dir != "":
			reason = fmt.Sprintf("%s has rows that the binlog files do not show, and a folder has no tables to read", n.name)
		case reason == "":
			reason = x.failure.reason
		}
		n.descend(func(below *node) bool {
			news := below.known || below.blocked == "" && reason != ""
			below.known, below.blocked = false, cmp.Or(below.blocked, reason)
			return news
		})
	}
	t.building = t.next() != nil
	t.report()
	wait.Wake(t.wake)
	t.Snapshots.Wake()
}
