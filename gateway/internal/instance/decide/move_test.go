package decide

import (
	"context"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

var (
	present        = File{Present: true}
	oldWithGTIDs   = server("old", "db1", "A:1-20", "")
	oldWithout     = server("old", "db1", "", "")
	newWithGTIDs   = server("new", "db2", "A:1-20,B:1-5", "")
	markedByTime   = &cursor.Replay{Reason: "rewind", Until: noon.Add(time.Minute)}
	fileCreatedAt9 = func(c *cursor.Cursor) { c.Position.FileCreated = 9 }
)

func marked(set string, before binlog.Point) *cursor.Replay {
	return &cursor.Replay{Reason: "rewind", GTIDs: gtids(set), Before: before}
}

func decideMove(t *testing.T, facts MoveFacts) (Move, *cursor.Cursor) {
	keepsUnchanged(t, facts.Cursor)
	facts.Source, facts.By, facts.Slack = "shop", ByOperator, time.Minute
	return facts.Decide(noon.Add(time.Hour))
}

func TestMove(t *testing.T) {
	for name, c := range map[string]struct {
		facts            MoveFacts
		kind             MoveKind
		repeated, missed string
		replay           *cursor.Replay
		overrun          bool
	}{
		"backwards": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("old", 4, 900, "A:1-6"), Server: oldWithGTIDs, File: present},
			kind:  Rewind, repeated: "A:7-10", replay: marked("A:1-10", point(5, 500)),
		},
		"backwards without GTIDs": {
			facts: MoveFacts{Cursor: at(""), To: position("old", 5, 100, ""), Server: oldWithout, File: present},
			kind:  Rewind, replay: marked("", point(5, 500)),
		},
		"backwards from inside a transaction": {
			facts: MoveFacts{Cursor: at("A:1-10", inside("A:11")), To: position("old", 5, 100, "A:1-8"), Server: oldWithGTIDs, File: present},
			kind:  Rewind, repeated: "A:9-11", replay: marked("A:1-11", point(5, 500)),
		},
		"backwards from inside a transaction without GTIDs": {
			facts: MoveFacts{Cursor: at("", inside("binlog.000005:500")), To: position("old", 5, 100, ""), Server: oldWithout, File: present},
			kind:  Rewind, replay: marked("", point(5, 501)),
		},
		"backwards after the stream lost its tail": {
			facts: MoveFacts{Cursor: at("", overrun), To: position("old", 5, 100, ""), Server: oldWithout, File: present},
			kind:  Rewind, replay: marked("", point(5, 500)), overrun: true,
		},
		"forwards": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("old", 6, 4, "A:1-15"), Server: oldWithGTIDs, File: present},
			kind:  Skip, missed: "A:11-15",
		},
		"forwards past a transaction that halts": {
			facts: MoveFacts{Cursor: at("A:1-10", inside("A:11")), To: position("old", 5, 800, "A:1-11"), Server: oldWithGTIDs, File: present},
			kind:  Skip, missed: "A:11",
		},
		"forwards while an earlier rewind still repeats": {
			facts: MoveFacts{
				Cursor: at("A:1-10", func(c *cursor.Cursor) { c.Replay = marked("A:1-18", point(7, 4)) }),
				To:     position("old", 6, 4, "A:1-15"), Server: oldWithGTIDs, File: present,
			},
			kind: Skip, missed: "A:11-15", replay: marked("A:1-18", point(7, 4)),
		},
		"to the earliest position of a purged binlog": {
			facts: MoveFacts{Cursor: at("A:1-10", fileCreatedAt9), To: position("old", 8, 4, "A:1-15"), Server: oldWithGTIDs, File: File{Purged: true}},
			kind:  Skip, missed: "A:11-15",
		},
		"within the file that the cursor was made in": {
			facts: MoveFacts{Cursor: at("", fileCreatedAt9), To: position("old", 5, 900, ""), Server: oldWithout, File: File{Present: true, Created: 9}},
			kind:  Skip,
		},
		"after a reset that wrote a new file of the same name": {
			facts: MoveFacts{Cursor: at("A:1-10", fileCreatedAt9), To: position("old", 5, 900, "A:1-20"), Server: oldWithGTIDs, File: File{Present: true, Created: 10}},
			kind:  Jump, replay: markedByTime,
		},
		"on a server restored from a backup": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("old", 3, 4, "A:1-4"), Server: server("old", "db1", "A:1-4", "")},
			kind:  Jump, replay: markedByTime,
		},
		"on a server that lost the transaction of the newest message": {
			facts: MoveFacts{Cursor: at("A:1-10", inside("A:11")), To: position("old", 6, 4, "A:1-10"), Server: server("old", "db1", "A:1-10", ""), File: present},
			kind:  Skip, // A:11 will name another transaction, which must not be marked
		},
		"on an unrelated server": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("new", 1, 900, "B:1-5"), Server: server("new", "db2", "B:1-5", "")},
			kind:  Jump, replay: markedByTime,
		},
		"on a MariaDB replica that was promoted too early": {
			facts: MoveFacts{Cursor: at("0-1-9"), To: position("new", 1, 900, "0-1-7"), Server: server("new", "db2", "0-1-7", "")},
			kind:  Skip,
		},
		"backwards on a replica": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("new", 9, 4, "A:1-6"), Server: newWithGTIDs},
			kind:  Rewind, repeated: "A:7-10", replay: marked("A:1-10", binlog.Point{}),
		},
		"forwards on a replica": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("new", 1, 4, "A:1-12,B:1"), Server: newWithGTIDs},
			kind:  Skip, missed: "A:11-12,B:1",
		},
		"both ways on a replica that logged in another order": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("new", 1, 4, "A:1-8,B:1"), Server: newWithGTIDs},
			kind:  Jump, repeated: "A:9-10", missed: "B:1", replay: markedByTime,
		},
		"to the end of a replica that was promoted too early": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("new", 1, 900, "A:1-7,B:1-3"), Server: server("new", "db2", "A:1-7,B:1-3", "")},
			kind:  Skip, missed: "B:1-3",
		},
		"backwards just after a failover by GTID": {
			facts: MoveFacts{Cursor: &cursor.Cursor{Position: byGTIDs("new", "A:1-10")}, To: position("new", 1, 4, "A:1-6"), Server: newWithGTIDs},
			kind:  Rewind, repeated: "A:7-10", replay: marked("A:1-10", binlog.Point{}),
		},
		"to the same GTIDs on a replica, which takes its files": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("new", 1, 700, "A:1-10"), Server: newWithGTIDs}, kind: Skip,
		},
		"to another server without GTIDs": {
			facts: MoveFacts{Cursor: at("A:1-10"), To: position("new", 5, 500, ""), Server: server("new", "db2", "", "")}, kind: Jump, replay: markedByTime,
		},
		"to another server from a cursor without GTIDs": {
			facts: MoveFacts{Cursor: at(""), To: position("new", 5, 500, "B:1-5"), Server: newWithGTIDs}, kind: Jump, replay: markedByTime,
		},
		"before the first start": {facts: MoveFacts{To: position("old", 1, 4, ""), Server: oldWithout, History: store.ErrNotFound}, kind: Jump},
		"after the stream was deleted": {
			facts: MoveFacts{To: position("old", 1, 4, ""), Server: oldWithout},
			kind:  Jump, replay: &cursor.Replay{Reason: "rewind"}, overrun: true,
		},
		"after the stream was purged and the history deleted": {
			facts: MoveFacts{To: position("old", 1, 4, ""), Server: oldWithout, Emptied: true, History: store.ErrNotFound},
			kind:  Jump, replay: &cursor.Replay{Reason: "rewind"}, overrun: true,
		},
		"without a cursor, while NATS is slow to answer": {
			facts: MoveFacts{To: position("old", 1, 4, ""), Server: oldWithout, History: context.DeadlineExceeded},
			kind:  Jump, replay: &cursor.Replay{Reason: "rewind"}, overrun: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			move, next := decideMove(t, c.facts)
			want := Move{Format: 1, Source: "shop", Kind: c.kind, By: "operator", To: c.facts.To, Repeated: gtids(c.repeated), Missed: gtids(c.missed)}
			if c.facts.Cursor != nil {
				want.From = c.facts.Cursor.Position
			}
			requireEqual(t, "the move", want, move)
			requireEqual(t, "the next cursor", &cursor.Cursor{Position: c.facts.To, Address: c.facts.Server.Address, Replay: c.replay, Overrun: c.overrun}, next)
		})
	}
}

