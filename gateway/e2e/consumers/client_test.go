package consumers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/sdk/consumer"
)

// clientRig is one instance with several outputs. Each subtest has a database of its own.
type clientRig struct{ rig }

func TestClient(t *testing.T) {
	t.Parallel()
	r := &clientRig{newRig(t)}
	r.Instance("shop", "source: {url: '"+r.db.URL()+"'}", "outputs:",
		"- {format: json, rows_per_message: 1}",
		"- {format: json, prefix: packed, rows_per_message: 1, pack: true, max_message_bytes: 4KiB}",
		"- {format: json, prefix: parted, partition: {count: 4}}",
		"- {format: canal-json, prefix: flat}")
	r.start(t)
	t.Run("beside each other", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"typed changes": r.typedChanges, "refusals": r.refusals, "ack and rollback": r.ackAndRollback,
			"packed and oversized": r.packedAndOversized, "transactions": r.transactions, "partitions": r.partitions,
			"standby": r.standby, "cut off": r.cutOff, "slow work": r.slowWork, "redelivery": r.redelivery,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
	t.Run("gateway killed", r.gatewayKilled)
}

func (r *clientRig) connect(t *testing.T, options ...nats.Option) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(r.consumerURL(), append(options, nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.Timeout(gateway.Patience))...)
	check(t, err)
	t.Cleanup(nc.Close)
	return nc
}

func (r *clientRig) open(t *testing.T, config consumer.Config, options ...nats.Option) *consumer.Consumer {
	t.Helper()
	config.Instance = "shop"
	c, err := consumer.Open(patient(t), r.connect(t, options...), config)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// table creates NAME.t with the ids from 1 to count.
func (r *clientRig) table(t *testing.T, name string, count int) {
	t.Helper()
	r.db.Exec(t, fmt.Sprintf("CREATE DATABASE %s; CREATE TABLE %[1]s.t (id INT PRIMARY KEY, note LONGTEXT); INSERT %[1]s.t SELECT n, '' FROM %s ORDER BY n", name, numbers(count)))
}

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), gateway.Patience)
	t.Cleanup(cancel)
	return ctx
}

func get(t *testing.T, c *consumer.Consumer) *consumer.Batch {
	t.Helper()
	batch, err := c.Get(patient(t))
	check(t, err)
	return batch
}

// take gets and acknowledges at least so many changes. It drops those that a busy machine makes come twice.
func take(t *testing.T, c *consumer.Consumer, count int) (changes []consumer.Change) {
	t.Helper()
	for len(changes) < count {
		batch := get(t, c)
		if err := batch.Ack(patient(t)); !errors.Is(err, consumer.ErrRewound) {
			check(t, err)
			changes = append(changes, batch.Changes...)
		}
	}
	return changes
}

func ids(t *testing.T, changes []consumer.Change) (list []int) {
	for _, c := range changes {
		var row struct{ ID int }
		if c.After != nil {
			if err := c.After.Scan(&row); err != nil {
				t.Error(err)
			}
			list = append(list, row.ID)
		}
	}
	return list
}

func requireRange(t *testing.T, got []int, first, last int) {
	t.Helper()
	var want []int
	for id := first; id <= last; id++ {
		want = append(want, id)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got the ids %v; want %d to %d", got, first, last)
	}
}

