package decide

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// CheckGap halts a source whose messages are missing from the stream, and names the ways out.
func CheckGap(c *cursor.Cursor, stream string) error {
	if c.Gap == nil {
		return nil
	}
	accept := c.Target(c.Position.Server)
	target, ways := accept, "If they were removed on purpose, run `sluice cursor set "+accept+"`. To publish them again, marked, "
	switch c.Gap.Rewind {
	case "":
		ways += "move the cursor back or take a snapshot"
	case accept:
		ways = "To go on, run `sluice cursor set " + accept + "`"
		if c.Gap.Snapshots.Pending() {
			ways += ", which also resumes the snapshot that was running there"
		}
	default:
		target = c.Gap.Rewind
		ways += "run `sluice cursor set " + target + "`; if the binlog is purged there, take a snapshot"
	}
	if since := c.Gap.CommandsSince; !since.IsZero() {
		ways += ". Then repeat each snapshot, purge, cursor move, schema resync and dead-letter replay since " + since.UTC().Format(time.RFC3339) + ", which the binlog does not hold"
	}
	return fault.SetCursor(target).Haltf("messages are missing from stream %s, from sequence %d to %d: its files are damaged, or it was purged while no gateway ran. %s",
		stream, c.Gap.First, c.Gap.Last, ways)
}

// RewindTo returns the position from which a server can send again all that lies between two cursors, unless it has purged that.
func RewindTo(from, to *cursor.Cursor, s Server) (at binlog.Position, possible bool) {
	if at = to.Position; at.Server == s.Identity {
		return at, true
	}
	at.Point = binlog.Point{}
	return at, s.HasGTIDs && from.CountsGTIDs() && from.Read().Without(s.Executed).IsZero()
}

// CheckEnd compares a cursor with the end of the server's binlog, whose files each have their size as Offset.
// It returns a cursor to store if the stream may have held changes beyond the position, and otherwise nil.
func CheckEnd(c *cursor.Cursor, s Server, files []binlog.Point) (*cursor.Cursor, error) {
	// Reading skips all that comes before the newest message's transaction, and so would skip everything if that never came.
	if c.Newest != "" && !hasLogged(s, files, c.Newest) {
		return nil, chooseCursor.Haltf("the stream holds changes of transaction %s, which the source no longer has: it lost the end of its binlog"+
			" (set sync_binlog = 1) or was restored; move on with `sluice cursor set`", c.Newest)
	}
	if !c.Overrun {
		return nil, nil
	}
	next := c.Clone()
	next.BoundOverrun(replayRecovery, files[len(files)-1], s.Executed)
	return next, nil
}

func hasLogged(s Server, files []binlog.Point, txn string) bool {
	if cursor.IsGTID(txn) {
		return s.Folder || s.Executed.Has(txn) && !s.Purged.Has(txn)
	}
	colon := strings.LastIndexByte(txn, ':')
	offset, err := strconv.ParseUint(txn[colon+1:], 10, 64)
	return err == nil && slices.ContainsFunc(files, func(end binlog.Point) bool { return end.File == txn[:colon] && end.Offset > offset })
}

// CursorLost is the halt of a source that was read before, and has no cursor now.
func CursorLost(stream string) error {
	return chooseCursor.Haltf("stream %s once held messages and has lost its cursor, as when it is purged or deleted, so changes could be missed:"+
		" choose where to go on with `sluice cursor set`, and take a snapshot if that leaves changes out", stream)
}

// HistoryLost is the halt of a source whose schema history is gone.
func HistoryLost(c *cursor.Cursor, cause error) error {
	here := c.Target(c.Position.Server)
	return fault.SetCursor(here).Haltf("the schema history is gone (%w): take it afresh with `sluice cursor set %s`", cause, here)
}