func TestMoveToTheSamePlaceKeepsWhatIsStoredBeyondIt(t *testing.T) {
	c := at("A:1-10", inside("A:11"), overrun)
	move, next := decideMove(t, MoveFacts{Cursor: c, To: c.Position, Server: oldWithGTIDs, File: present})
	requireEqual(t, "the move", Move{Format: 1, Source: "shop", Kind: Stay, By: "operator", From: c.Position, To: c.Position}, move)
	requireEqual(t, "the next cursor", c, next)
}

func TestMoveBesideAGap(t *testing.T) {
	for name, c := range map[string]struct {
		beforeGap string
		to        binlog.Position
		snapshots *cursor.Snapshots
	}{
		"back before it resumes its snapshot":             {"binlog.000004:4", position("old", 4, 4, ""), snapshots("lost", true)},
		"accepting it gives its snapshot up":              {"binlog.000004:4", position("old", 5, 500, ""), nil},
		"past it gives its snapshot up":                   {"binlog.000004:4", position("old", 6, 4, ""), nil},
		"accepting one of snapshot rows alone resumes it": {"binlog.000005:500", position("old", 5, 500, ""), snapshots("lost", true)},
	} {
		t.Run(name, func(t *testing.T) {
			from := at("", withGap(cursor.Gap{Rewind: c.beforeGap, Snapshots: snapshots("lost", false)}))
			_, next := decideMove(t, MoveFacts{Cursor: from, To: c.to, Server: oldWithout, File: present})
			requireEqual(t, "the snapshots", c.snapshots, next.Snapshots)
			failure{}.require(t, CheckGap(next, "SLUICE_shop"))
		})
	}
}

func TestMoveKeepsARunningSnapshot(t *testing.T) {
	from := at("", func(c *cursor.Cursor) { c.Snapshots = snapshots("s1", false) })
	for _, to := range []binlog.Position{position("old", 4, 4, ""), from.Position, position("old", 6, 4, "")} {
		_, next := decideMove(t, MoveFacts{Cursor: from, To: to, Server: oldWithout, File: present})
		requireEqual(t, to.String(), from.Snapshots, next.Snapshots)
	}
}
