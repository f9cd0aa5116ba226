package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/schema"
)

func TestAnInstanceOfAnOldNameChoosesWhatBecomesOfTheStream(t *testing.T) {
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) { chooseForOldStream(t, version) })
	}
}

func chooseForOldStream(t *testing.T, version string) {
	first, second, redis := mysqld.New(t, mysqld.Options{Version: version}), mysqld.New(t, mysqld.Options{Version: version}), newRedis(t)
	g := gateway.New(t)
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	define := func(db *mysqld.Server, start string) {
		g.Write("shop.yaml", fmt.Sprintf("source: {url: '%s', start: %s}\nsinks: {cache: '%s'}", db.URL(), start, redis.URL()))
	}
	awaitCached := func(want ...string) {
		t.Helper()
		table := idTable(schema.Name{Schema: "shop", Table: "t"})
		table.Columns[0].Name = "a"
		g.Await(fmt.Sprint("the sink to hold ", want), func() bool {
			rows, err := redis.Rows(t.Context(), table)
			return err == nil && len(rows) == len(want) && !slices.ContainsFunc(rows, func(row targets.Row) bool { return !slices.Contains(want, *row["a"]) })
		})
	}
	first.Exec(t, shopT+"CREATE TABLE shop.gone (id INT PRIMARY KEY); INSERT shop.gone VALUES (1)")
	second.Exec(t, shopT+"INSERT shop.t VALUES (20)")
	define(first, "now")
	requirePrints(t, g, "instance apply shop.yaml")
	g.WaitReady("shop")
	first.Exec(t, "INSERT shop.t VALUES (1)")
	awaitCached("1")
	awaitGone := func(rows int) {
		g.Await(fmt.Sprint(rows, " rows of shop.gone"), func() bool {
			held, err := redis.Rows(t.Context(), idTable(schema.Name{Schema: "shop", Table: "gone"}))
			return err == nil && len(held) == rows
		})
	}
	awaitGone(1)
	_, err := js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "app", FilterSubject: "cdc.shop.>"})
	requireNoError(t, err)

	g.Write("shop.yaml", "sources: {east: '"+first.URL()+"'}")
	requirePatterns(t, requireExit(t, g, 1, "instance apply shop.yaml --force"), "its sources had other names (shop)")
	define(first, "{file: absent.000001, offset: 4}")
	requirePatterns(t, requireExit(t, g, 1, "instance apply shop.yaml --force --name fresh"), "line 1: …absent.000001")
	g.Write("shop.yaml", "source: mysql://cdc@"+gateway.FreeAddress(t)+"\nsinks: {cache: '"+redis.URL()+"'}")
	requirePrints(t, g, "instance apply shop.yaml --force --old-stream keep", "did not answer, so its cursor stays")

	define(second, "snapshot")
	requirePatterns(t, requireExit(t, g, 1, "instance apply shop.yaml"), second.Addr+" is neither that server nor a replica", "--old-stream keep")
	requirePatterns(t, requireExit(t, g, 1, "instance apply shop.yaml --old-stream delete"), "delete the instance first")
	requirePrints(t, g, "instance delete shop")
	requirePatterns(t, requireExit(t, g, 1, "instance apply shop.yaml"), "--old-stream keep", "--old-stream delete")
	g.Write("other.yaml", "source: "+second.URL()+"\noutputs: [{prefix: cdc.shop}]")
	requirePatterns(t, requireExit(t, g, 1, "instance apply other.yaml"), "prefix cdc.shop")

	requirePrints(t, g, "instance apply shop.yaml --old-stream keep")
	requirePrints(t, g, "consumer list", "app")
	gateway.Eventually(t, "the snapshot", func() bool { return strings.Contains(story(t, js, second, "shop"), "a20") })
	if kept := story(t, js, second, "shop"); !strings.HasPrefix(kept, "a1 ") {
		t.Errorf("the stream holds %s", kept)
	}
	awaitGone(0)
	second.Exec(t, "INSERT shop.t VALUES (21)")
	awaitCached("20", "21")

	define(first, "now")
	requirePrints(t, g, "instance delete shop")
	requirePrints(t, g, "instance apply shop.yaml --old-stream delete")
	g.WaitReady("shop")
	first.Exec(t, "INSERT shop.t VALUES (2)")
	requireStory(t, js, first, "shop", "a2")
	awaitCached("1", "2")
	if _, err := js.Consumer(t.Context(), "SLUICE_shop", "app"); err == nil {
		t.Error("the old stream's consumer is still there")
	}
}