func (r *clientRig) typedChanges(t *testing.T) {
	r.db.Exec(t, `CREATE DATABASE typed; USE typed; CREATE TABLE a (id BIGINT UNSIGNED PRIMARY KEY, at DATETIME(3));
		INSERT a VALUES (18446744073709551615, '2026-12-25 10:00:00.5'); UPDATE a SET at = NULL; RENAME TABLE a TO b`)
	if output, err := r.Run("snapshot", "start", "typed.b", "--wait"); err != nil {
		t.Fatal(output)
	}
	r.db.Exec(t, "DELETE FROM typed.b")
	changes := take(t, r.open(t, consumer.Config{Name: "typed", Subject: "cdc.shop.typed.>"}), 9)
	var got []string
	for _, c := range changes {
		got = append(got, fmt.Sprintf("%s %s.%s %v %s>%s", c.Op, c.Schema, c.Table, c.Key, c.Before, c.After))
	}
	const first, second = `{"id":18446744073709551615,"at":"2026-12-25 10:00:00.500"}`, `{"id":18446744073709551615,"at":null}`
	if diff := cmp.Diff([]string{
		"ddl typed. [] >", "ddl typed.a [id] >", "insert typed.a [id] >" + first, "update typed.a [id] " + first + ">" + second, "ddl typed.b [id] >",
		"snapshot_begin typed.b [id] >", "snapshot typed.b [id] >" + second, "snapshot_end typed.b [id] >", "delete typed.b [id] " + second + ">",
	}, got); diff != "" {
		t.Fatal(diff)
	}
	rename := changes[4]
	if e := rename.Effect; rename.SQL != "RENAME TABLE a TO b" || e.Kind != "rename" || e.DefaultSchema != "typed" || e.RenamedFrom.Table != "a" || e.Columns[1].Type != "datetime(3)" {
		t.Errorf("the rename is %+v with %+v", rename, e)
	}
	if c := changes[2]; c.Txn != c.Source.GTID || c.Source.Name != "shop" || c.Source.Offset == 0 || time.Since(c.Time).Abs() > time.Hour || c.Effect != nil {
		t.Errorf("the insert is %+v", c)
	}
	if c := take(t, r.open(t, consumer.Config{Name: "raw", Subject: "flat.typed.a", Transactions: true}), 2)[1]; c.Op != consumer.Raw || !strings.Contains(string(c.Data), `"type":"INSERT"`) {
		t.Errorf("another format gives %+v", c)
	}
}

func (r *clientRig) refusals(t *testing.T) {
	nc := r.connect(t)
	for want, config := range map[string]consumer.Config{
		"Name are required":                {Instance: "shop"},
		"that the instance has started":    {Instance: "shpo", Name: "x"},
		"no output publishes cdc.shpo.a.b": {Instance: "shop", Name: "x", Subject: "cdc.shpo.a.b"},
		"no output publishes >":            {Instance: "shop", Name: "x", Subject: ">"},
		"invalid consumer name":            {Instance: "shop", Name: "a.b"},
	} {
		if _, err := consumer.Open(patient(t), nc, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v; want %q", config, err, want)
		}
	}
	c := r.open(t, consumer.Config{Name: "deleted", Subject: "cdc.shop.no.table"})
	check(t, r.js.DeleteConsumer(patient(t), "SLUICE_shop", "deleted"))
	if _, err := c.Get(patient(t)); !errors.Is(err, jetstream.ErrConsumerNotFound) {
		t.Errorf("Get on a deleted consumer: %v", err)
	}
}

func (r *clientRig) ackAndRollback(t *testing.T) {
	r.table(t, "acks", 30)
	config := consumer.Config{Name: "acks", Subject: "cdc.shop.acks.t", BatchSize: 5, Takeover: time.Hour}
	c := r.open(t, config)
	done := ids(t, take(t, c, 6))

	batch := get(t, c)
	if _, err := c.Get(patient(t)); err == nil {
		t.Error("Get succeeded with a batch outstanding")
	}
	batch.Rollback()
	if batch.Ack(patient(t)) == nil {
		t.Error("Ack succeeded after Rollback")
	}
	refusal := errors.New("no")
	err := c.Run(patient(t), func(_ context.Context, again *consumer.Batch) error {
		requireRange(t, ids(t, again.Changes)[:1], len(done)+1, len(done)+1)
		return refusal
	})
	if !errors.Is(err, refusal) {
		t.Fatalf("Run returned %v", err)
	}

	check(t, c.Close())
	requireRange(t, append(done, ids(t, take(t, r.open(t, config), 30-len(done)))...), 1, 30)
}

