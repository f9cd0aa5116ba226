package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

func TestOnErrorAndDeadLetters(t *testing.T) {
	b := newPluginBench(t)
	b.Write("stamp.wasm", b.stamps[1])
	for _, mode := range []string{"halt", "skip", "dead_letter"} {
		b.define(mode, "plugins: [{use: ../stamp.wasm, on_error: "+mode+", limits: {time: 2s}}]")
	}
	b.begin()
	b.insert(1, 4, "ELT(id, 'a', 'loop', 'fail', 'b')")
	requireHalt(t, b.Gateway, "halt", "time limit")
	b.requireStamps("skip", "1:1 4:1")
	b.requireStamps("dead_letter", "1:1 4:1")
	listed := strings.Split(requirePrints(t, b.Gateway, "dead-letters list -i dead_letter", "time limit", "a bad row"), "\n")
	id := strings.Fields(listed[2])[0]
	requirePrints(t, b.Gateway, "dead-letters show -i dead_letter "+id, `{"after":{"id":3,"note":"fail"}}`)
	b.refuses("dead-letters replay -i dead_letter "+id, "a bad row")

	b.Write("stamp.wasm", b.stamps[2])
	b.Await("three reloads", func() bool { return strings.Count(b.Log(), "reloaded") == 3 })
	b.requireStamps("halt", "1:2 2:2 3:2 4:2")
	requirePrints(t, b.Gateway, "dead-letters replay -i dead_letter --all", "replayed 2 of 2")
	b.Kill()
	b.StartReady()
	requirePrints(t, b.Gateway, "dead-letters replay -i dead_letter --all", "replayed 0 of 0")
	b.refuses("dead-letters replay -i dead_letter "+id, "has been replayed")
	b.requireStamps("dead_letter", "1:1 4:1 2:2dead-letter 3:2dead-letter")
}

// preview adds rows after those written until a preview has compared two.
func (b *pluginBench) preview(written int, args ...string) (output string, nowWritten int) {
	previewed := make(chan string, 1)
	go func() {
		output, err := b.Run(append([]string{"plugin", "preview", "-i", "shop", "--count", "2"}, args...)...)
		previewed <- fmt.Sprint(output, err)
	}()
	b.Await("the preview", func() bool {
		written++
		b.insert(written, written, "''")
		return len(previewed) > 0
	})
	return <-previewed, written
}

func TestPushPreviewAndRollback(t *testing.T) {
	b := newPluginBench(t)
	first := store.Digest([]byte(b.stamps[1]))
	b.Write("stamp.wasm", b.stamps[1])
	b.define("shop", "plugins: [{use: 'store:stamp'}]")
	b.define("pinned", "plugins: [{use: 'store:stamp', sha256: '"+first+"'}]")
	b.Start()
	b.WaitLog("no plugin was pushed as stamp")
	b.refuses("plugin push sluice.yaml --name stamp", "was not pushed")
	requirePrints(t, b.Gateway, "plugin push stamp.wasm", first)
	b.WaitReady("")
	b.js = gateway.Connect(t, b.NATS)
	b.insert(1, 1, "''")

	b.Write("stamp.wasm", b.stamps[2])
	previewed, written := b.preview(1, "stamp.wasm")
	requireSingle(t, []string{previewed}, "in place of stamp", `"stamp":"1"}}`+"\n+ cdc.shop.shop.t insert", `"stamp":"2"`, "2 of 2 changes would differ")
	for _, r := range b.requireEachOnce(written) {
		if r.Stamp != "1" {
			t.Fatalf("the preview published %+v", r)
		}
	}

	requireNext := func(instance, stamp string) {
		t.Helper()
		written++
		b.insert(written, written, "''")
		if rows := b.rows(instance, "cdc."+instance); rows[written-1].Stamp != stamp {
			t.Fatalf("%s published %+v", instance, rows[written-1])
		}
	}
	b.reload(func() { mustRun(t, b.Gateway, "plugin", "push", "stamp.wasm") })
	requireNext("shop", "2")
	requireNext("pinned", "1")
	requirePrints(t, b.Gateway, "plugin list", first, store.Digest([]byte(b.stamps[2])), "current")
	b.reload(func() { requirePrints(t, b.Gateway, "plugin rollback stamp", first) })
	requireNext("shop", "1")
	b.refuses("plugin rollback stamp", "oldest version")
}

