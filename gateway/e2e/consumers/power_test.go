package consumers

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/sdk/consumer"
)

func TestAckAfterAPowerCutSkipsNothing(t *testing.T) {
	t.Parallel()
	r := &clientRig{newRig(t)}
	r.Instance("shop", "source: {url: '"+r.db.URL()+"'}", "outputs: [{rows_per_message: 1}]")
	r.start(t)
	r.table(t, "cut", 20)
	c := r.open(t, consumer.Config{Name: "cut", Subject: "cdc.shop.cut.t", BatchSize: 5})
	take(t, c, 5)
	held := get(t, c)

	r.Stop()
	file := filepath.Join(r.Dir, "data/nats/jetstream/$G/streams/SLUICE_shop/msgs/1.blk")
	block, err := os.ReadFile(file)
	check(t, err)
	check(t, os.Truncate(file, int64(bytes.Index(block, []byte(`{"id":2,`)))))
	r.StartReady()
	gateway.ConsumeAll(t, gateway.Connect(t, r.NATS), r.db, "shop", "cdc.shop", func(gateway.Message) {})

	if err := held.Ack(patient(t)); !errors.Is(err, consumer.ErrRewound) {
		t.Fatalf("a sequence that another message now has was acknowledged: %v", err)
	}
	var got []int
	for !slices.Contains(got, 20) {
		got = append(got, ids(t, take(t, c, 1))...)
	}
	requireRange(t, got, 2, 20)
}