// Changes that trickle in during a batch must not then come one to a batch.
// The server also redelivers by itself, when it could not pass a message to a pull that has ended.
func (r *clientRig) redelivery(t *testing.T) {
	r.table(t, "again", 10)
	c := r.open(t, consumer.Config{Name: "again", Subject: "cdc.shop.again.t", BatchSize: 5, Takeover: time.Minute})
	first := get(t, c)
	nak := fmt.Sprintf("$JS.ACK.SLUICE_shop.again.1.%d.1.0.0", first.Changes[len(first.Changes)-1].Sequence)
	_, err := r.js.Conn().Request(nak, []byte("-NAK"), gateway.Patience)
	check(t, err)
	gateway.Eventually(t, "the redelivery", func() bool {
		durable, err := r.js.Consumer(t.Context(), "SLUICE_shop", "again")
		return err == nil && durable.CachedInfo().NumRedelivered > 0
	})
	r.db.Exec(t, "INSERT again.t VALUES (11, '')")
	check(t, first.Ack(patient(t)))
	got := ids(t, first.Changes)
	for !slices.Contains(got, 11) {
		got = append(got, ids(t, take(t, c, 1))...)
	}
	requireRange(t, got, 1, 11)
}

func (r *clientRig) slowWork(t *testing.T) {
	const rows = 30
	r.table(t, "slow", 1)
	c := r.open(t, consumer.Config{Name: "slow", Subject: "cdc.shop.slow.t", Takeover: time.Hour})
	take(t, c, 2)
	durable, err := r.js.Consumer(patient(t), "SLUICE_shop", "slow")
	check(t, err)
	for i := range rows {
		r.db.Exec(t, fmt.Sprintf("INSERT slow.t VALUES (%d, '')", i+2))
		r.Await("the delivery", func() bool {
			info, err := durable.Info(t.Context())
			return err == nil && info.NumAckPending > i
		})
	}
	var got []int
	for batches := 0; len(got) < rows; batches++ {
		if batches > rows/2 {
			t.Fatalf("%d batches held %d rows", batches, len(got))
		}
		got = append(got, ids(t, take(t, c, 1))...)
	}
	requireRange(t, got, 2, rows+1)
}

func (r *clientRig) packedAndOversized(t *testing.T) {
	r.table(t, "large", 200)
	r.db.Exec(t, "INSERT large.t VALUES (201, REPEAT('书', 1000000)), (202, '')")
	changes := take(t, r.open(t, consumer.Config{Name: "large", Subject: "packed.large.t"}), 203)
	requireRange(t, ids(t, changes), 1, 202)
	var row struct{ Note string }
	if check(t, changes[201].After.Scan(&row)); row.Note != strings.Repeat("书", 1000000) {
		t.Errorf("the oversized row has %d bytes", len(row.Note))
	}
	if messages := slices.CompactFunc(changes, func(a, b consumer.Change) bool { return a.Sequence == b.Sequence }); len(messages) > 150 {
		t.Errorf("%d messages: the output did not pack", len(messages))
	}
}

// Each transaction's last message is on a subject that the consumer does not select.
func (r *clientRig) transactions(t *testing.T) {
	const count, rows = 5, 40
	r.db.Exec(t, "CREATE DATABASE txns; CREATE TABLE txns.t (id INT PRIMARY KEY); CREATE TABLE txns.other LIKE txns.t")
	for i := range count {
		r.db.Exec(t, fmt.Sprintf("BEGIN; INSERT txns.t SELECT n + %d FROM %s ORDER BY n; INSERT txns.other VALUES (%d); COMMIT", i*rows, numbers(rows), i))
	}
	for _, prefix := range []string{"cdc.shop", "packed"} {
		c := r.open(t, consumer.Config{Name: "txns_" + prefix[:3], Subject: prefix + ".txns.t", Transactions: true, BatchSize: 3, Takeover: time.Hour})
		for seen := -1; seen < count; {
			batch := get(t, c)
			for _, changes := range batch.Transactions() {
				if seen >= 0 {
					requireRange(t, ids(t, changes), seen*rows+1, (seen+1)*rows)
				}
				seen++
			}
			check(t, batch.Ack(patient(t)))
		}
	}
	c := r.open(t, consumer.Config{Name: "txns_small", Subject: "cdc.shop.txns.t", Transactions: true, MaxTransactionBytes: 2000})
	if err := c.Run(patient(t), func(context.Context, *consumer.Batch) error { return nil }); err == nil || !strings.Contains(err.Error(), "raise MaxTransactionBytes") {
		t.Errorf("past the limit: %v", err)
	}
}