func TestEnrichAsksTheRowsSourceAndWaitsForIt(t *testing.T) {
	b := newPluginBench(t)
	west := mysqld.New(t, mysqld.Options{ServerID: 2})
	b.db.Exec(t, "CREATE TABLE shop.site (id INT, who TEXT); INSERT INTO shop.site VALUES (1, 'east'), (3, 'late')")
	west.Exec(t, "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY); CREATE TABLE shop.site (id INT, who TEXT); INSERT INTO shop.site VALUES (1, 'west')")
	b.Instance("shop", "sources: {east: {url: '"+b.db.URL()+"'}, west: {url: '"+west.URL()+"'}}",
		"lookups: {site: {sql: 'SELECT who FROM shop.site WHERE id = ?', timeout: 1s}}",
		`plugins: [{use: enrich, on_error: dead_letter, with: {tables: 'shop\.t', lookup: site, params: [id]}}]`)
	b.begin()
	b.insert(1, 2, "''")
	b.requireStamps("shop", "1:east 2:")
	west.Exec(t, "INSERT INTO shop.t VALUES (1)")
	gateway.ConsumeAll(t, b.js, west, "shop", "cdc.shop", func(gateway.Message) {})
	locker := ownSession(t, b.db)
	locker("LOCK TABLES shop.site WRITE")
	b.insert(3, 3, "''")
	b.WaitLog("retrying")
	locker("UNLOCK TABLES")
	b.requireStamps("shop", "1:east 2: 1:west 3:late")

	previewed, _ := b.preview(3, "enrich", "--with", `{tables: 'shop\.t', lookup: site, params: [id], prefix: site_}`)
	requireSingle(t, []string{previewed}, `"who":null`, `"site_who":null`, "2 of 2 changes would differ")
}

func TestAPushReachesEveryGateway(t *testing.T) {
	b, broker := newPluginBench(t), newLoneNATS(t)
	broker.start()
	js, gateways := broker.client(), map[string]*gateway.Gateway{}
	for _, name := range []string{"east", "west"} {
		gateways[name] = broker.gateway(natsPassword)
		gateways[name].Instance(name, "source: {url: '"+b.db.URL()+"'}", "plugins: [{use: 'store:router'}]")
		gateways[name].Start()
		gateways[name].WaitLog("no plugin was pushed as router")
	}
	push := func(through, subject string) {
		gateways[through].Write("router.wasm", string(wasm.Module{Edits: "\x00\x03\x00\x00\x00\x00\x01\x00\x00\x00" + subject}.Bytes()))
		mustRun(t, gateways[through], "plugin", "push", "router.wasm")
	}
	insertAfter := func(reloads int) {
		for _, g := range gateways {
			g.WaitReady("")
			g.Await("a reload", func() bool { return strings.Count(g.Log(), "reloaded") == reloads })
		}
		b.insert(reloads+1, reloads+1, "''")
		for name := range gateways {
			var got string
			gateway.Consume(t, js, name, "cdc."+name+".>", func(m gateway.Message) bool {
				got += strings.TrimPrefix(m.Subject, "cdc."+name+".")
				return len(got) <= reloads
			})
			if want := "aba"[:reloads+1]; got != want {
				t.Fatalf("the rows of %s went to %q, want %q", name, got, want)
			}
		}
	}
	push("east", "a")
	insertAfter(0)
	push("west", "b")
	insertAfter(1)
	mustRun(t, gateways["east"], "plugin", "rollback", "router")
	insertAfter(2)
}
