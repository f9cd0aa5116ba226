package stream

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

func manyServers(count int) (c *cursor.Cursor) {
	c, random := &cursor.Cursor{}, rand.New(rand.NewPCG(1, 2))
	for range count {
		c.Position.GTIDs.Add(fmt.Sprintf("%08x-%04x-%04x-%04x-%012x:1", random.Uint32(), random.IntN(1<<16), random.IntN(1<<16), random.IntN(1<<16), random.Int64N(1<<48)))
	}
	return c
}

func TestCursorLargerThanAMessageIsStoredOnceAndSurvivesTrimming(t *testing.T) {
	f := newFixture(t)
	f.limits.MaxBytes, f.size = 8*small, 100_000
	w := f.open()
	f.check(w.SetCursor(shop, manyServers(30_000)))
	stop := f.run(w)
	f.await(f.storeAside(w, 100))
	f.check(w.Checkpoint()) // a full stream may leave the last transaction to its message
	f.check(stop())
	if f.state().FirstSeq < 5 {
		t.Fatal("the checkpoint that stored the cursor was not trimmed")
	}

	want := w.Cursor(shop).Position.GTIDs.String()
	if got := f.open().Cursor(shop).Position.GTIDs.String(); got != want || len(want) < int(f.js.Conn().MaxPayload()) {
		t.Errorf("a set of %d bytes came back with %d", len(want), len(got))
	}
	objects, err := f.js.Stream(t.Context(), "OBJ_"+RowsBucket(shop))
	f.check(err)
	if size := int(objects.CachedInfo().State.Bytes); size > len(want)*3/2 {
		t.Errorf("it takes %d bytes to store a set of %d", size, len(want))
	}
}

func TestManyOpenXATransactionsFitACheckpoint(t *testing.T) {
	f := newFixture(t)
	w := f.open()
	f.check(w.SetCursor(shop, manyServers(500)))
	const open = 10_000
	for n := 1; n <= open; n++ {
		prepare := step(n)
		prepare.Prepared = fmt.Sprint("xa", n)
		w.Advance(shop, gtid(n), prepare, 0)
	}
	f.check(w.Sync())
	if used, _ := w.Usage(); used > 200*open {
		t.Errorf("they take %d bytes", used)
	}
	c := f.open().Cursor(shop)
	if len(c.Prepared) != open || c.Prepared["xa7"].Point != (binlog.Point{File: "binlog.000001", Offset: 6}) {
		t.Errorf("%d are open, and one began at %v", len(c.Prepared), c.Prepared["xa7"])
	}
}
