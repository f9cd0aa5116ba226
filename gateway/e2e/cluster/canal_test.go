package cluster

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestCanalClientsRelayAndAnnouncementFollowTheLeader(t *testing.T) {
	needTestAll(t)
	t.Parallel()
	zooKeeper, observer := canaltest.ZooKeeper(t)
	brokers, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "shop"))
	check(t, err)
	t.Cleanup(brokers.Close)
	topic, err := kgo.NewClient(kgo.SeedBrokers(brokers.ListenAddrs()...), kgo.ConsumeTopics("shop"))
	check(t, err)
	t.Cleanup(topic.Close)
	n, db := startNATS(t, 1)[0], mysqld.New(t, mysqld.Options{})
	db.Exec(t, shopT)
	var gateways [2]*gateway.Gateway
	var addresses [2]string
	for i := range gateways {
		addresses[i] = gateway.FreeAddress(t)
		gateways[i] = join(t, n, fmt.Sprintf("canal: {listen: '%s', password: canal, zookeeper: '%s'}", addresses[i], zooKeeper))
		gateways[i].Instance("shop", "source: "+db.URL(), "outputs:", "- {format: canal-proto, canal: {batch_mode: itemsize}}",
			"- {format: canal-json, prefix: flat, kafka: {brokers: ['"+brokers.ListenAddrs()[0]+"']}}")
		gateways[i].StartReady()
	}
	js := gateway.Connect(t, n.address)
	awaitStored := func(reader string) {
		gateway.Eventually(t, "the place of "+reader, func() bool {
			consumer, err := js.Consumer(t.Context(), streamName, reader)
			return err == nil && consumer.CachedInfo().NumPending == 0
		})
	}
	pass := func(id, leader, server int) {
		t.Helper()
		gateway.Eventually(t, "the announcement", func() bool {
			claim, _, _ := observer.Get("/otter/canal/destinations/shop/running")
			return strings.Contains(string(claim), addresses[leader])
		})
		db.Exec(t, fmt.Sprintf("INSERT shop.t VALUES (%d, '')", id))
		client := canaltest.Dial(t, addresses[server], "shop").Subscribe("")
		defer client.Close()
		if got := client.NextRow(); got != fmt.Sprint(id) {
			t.Fatalf("the client got row %v, not %d", got, id)
		}
		end, _ := client.Get(1, 0)
		client.Ack(end)
		ctx, cancel := context.WithTimeout(t.Context(), gateway.Patience)
		defer cancel()
		records := topic.PollRecords(ctx, 1).Records()
		if len(records) != 1 || !strings.Contains(string(records[0].Value), fmt.Sprintf(`"id":"%d"`, id)) {
			t.Fatalf("Kafka's next record is not row %d: %v", id, records)
		}
		awaitStored("canal_1001")
		awaitStored("kafka_flat_554aaa44")
	}
	pass(1, 0, 0)
	pass(2, 0, 1) // a standby serves too
	gateways[0].Stop()
	pass(3, 1, 1)
	gateways[0].StartReady()
	gateways[1].Kill()
	pass(4, 0, 0)
}
