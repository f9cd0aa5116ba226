package decide

import (
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// The values of Sluice-Replay after a cursor has gone back.
const (
	replayRewind   = "rewind"
	replayFailover = "failover"
	replayRecovery = "recovery"
)

// MoveKind is how a move's target lies to the cursor.
type MoveKind string

// The kinds of move.
const (
	Stay   MoveKind = "stay"
	Rewind MoveKind = "rewind"
	Skip   MoveKind = "skip"
	// Jump is a move from a cursor that is lost, or that means nothing in the binlog as it is now.
	Jump MoveKind = "jump"
)

// What causes a move.
const (
	ByOperator = "operator"
	ByOnPurged = "on_purged"
	byFailover = "failover"
)

const moveFormat = 1

// Move is the record that a move leaves in the stream. It also describes a move that is not made yet.
type Move struct {
	Format int             `json:"format"`
	Source string          `json:"source"`
	Kind   MoveKind        `json:"kind"`
	By     string          `json:"by"`
	From   binlog.Position `json:"from,omitzero"`
	To     binlog.Position `json:"to"`
	// Repeated and Missed are set on a source with GTIDs.
	Repeated binlog.GTIDSet `json:"repeated,omitzero"`
	Missed   binlog.GTIDSet `json:"missed,omitzero"`
	// NewBaseline is set once a move has had to read the table definitions afresh.
	NewBaseline bool `json:"new_baseline,omitempty"`
}

// MoveFacts is all that a move depends on.
type MoveFacts struct {
	Source, By string
	To         binlog.Position
	Server     Server
	Cursor     *cursor.Cursor
	// Without a cursor, Emptied says that the stream once held messages, and History is the error of reading the schema history.
	Emptied bool
	History error
	// File matters only if the cursor names a file of this server.
	File File
	// Slack is how far commit times may be out of order.
	Slack time.Duration
}

// File is what a server has under the name of the cursor's file.
type File struct {
	Purged bool
	// Present says that the file reaches the cursor, and that the names of the later files are in order.
	Present bool
	Created uint32
}

// InFiles reports whether a position names one of this server's files.
func (s Server) InFiles(p binlog.Position) bool { return p.Server == s.Identity && p.File != "" }

// sameBinlog reports whether the cursor can be compared with the positions that the server has now.
func (m MoveFacts) sameBinlog() bool {
	p := m.Cursor.Position
	if !m.Server.InFiles(p) {
		// Another server that has none of the cursor's transactions has not had its DDL either.
		unrelated := p.Server != m.Server.Identity && intersection(p.GTIDs, m.Server.Executed).IsZero() &&
			!sameMariaDBOrigin(p.GTIDs.String(), m.Server.Executed.String())
		return m.Server.sharesGTIDs(p) && !p.GTIDs.IsZero() && !unrelated
	}
	return m.File.Purged || m.File.Present && (p.FileCreated == 0 || p.FileCreated == m.File.Created)
}

// Decide describes the move, and returns the cursor that it leads to. That lacks only its schema version.
func (m MoveFacts) Decide(now time.Time) (Move, *cursor.Cursor) {
	move, c := m.describe(), m.Cursor
	next := &cursor.Cursor{Position: m.To}
	switch {
	case c == nil:
		// Unless the source was surely never read, it is not known how much of it was published.
		if m.Emptied || m.History == nil || fault.Of(m.History).Kind != fault.NotFound {
			next.Overrun, next.Replay = true, &cursor.Replay{Reason: replayRewind}
		}
	case move.Kind == Stay:
		next = c.Clone()
	case move.Kind == Jump:
		next.Replay = c.ReplayByTime(replayRewind, now, m.Slack)
	default:
		next.Replay, next.CascadeIndex = c.ReplayByPlace(replayRewind, m.To, m.Server.Executed), c.CascadeIndex
	}
	if c != nil {
		next.Snapshots, next.Overrun = snapshotsAfter(c, move.Kind), c.Overrun
	}
	next.Address, next.Gap = m.Server.Address, nil
	return move, next
}

func (m MoveFacts) describe() Move {
	move, c := Move{Format: moveFormat, Source: m.Source, Kind: Jump, By: m.By, To: m.To}, m.Cursor
	if c == nil {
		return move
	}
	if move.From = c.Position; !m.sameBinlog() {
		return move
	}
	move.Repeated, move.Missed = intersection(c.Read().Without(m.To.GTIDs), m.Server.Executed), m.To.GTIDs.Without(c.Position.GTIDs)
	byOffset := m.Server.InFiles(c.Position)
	switch back, ahead := !move.Repeated.IsZero(), !move.Missed.IsZero(); {
	case byOffset && m.To.Compare(c.Position.Point) == 0:
		move.Kind, move.Repeated = Stay, binlog.GTIDSet{}
	case byOffset && m.To.Compare(c.Position.Point) < 0, !byOffset && back && !ahead:
		move.Kind = Rewind
	case byOffset, !back:
		move.Kind = Skip
	}
	return move
}

// snapshotsAfter resumes the snapshots that were running before a gap, if the move goes back there.
func snapshotsAfter(c *cursor.Cursor, kind MoveKind) *cursor.Snapshots {
	// While a source is quiet, the place before a gap is the cursor's own.
	if c.Gap != nil && (kind == Rewind || kind == Stay && c.Gap.Rewind == c.Target(c.Position.Server)) {
		return c.Gap.Snapshots.Redo(c.Snapshots)
	}
	return c.Snapshots
}
