package decide

import (
	"errors"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

func TestGapNamesTheWayOut(t *testing.T) {
	const here, before = "binlog.000005:500", "binlog.000004:4"
	for name, c := range map[string]struct {
		cursor *cursor.Cursor
		fails  failure
	}{
		"no gap":                     {at(""), failure{}},
		"its place is known":         {at("", withGap(cursor.Gap{Rewind: before})), halts("marked, run `sluice cursor set "+before+"`", before)},
		"its place is not known":     {at("", withGap(cursor.Gap{First: 7, Last: 9})), halts("SLUICE_shop, from sequence 7 to 9", here)},
		"after a failover by GTID":   {at("A:1-10", failedOver, withGap(cursor.Gap{})), halts("on purpose, run `sluice cursor set A:1-10`", "A:1-10")},
		"the source was quiet":       {at("", withGap(cursor.Gap{Rewind: here})), halts("To go on, run", here)},
		"it held only snapshot rows": {at("", withGap(cursor.Gap{Rewind: here, Snapshots: snapshots("s1", false)})), halts("also resumes the snapshot", here)},
		"it held a command":          {at("", withGap(cursor.Gap{Rewind: before, CommandsSince: noon})), halts("replay since 2026-12-25T12:00:00Z", before)},
	} {
		t.Run(name, func(t *testing.T) { c.fails.require(t, CheckGap(c.cursor, "SLUICE_shop")) })
	}
}

func TestLostMessagesAreReadAgain(t *testing.T) {
	for name, c := range map[string]struct {
		newest   *cursor.Cursor
		server   Server
		possible bool
		want     binlog.Position
	}{
		"from the same server":                  {at("A:1-10"), oldWithGTIDs, true, position("old", 4, 4, "A:1-6")},
		"from a replica, by GTID":               {at("A:1-10"), newWithGTIDs, true, byGTIDs("old", "A:1-6")},
		"not from a replica that is behind":     {newest: at("A:1-10", inside("A:11")), server: server("new", "db2", "A:1-10", "")},
		"not from a replica without GTIDs":      {newest: at("A:1-10"), server: server("new", "db2", "", "")},
		"not if GTIDs do not tell what is lost": {newest: at(""), server: newWithGTIDs},
	} {
		t.Run(name, func(t *testing.T) {
			got, possible := RewindTo(c.newest, &cursor.Cursor{Position: position("old", 4, 4, "A:1-6")}, c.server)
			if requireEqual(t, "possible", c.possible, possible); possible {
				requireEqual(t, "the position", c.want, got)
			}
		})
	}
}

func TestEndOfTheBinlog(t *testing.T) {
	files := []binlog.Point{point(5, 600), point(6, 900)}
	lost := halts("which the source no longer has", "")
	replay := func(reason string) edit {
		return func(c *cursor.Cursor) {
			c.Replay = &cursor.Replay{Reason: reason, GTIDs: gtids("A:11-20"), Before: point(6, 900)}
		}
	}
	for name, c := range map[string]struct {
		cursor *cursor.Cursor
		server Server
		next   *cursor.Cursor
		fails  failure
	}{
		"clean stop":                       {cursor: at("A:1-10"), server: oldWithGTIDs},
		"crash inside a transaction":       {cursor: at("A:1-10", inside("A:11")), server: oldWithGTIDs},
		"the same without GTIDs":           {cursor: at("", inside("binlog.000005:500")), server: oldWithout},
		"the same in a folder":             {cursor: at("A:1-10", inside("A:11")), server: Server{Folder: true}},
		"source lost its last transaction": {cursor: at("A:1-10", inside("A:11")), server: server("old", "db1", "A:1-10", ""), fails: lost},
		"source was restored from a dump":  {cursor: at("A:1-10", inside("A:11")), server: server("old", "db1", "A:1-20", "A:1-20"), fails: lost},
		"source lost the end of a file":    {cursor: at("", inside("binlog.000005:600")), server: oldWithout, fails: lost},
		"source lost a whole file":         {cursor: at("", inside("binlog.000007:4")), server: oldWithout, fails: lost},
		"stream lost its tail":             {cursor: at("A:1-10", overrun), server: oldWithGTIDs, next: at("A:1-10", replay("recovery"))},
		"cursor was set after it was lost": {
			cursor: at("A:1-10", overrun, func(c *cursor.Cursor) { c.Replay = &cursor.Replay{Reason: "rewind"} }),
			server: oldWithGTIDs, next: at("A:1-10", replay("rewind")),
		},
	} {
		t.Run(name, func(t *testing.T) {
			keepsUnchanged(t, c.cursor)
			next, err := CheckEnd(c.cursor, c.server, files)
			c.fails.require(t, err)
			requireEqual(t, "the next cursor", c.next, next)
		})
	}
}

func TestLostHistoryNamesAPositionThatCanBeTyped(t *testing.T) {
	cause := errors.New("not found")
	halts("`sluice cursor set binlog.000005:500`", "binlog.000005:500").require(t, HistoryLost(at("A:1-10"), cause))
	halts("`sluice cursor set A:1-10`", "A:1-10").require(t, HistoryLost(at("A:1-10", failedOver), cause))
}
