package e2e

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/sdk/consumer"
)

func TestTrimmedSnapshotAndExpiredConsumerAreTold(t *testing.T) {
	needTestAll(t, "takes long")
	t.Parallel()
	db, g := mysqld.New(t, mysqld.Options{}), gateway.New(t)
	db.Exec(t, `CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, note TEXT);
		INSERT shop.t WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < 700) SELECT id, REPEAT('x', 2000) FROM n`)
	g.Instance("shop", "source: {url: '"+db.URL()+"', start: snapshot}", "stream: {max_bytes: 1MiB}", "outputs: [{max_message_bytes: 16KiB}]")
	g.Instance("whole", "source: "+db.URL())
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	g.WaitLog("kind=trimmed")
	for instance, want := range map[string]bool{"shop": true, "whole": false} {
		c, err := consumer.Open(t.Context(), js.Conn(), consumer.Config{Instance: instance, Name: "late"})
		requireNoError(t, err)
		if c.Incomplete() != want {
			t.Errorf("the consumer of %s is incomplete: %v", instance, c.Incomplete())
		}
		requireNoError(t, c.Close())
	}
	requireNoError(t, errorOf(js.CreateConsumer(t.Context(), "SLUICE_whole", jetstream.ConsumerConfig{
		Durable: "idle", FilterSubject: "cdc.whole.>", InactiveThreshold: 5 * time.Second,
	})))
	awaitStatus(t, g, "consumer  idle, caught up")
	g.Kill()
	g.StartReady()
	awaitStatus(t, g, "were removed unread", "consumer  late, …began after changes were trimmed", "consumer  idle, expired or deleted")
	g.WaitLog("kind=consumer_expired")
}
