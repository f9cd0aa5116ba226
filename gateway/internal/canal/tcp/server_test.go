package tcp

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

func TestClientsResumeInsideAMessageAfterARestart(t *testing.T) {
	f := newFixture(t, byItems)
	f.commit(0, 1, "a")
	f.commit(1, 1, "a", "b")
	first, second := f.dial().Subscribe(""), f.dial()
	second.ID = "7"
	second.Subscribe(`shop\.(?!a).*`)
	first.Ack(f.expect(first, 4, 0, "[ a ] ["))
	f.expect(first, 1, 0, "a")
	second.Ack(f.expect(second, 3, 0, "[ ] ["))
	f.expect(second, 1, 0, "b")
	f.stop()
	AwaitFloor(t, f.js, "example", "canal_1001", 1)

	f.start()
	f.commit(2, 1, "a")
	f.commit(3, 1, "c")
	first, second = f.dial().Subscribe(""), f.dial()
	second.ID = "7"
	f.expect(first, 9, 0, "a b ] [ a ] [ c ]")
	f.expect(second.Subscribe(""), 7, 0, "b ] [ ] [ c ]")
}

func TestASecondConnectionTakesOver(t *testing.T) {
	f := newFixture(t, byItems)
	f.commit(0, 1, "a")
	old := f.dial().Subscribe("")
	acked := f.expect(old, 2, 0, "[ a")
	old.Ack(acked)
	f.expect(old, 1, 0, "]")
	old.Request("GET", Object{"fetch_size": 100})
	newOwner := f.dial().Subscribe("")
	old.AwaitClose()
	if id := f.expect(newOwner, 1, 0, "]"); id != 3 {
		t.Errorf("batch id %d", id)
	}
}

func TestAClientThatMovedOnElsewhereIsNotRewound(t *testing.T) {
	f := newFixture(t, byItems)
	f.commit(0, 1, "a")
	f.commit(1, 1, "b")
	here, c := f.address, f.dial().Subscribe("")
	f.expect(c, 3, 0, "[ a ]")
	Must(t, c.Close())
	f.start()
	c = f.dial().Subscribe("")
	c.Ack(f.expect(c, 3, 0, "[ a ]"))
	AwaitFloor(t, f.js, "example", "canal_1001", 1)
	f.expect(Dial(t, here, "example").Subscribe(""), 3, 0, "[ b ]")
}

func TestUnsubscribingFreesTheStreamAndKeepsThePlace(t *testing.T) {
	f := newFixture(t, byItems)
	f.commit(0, 1, "a")
	f.commit(1, 1, "b")
	c := f.dial().Subscribe(`shop\.a`)
	c.Ack(f.expect(c, 2, 0, "[ a"))
	c.Request("UNSUBSCRIPTION", nil)
	c.Succeeds()
	if _, err := f.js.Consumer(t.Context(), stream.Name("example"), "canal_1001"); err == nil {
		t.Error("the consumer is still there")
	}
	f.stop()
	f.start()
	f.expect(f.dial().Subscribe(""), 4, 0, "] [ b ]")
}

func TestFiltersThinEmptyTransactionsAndMoveTheHold(t *testing.T) {
	f := newFixture(t, byItems)
	for number := range 3 {
		f.commit(number, 1, "other")
	}
	f.commit(3, 1, "other", "a", "other")
	c := f.dial().Subscribe(`SHOP\.A`)
	c.Ack(f.expect(c, 5, 0, "[ ] [ a ]"))
	f.commit(4, 1, "other")
	f.store(format.Message{Subject: "cdc.example.raw", Data: []byte("a plugin's bytes")})
	c.Request("GET", Object{"fetch_size": 1})
	AwaitFloor(t, f.js, "example", "canal_1001", 8)
}

func TestANewFilterAppliesToWhatIsRolledBack(t *testing.T) {
	f := newFixture(t, byItems)
	f.commit(0, 1, "a", "b")
	c := f.dial().Subscribe(`shop\.a`)
	f.expect(c, 3, 0, "[ a ]")
	c.Request("SUBSCRIPTION", Object{"filter": `shop\.b`})
	c.Succeeds()
	c.Request("CLIENTROLLBACK", Object{"batch_id": 1})
	f.expect(c, 3, 0, "[ b ]")
	c.Request("SUBSCRIPTION", Object{"filter": `(`})
	f.refused(c, 400, "bad pattern")
}

func TestStatementsPassOnceByAnyOfTheirTables(t *testing.T) {
	f := newFixture(t, byItems)
	f.statement(change.Drop, "x", "a", "b")
	f.statement(change.Drop, "x")
	f.statement(change.Rename, "a>old", "new>a")
	f.statement(change.Create, "")
	f.expect(f.dial().Subscribe(`shop\.[ab]`), 3, 0, "a old <nil>")
}