func (r *clientRig) partitions(t *testing.T) {
	r.table(t, "parts", 100)
	r.db.Exec(t, "UPDATE parts.t SET note = 'second'")
	var mu sync.Mutex
	got, seen := map[string]string{}, 0
	c := r.open(t, consumer.Config{Name: "parts", Subject: "parted.parts.t.*", Transactions: true, Takeover: time.Hour})
	for seen < 200 {
		batch := get(t, c)
		// A batch has whole transactions, so all four partitions. No worker ends before all have begun.
		var begun sync.WaitGroup
		begun.Add(4)
		check(t, batch.Parallel(patient(t), func(_ context.Context, changes []consumer.Change) error {
			begun.Done()
			begun.Wait()
			mu.Lock()
			defer mu.Unlock()
			for i, change := range changes {
				for _, id := range ids(t, changes[i:i+1]) {
					got[fmt.Sprint(id)] += fmt.Sprint(change.Op, " in ", changes[0].Partition, ";")
					seen++
				}
			}
			return nil
		}))
		check(t, batch.Ack(patient(t)))
	}
	want, err := selectPairs(r.db, "SELECT id, CONCAT('insert in ', CRC32(id) % 4, ';update in ', CRC32(id) % 4, ';') FROM parts.t")
	check(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func (r *clientRig) standby(t *testing.T) {
	r.table(t, "standby", 20)
	config := consumer.Config{Instance: "shop", Name: "standby", Subject: "cdc.shop.standby.t", BatchSize: 5, Takeover: 5 * time.Second}
	nc := r.connect(t)
	active, err := consumer.Open(patient(t), nc, config)
	check(t, err)
	defer active.Close()
	done := ids(t, take(t, active, 3))
	get(t, active)

	standby := r.open(t, config)
	slowWork, cancel := context.WithTimeout(t.Context(), config.Takeover+2*time.Second)
	defer cancel()
	if _, err := standby.Get(slowWork); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("while another process works on a batch, Get returned %v", err)
	}
	nc.Close()
	requireRange(t, append(done, ids(t, take(t, standby, 20-len(done)))...), 1, 20)
}

// mute is a network that can lose all that a client sends.
type mute struct{ on atomic.Bool }

type muteConn struct {
	net.Conn
	*mute
}

func (m *mute) Dial(network, address string) (net.Conn, error) {
	conn, err := net.Dial(network, address)
	return muteConn{conn, m}, err
}

func (c muteConn) Write(p []byte) (int, error) {
	if c.on.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// A process that comes back must not hand out the old messages that it had fetched ahead.
func (r *clientRig) cutOff(t *testing.T) {
	r.table(t, "cut", 20)
	config, network := consumer.Config{Name: "cut", Subject: "cdc.shop.cut.t", BatchSize: 2, Takeover: 2 * time.Second}, &mute{}
	former := r.open(t, config, nats.SetCustomDialer(network))
	take(t, former, 3)
	network.on.Store(true)
	successor := r.open(t, config)
	for !slices.Contains(ids(t, take(t, successor, 1)), 20) {
	}
	check(t, successor.Close())
	network.on.Store(false)
	r.db.Exec(t, "INSERT cut.t VALUES (21, '')")
	requireRange(t, ids(t, take(t, former, 1)), 21, 21)
}

func (r *clientRig) gatewayKilled(t *testing.T) {
	const rows = 600
	r.table(t, "killed", rows)
	c := r.open(t, consumer.Config{Name: "killed", Subject: "cdc.shop.killed.t", BatchSize: 10, Takeover: 2 * time.Second})
	ctx, stop := context.WithCancel(patient(t))
	defer stop()
	var previous, kills int
	check(t, c.Run(ctx, func(_ context.Context, batch *consumer.Batch) error {
		for i, id := range ids(t, batch.Changes) {
			// Only a batch may begin again from an earlier change.
			if id > previous+1 || id <= previous && i > 0 {
				return fmt.Errorf("row %d follows row %d", id, previous)
			}
			previous = id
		}
		if kills < 2 && previous > 200*(kills+1) {
			kills++
			r.Kill()
			r.Start()
		}
		if previous == rows {
			stop()
		}
		return nil
	}))
	if previous != rows || kills != 2 {
		t.Fatalf("came to row %d through %d kills", previous, kills)
	}
}
