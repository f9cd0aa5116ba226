package decide

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// In these tests the cursor is of the server "old" at db1, and "new" at db2 is its replica.
// A and B stand for the UUIDs in their GTIDs.
var uuids = strings.NewReplacer("A:", "aaaaaaaa-0000-0000-0000-000000000000:", "B:", "bbbbbbbb-0000-0000-0000-000000000000:")

// noon is when the cursor's last transaction was committed.
var noon = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)

func gtid(text string) string { return uuids.Replace(text) }

func gtids(text string) binlog.GTIDSet {
	set, err := binlog.ParseGTIDSet(gtid(text))
	if err != nil {
		panic(err)
	}
	return set
}

func point(file int, offset uint64) binlog.Point {
	return binlog.Point{File: fmt.Sprintf("binlog.%06d", file), Offset: offset}
}

func position(server string, file int, offset uint64, set string) binlog.Position {
	return binlog.Position{Point: point(file, offset), Server: server, GTIDs: gtids(set), Time: noon}
}

// byGTIDs is a position just after a failover by GTID, which names no file.
func byGTIDs(server, set string) binlog.Position {
	return binlog.Position{Server: server, GTIDs: gtids(set), Time: noon}
}

type edit = func(*cursor.Cursor)

// at returns a cursor at binlog.000005:500 of the old server.
func at(set string, edits ...edit) *cursor.Cursor {
	c := &cursor.Cursor{Position: position("old", 5, 500, set), Address: "db1", Schema: 3}
	for _, edit := range edits {
		edit(c)
	}
	return c
}

// inside leaves a transaction stored in part.
func inside(txn string) edit {
	return func(c *cursor.Cursor) { c.Newest, c.Cuts = gtid(txn), []cursor.Cut{{Txn: gtid(txn)}} }
}

func withGap(gap cursor.Gap) edit { return func(c *cursor.Cursor) { c.Gap = &gap } }

func overrun(c *cursor.Cursor) { c.Overrun = true }

// failedOver is the cursor once the new server has taken over by GTID.
func failedOver(c *cursor.Cursor) {
	c.Position.Point, c.Position.Server, c.Address = binlog.Point{}, "new", "db2"
}

func snapshots(id string, unsure bool) *cursor.Snapshots {
	return &cursor.Snapshots{Queue: []cursor.Snapshot{{ID: id, Unsure: unsure}}}
}

// server has GTIDs unless executed is empty.
func server(identity, address, executed, purged string) Server {
	return Server{Identity: identity, Address: address, HasGTIDs: executed != "", Executed: gtids(executed), Purged: gtids(purged)}
}

func requireEqual(t *testing.T, what string, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.Transformer("text", binlog.GTIDSet.String)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// keepsUnchanged fails the test if the cursor is different at its end.
func keepsUnchanged(t *testing.T, c *cursor.Cursor) {
	if c == nil {
		return
	}
	before := c.Clone()
	if c.Gap != nil {
		before.Gap = new(*c.Gap)
	}
	t.Cleanup(func() { requireEqual(t, "the cursor that was passed in", before, c) })
}

// failure is the error that a case expects. The zero value expects none.
type failure struct {
	says string
	halt bool
	fix  fault.Fix
}

func waits(says string) failure { return failure{says: says} }

func halts(says, target string) failure { return failure{says, true, fault.SetCursor(gtid(target))} }

func (f failure) require(t *testing.T, err error) {
	t.Helper()
	if err == nil || f.says == "" {
		if err != nil || f.says != "" {
			t.Fatalf("got the error %v, want %q", err, f.says)
		}
		return
	}
	if !strings.Contains(err.Error(), gtid(f.says)) || fault.IsHalt(err) != f.halt || fault.Of(err).Fix != f.fix {
		t.Fatalf("got %+v: %v\nwant %+v", *fault.Of(err), err, f)
	}
}