func TestDDLIsolationAndThinTransactions(t *testing.T) {
	f := newFixture(t, conf.CanalOutput{BatchMode: itemSize, DDLIsolation: true, ThinTransactions: true})
	f.commit(0, 1, "a")
	f.commit(1, 1, "b")
	f.statement(change.Alter, "d")
	f.commit(2, 1, "c")
	c := f.dial().Subscribe("")
	f.expect(c, 6, 0, "[ a ] b")
	f.expect(c, 2, 0, "d")
	f.expect(c, 1, 0, "c")
}

func TestFetchSizeCountsKilobytes(t *testing.T) {
	f := newFixture(t, conf.CanalOutput{})
	f.commit(0, 600, "a", "b", "c", "d")
	c := f.dial().Subscribe("")
	f.expect(c, 1, 0, "[ a b")
	f.expect(c, 1, 0, "c d")
	f.expect(c, 1, -1, "]")
	f.expect(c, 1, -1, "")
}

func TestTimeouts(t *testing.T) {
	for want, get := range map[time.Duration]wire.Request{0: {Timeout: -1}, 3: {Timeout: 3}, time.Second: {Timeout: 1, Unit: 3},
		48 * time.Hour: {Timeout: 2, Unit: 6}, time.Millisecond: {Timeout: 1, Unit: 99}, forever: {Timeout: 1 << 62, Unit: 6}} {
		if got := timeoutOf(get); got != want {
			t.Errorf("%+v: %s", get, got)
		}
	}
	f := newFixture(t, byItems)
	f.commit(0, 1, "a")
	c := f.dial().Subscribe("")
	began := time.Now()
	if f.expect(c, 100, 300, "[ a ]"); time.Since(began) < 300*time.Millisecond {
		t.Error("a partial batch ended the wait")
	}
	c.Request("GET", Object{"fetch_size": 6, "timeout": -5})
	f.commit(1, 1, "b")
	f.commit(2, 1, "c")
	if _, entries := Batch(t, c.Frame()); len(entries) != 6 {
		t.Errorf("%d entries", len(entries))
	}
}

func TestUnackedBytesAreBounded(t *testing.T) {
	f := newFixture(t, conf.CanalOutput{})
	const count = maxWindow>>19 + 8
	for number := range count {
		f.commit(number, 1<<19, "a")
	}
	c := f.dial().Subscribe("")
	id, first := c.Get(1<<20, 0)
	if len(first) > 3*maxWindow>>19 {
		t.Fatalf("%d entries", len(first))
	}
	f.expect(c, 1, 0, "")
	c.Ack(id)
	c.Request("GET", Object{"fetch_size": 7 << 9})
	if _, rest := Batch(t, c.Frame()); len(rest) < 20 {
		t.Errorf("%d entries after the ack", len(rest))
	}
}

func TestOversizedPayloadsComeFromTheObjectStore(t *testing.T) {
	f := newFixture(t, byItems)
	f.commit(0, 1, "a")
	messages, err := f.js.Stream(t.Context(), stream.Name("example"))
	Must(t, err)
	stored, err := messages.GetMsg(t.Context(), 1)
	Must(t, err)
	objects, err := f.js.CreateObjectStore(t.Context(), jetstream.ObjectStoreConfig{Bucket: stream.RowsBucket("example")})
	Must(t, err)
	_, err = objects.PutBytes(t.Context(), "big", stored.Data)
	Must(t, err)
	f.store(format.Message{Subject: stored.Subject, Header: map[string][]string{stream.ObjectHeader: {"big"}}})
	f.expect(f.dial().Subscribe(""), 6, 0, "[ a ] [ a ]")
}

func TestDeclaredClientsHoldTheStreamWithTheirFilter(t *testing.T) {
	f := newFixture(t, conf.CanalOutput{BatchMode: itemSize, Clients: map[string]string{"1001": `shop\.b`}})
	Must(t, Reserve(t.Context(), f.js, "example", f.output))
	AwaitFloor(t, f.js, "example", "canal_1001", 0)
	f.commit(0, 1, "a", "b")
	c := f.dial().Subscribe("")
	c.Ack(f.expect(c, 3, 0, "[ b ]"))
	f.expect(c, 1, -1, "")
	f.stop()

	registry, got := prometheus.NewPedanticRegistry(), map[string]float64{}
	registry.MustRegister(f.server.Collectors()...)
	families, err := registry.Gather()
	Must(t, err)
	for _, family := range families {
		got[family.GetName()] = family.GetMetric()[0].GetCounter().GetValue() + family.GetMetric()[0].GetGauge().GetValue()
	}
	for _, name := range []string{"get_rows", "ack_rows", "client_empty_batches", "subscriptions"} {
		if got["canal_instance_"+name] != 1 {
			t.Errorf("%s is %v", name, got["canal_instance_"+name])
		}
	}
}
