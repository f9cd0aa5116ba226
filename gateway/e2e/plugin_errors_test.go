package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func TestWhatAPluginSaysOfARowReachesOnlyTheFullToken(t *testing.T) {
	b := newPluginBench(t)
	b.Write("stamp.wasm", b.stamps[1])
	for _, mode := range []string{"halt", "skip", "dead_letter"} {
		b.define(mode, "plugins: [{use: ../stamp.wasm, on_error: "+mode+"}]")
	}
	b.begin()
	alarms := make(chan *nats.Msg, 16)
	requireNoError(t, errorOf(b.js.Conn().ChanSubscribe("_sluice.halt.alarm.halted", alarms)))
	requireNoError(t, b.js.Conn().Flush())
	b.insert(1, 4, "ELT(id, 'quote 4111', 'panic 4222', 'print 4333', 'ok')")
	requireHalt(t, b.Gateway, "halt", "plugin stamp on shop.t: it reported an error", "sluice plugin errors")
	for _, instance := range []string{"skip", "dead_letter"} {
		b.requireStamps(instance, "3:1 4:1")
		requirePrints(t, b.Gateway, "plugin errors -i "+instance, "quote 4111", "panic: panic 4222")
	}
	requirePrints(t, b.Gateway, "plugin errors -i halt", "quote 4111")

	token, err := b.Run("token", "--read-only")
	requireNoError(t, err)
	reader := newAPIContract(t).caller(t, b.Gateway, strings.TrimSpace(token))
	reader.refused("GET /instances/halt/plugin-errors", nil, http.StatusForbidden, api.ReadOnly)
	status, _ := b.Run("status")
	gateway.Eventually(t, "the alarm", func() bool { return len(alarms) > 0 })
	alarm := <-alarms
	// What a plugin prints on purpose is for whoever may read the gateway's own log.
	requirePatterns(t, b.Log(), "print 4333")
	for place, text := range map[string]string{
		"the log": strings.ReplaceAll(b.Log(), "print 4333", ""), "status": status, "the alarm": string(alarm.Data),
		"the read-only token": reader.ok("GET /instances", nil) + reader.ok("GET /logs", nil) + reader.ok("GET /instances/dead_letter/dead-letters", nil),
	} {
		for _, value := range []string{"quote 4111", "panic 4222", "print 4333"} {
			if strings.Contains(text, value) {
				t.Errorf("%q reaches %s: %s", value, place, text)
			}
		}
	}
}

func TestStatusNamesTheLookupThatHoldsEveryOutputBack(t *testing.T) {
	needTestAll(t, "takes long")
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.site (id INT, who TEXT)")
	b.define("shop", "lookups: {site: {sql: 'SELECT who FROM shop.site WHERE id = ?', timeout: 1h}}",
		`outputs: [{}, {prefix: rich, plugins: [{use: enrich, with: {tables: 'shop\.t', lookup: site, params: [id]}}]}]`)
	b.begin()
	b.insert(1, 1, "''")
	b.requireStamps("shop", "1:")
	locker := ownSession(t, b.db)
	locker("LOCK TABLES shop.site WRITE")
	b.insert(2, 2, "''")
	awaitStatus(t, b.Gateway, "lookup    every output waits for the lookup site")
	awaitStatus(t, b.Gateway, "shop  stalled", "reason    every output waits for the lookup site")
	b.WaitReady("shop")
	b.WaitLog("kind=stalled")
	locker("UNLOCK TABLES")
	b.requireStamps("shop", "1: 2:")
	b.Await("a healthy status", func() bool { status, err := b.Run("status"); return err == nil && !strings.Contains(status, "lookup") })
}
