package stream

import (
	"bytes"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

func TestOversizedPayloadsBecomeObjectsAndAreTrimmed(t *testing.T) {
	f := newFixture(t)
	f.size, f.limits.MaxBytes = 3<<19, 8<<20
	w := f.open()
	f.store(w, 3)
	for i, m := range f.messages() {
		if m.Header.Get(ObjectHeader) == "" || !bytes.Equal(m.Data, f.message(i+1).Data) {
			t.Fatalf("message %d has %d bytes and the header %v", i+1, len(m.Data), m.Header)
		}
	}

	w = f.open()
	stop := f.run(w)
	f.await(f.storeAside(w, 9))
	gateway.Eventually(t, "no more objects than fit", func() bool {
		objects, err := store.ListObjects(t.Context(), f.js, RowsBucket(shop))
		f.check(err)
		return len(objects) <= 5
	})
	f.check(stop())
	f.requireStored(min(f.numbers()[0], 6), 9)
}

func TestPackedTransactionsAreRecovered(t *testing.T) {
	f := newFixture(t)
	w := f.open()
	for n := 1; n <= 8; n++ {
		m := f.message(n)
		m.PackUpTo = 3*f.size + 2
		if n > 4 {
			m.Chain = "c2"
		}
		f.check(w.Publish(t.Context(), m))
	}
	f.crash(w) // with 8 still waiting for company
	if got := len(f.messages()); got != 3 {
		t.Errorf("1-3, 4 and 5-7 came as %d messages", got)
	}

	w = f.open()
	elsewhere := w.Cursor(shop)
	elsewhere.SwitchServer("replica")
	for n := 1; n <= 8; n++ {
		if done := elsewhere.Done(gtid(n), gtid(n)); done != (n < 8) {
			t.Errorf("on another server, transaction %d is done: %v", n, done)
		}
	}
	f.store(w, 10)
	f.requireStored(1, 10)
}

func TestPayloadsBeyondTheQuickScanDoNotPassForLost(t *testing.T) {
	f := newFixture(t)
	f.size = 4 << 20
	f.store(f.open(), quickScanBytes/f.size+4)
	f.requireUntouched()
}
