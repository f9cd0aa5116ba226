package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

const fullTestToken, readTestToken = "the-full-token-secret", "the-read-token-secret"

// apiBench is two gateways that share their tokens and definitions. West joins late: beside a standby, any stall
// can change the leader, and so reset the counters and end previews.
type apiBench struct {
	*pluginBench
	contract     *apiContract
	gateways     map[string]*gateway.Gateway
	full, reader apiCaller
}

// sharedNATS starts a server without a login, and returns its address.
func sharedNATS(t *testing.T) string {
	n := newLoneNATS(t)
	n.options.Username, n.options.Password, n.options.TLSConfig = "", "", nil
	n.start()
	return n.address
}

func TestAPI(t *testing.T) {
	b := &apiBench{pluginBench: newPluginBench(t), contract: newAPIContract(t), gateways: map[string]*gateway.Gateway{}}
	address := sharedNATS(t)
	for _, name := range []string{"east", "west"} {
		g := gateway.New(t, "definitions: nats", "nats: {url: 'nats://"+address+"'}")
		g.Write("data/gateway", name)
		g.Write("read", "\ufeff"+readTestToken+"\r\n")
		g.Env = []string{"SLUICE_HTTP_TOKEN=" + fullTestToken, "SLUICE_HTTP_READ_TOKEN_FILE=read"}
		b.gateways[name] = g
	}
	b.js = gateway.Connect(t, address)
	b.join("east")
	for _, step := range []func(){
		b.createsAnInstance, b.showsStatus, b.tails, b.showsSchemas, b.shipsAPlugin, b.takesAScriptAsText, b.snapshotsAndVerifies,
		b.movesTheCursor, b.editsTheDefinition, b.guardsEveryRoute, b.namesTheMend, b.operatesASink, b.managesAConsumer,
		b.answersForAnother, b.handsOver, b.deletesTheInstance,
	} {
		step()
	}
	for operation, seen := range b.contract.succeeded {
		if !seen {
			t.Errorf("no good reply of %s was held to its schema", operation)
		}
	}
	logs := b.gateways["east"].Log() + b.gateways["west"].Log()
	requireNoSecret(t, logs)
	for _, action := range strings.Fields(`define delete pause resume handover cursor_set schema_resync snapshot_start snapshot_cancel
		verify_repair dead_letters_replay dead_letters_discard stream_purge plugin_push plugin_upload plugin_promote plugin_rollback
		sink_pause sink_resume sink_recopy consumer_add consumer_replay consumer_remove`) {
		requirePatterns(t, logs, `msg="a change through the API" action=`+action+` …=… result=ok from=127.0.0.1:`)
	}
}

// join starts a gateway, which is asked from then on.
func (b *apiBench) join(name string) {
	b.Gateway = b.gateways[name]
	b.StartReady()
	b.full, b.reader = b.contract.caller(b.t, b.Gateway, fullTestToken), b.contract.caller(b.t, b.Gateway, readTestToken)
}

// roles waits until one gateway leads and the other stands by.
func (b *apiBench) roles() (leader, standby string) {
	i := decodeReply[status.Instance](b.t, b.reader.await("GET /instances/shop", `"name":"shop","state":"streaming"`, `"standbys":["`))
	return i.Leader, i.Standbys[0]
}

func (b *apiBench) createsAnInstance() {
	b.full.ok("GET /me", nil, `"read_only":false,"gateway":"east"`, `"definitions":"nats"`)
	b.reader.ok("GET /me", nil, `"read_only":true`)
	b.reader.ok("GET /openapi.yaml", nil, "openapi: 3.1.0")
	for _, empty := range []string{"GET /instances", "GET /plugins"} {
		b.reader.ok(empty, nil, "[]")
	}
	b.reader.refused("GET /instances/shop/cursor", nil, http.StatusNotFound, api.NotFound, "there is no instance shop")

	request := api.DefinitionRequest{Text: "source: " + b.db.URL() + "\ntables: {include: 'shop\\..*'}\nplugins: [{use: 'store:stamp', on_error: dead_letter}]\n"}
	b.full.ok("POST /instances/shop/validate", request, `"ok":false`, "no plugin was pushed as stamp")
	b.full.refused("PUT /instances/shop/definition", request, http.StatusBadRequest, api.Invalid, "no plugin was pushed as stamp")
	b.full.refused("PUT /plugins/stamp", strings.NewReader("not a module"), http.StatusBadRequest, api.Invalid)
	b.full.ok("PUT /plugins/stamp", strings.NewReader(b.stamps[1]), `"current":"`+b.digest(1))
	b.full.ok("POST /instances/shop/check", request, `"ok":true`, `"part":"source of shop"`)
	if tables := b.full.ok("POST /instances/shop/source-tables", request, `{"schema":"shop","table":"t","key":["id"],…"name":"note"`); strings.Contains(tables, `"mysql"`) {
		b.t.Errorf("the system's tables are offered: %s", tables)
	}
	wrong := api.DefinitionRequest{Text: strings.Replace(request.Text, mysqld.Password, "wrong-secret", 1)}
	b.full.refused("PUT /instances/shop/definition", wrong, http.StatusUnprocessableEntity, api.Refused, `"findings":[…"level":"error"…Access denied`, `"can_force":true`)
	b.full.refused("POST /instances/shop/source-tables", wrong, http.StatusUnprocessableEntity, api.Refused, "Access denied")
	request.Revision = new(uint64)
	b.full.ok("PUT /instances/shop/definition", request, `"revision":1`, ":***@")
	b.full.refused("PUT /instances/shop/definition", request, http.StatusConflict, api.Conflict, "already")
	b.reader.await("GET /instances/shop", `"name":"shop","state":"streaming"`)
	if n := strings.Count(b.Log(), "there are no instances"); n != 1 {
		b.t.Errorf("the log says %d times that there are no instances", n)
	}
}

func (b *apiBench) digest(version int) string { return store.Digest([]byte(b.stamps[version])) }

func (b *apiBench) showsStatus() {
	_, err := b.js.CreateConsumer(b.t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "idle", FilterSubject: "cdc.shop.>"})
	requireNoError(b.t, err)
	b.insert(1, 4, "ELT(id, '<b>', 'fail', 'fail', 'b')")
	b.reader.await("GET /instances", `"defined_in":"nats","revision":1`, `"lag_seconds":`, `"rows_read":4,…"rows_published":2,…"dead_letters":2`,
		`"address":"`+b.db.Addr+`","position":"binlog.`,
		`{"name":"stamp","kind":"store","sha256":"`+b.digest(1)+`","on_error":"dead_letter",…"counters":{"rows":4,"seconds":…"errors":2}`,
		`{"prefix":"cdc.shop","format":"json","plugins":[],"counters":{"rows":2,`, `{"name":"idle","output":"cdc.shop","backlog":1,`)
	requirePatterns(b.t, mustRun(b.t, b.Gateway, "status"), "shop  streaming on east, lag … rows/s", "source    "+b.db.Addr+", binlog.",
		"plugin    stamp, "+b.digest(1)[:12]+", 2 errors", "consumer  idle, 1 message behind")
	b.contract.require(b.t, []byte(mustRun(b.t, b.Gateway, "status", "--json")),
		"paths", "/instances", "get", "responses", "200", "content", "application/json", "schema")
	requirePrints(b.t, b.Gateway, "__complete schema show sh", "shop.t\n")
}

func (b *apiBench) tails() {
	next, _ := b.reader.stream("GET /instances/shop/tail?table=SHOP.oth*&count=2", nil)
	requirePatterns(b.t, next("ready"), "ready")
	b.db.Exec(b.t, "INSERT shop.t VALUES (5, ''); CREATE TABLE shop.other (id BIGINT UNSIGNED PRIMARY KEY); INSERT shop.other VALUES (18446744073709551615)")
	requirePatterns(b.t, next("change"), `"subject":"cdc.shop.shop.other","change":{"op":"ddl"`)
	requirePatterns(b.t, next("change"), `"after":{"id":18446744073709551615,"stamp":"1"}`)
	if more := next("change"); more != "" {
		b.t.Fatalf("past the count: %s", more)
	}
	next, _ = b.reader.stream("GET /instances/shop/tail?from_start=true&count=1", nil)
	requirePatterns(b.t, next("change"), `"note":"<b>"`)
}

func (b *apiBench) showsSchemas() {
	const other = "?schema=shop&table=other"
	before := binlogPosition(b.t, b.db)
	b.db.Exec(b.t, "CREATE DATABASE uncaptured; CREATE TABLE uncaptured.t (id INT); ALTER TABLE shop.other ADD added INT; INSERT shop.other VALUES (1, 2)")
	b.reader.await("GET /instances/shop/schema"+other, `{"schema":"shop","table":"other","key":["id"],"columns":[`+
		`{"name":"id","type":"bigint unsigned","nullable":false},{"name":"added","type":"int","nullable":true}],`+
		`"indexes":[{"name":"PRIMARY","unique":true,"columns":["id"]}]}`)
	if earlier := b.reader.ok("GET /instances/shop/schema"+other+"&at="+before, nil, `"name":"id"`); strings.Contains(earlier, "added") {
		b.t.Errorf("before the ALTER: %s", earlier)
	}
	b.reader.ok("GET /instances/shop/tables", nil, `[{"schema":"shop","table":"other"},{"schema":"shop","table":"t"}]`)
	b.reader.ok("GET /instances/shop/schema/tables", nil, `[{"schema":"shop","table":"other",…"name":"added"…{"schema":"shop","table":"t",…"name":"note"`)
	for _, query := range []string{"", other} {
		b.reader.ok("GET /instances/shop/schema/history"+query, nil, `"kind":"create"…"sql":"ALTER TABLE shop.other ADD added INT",`+
			`"kind":"alter","table":{"schema":"shop","table":"other"},"before":{"schema":"shop","table":"other",…"after":{…"name":"added"`)
	}
	b.reader.ok("GET /instances/shop/columns"+other+"&version=1", nil,
		`"version":1,"key":["id"],"columns":[{"name":"id","type":"bigint unsigned","nullable":false},{"name":"stamp","type":"text","nullable":false}]`)
	b.reader.await("GET /instances/shop/columns"+other+"&output=cdc.shop", `"version":2`, `"name":"added"`)
	b.reader.refused("GET /instances/shop/columns"+other+"&version=3", nil, http.StatusNotFound, api.NotFound, "the newest is 2")
	b.reader.refused("GET /instances/shop/schema?table=other", nil, http.StatusBadRequest, api.Invalid)
}

func (b *apiBench) shipsAPlugin() {
	page := decodeReply[api.Letters](b.t, b.full.ok("GET /instances/shop/dead-letters?limit=1", nil, "a bad row", `"next":`))
	if last := b.reader.ok(fmt.Sprint("GET /instances/shop/dead-letters?from=", page.Next), nil, `"plugin":"stamp"}]}`); strings.Contains(last, "a bad row") {
		b.t.Errorf("the read-only token was given a reason: %s", last)
	}
	b.full.ok("GET /instances/shop/plugin-errors", nil, `"plugin":"stamp","table":"shop.t","reason":"a bad row"`)
	first := fmt.Sprint("GET /instances/shop/dead-letters/", page.Letters[0].ID)
	b.full.ok(first, nil, `"after":{"id":2,"note":"fail"}`)
	b.full.ok("POST /instances/shop/dead-letters/replay", api.LettersRequest{IDs: []uint64{page.Next}}, `"replayed":0`, "a bad row")

	b.full.ok("PUT /plugins/stamp/candidate", strings.NewReader(b.stamps[2]), `"current":"`+b.digest(1), `"candidate":{"sha256":"`+b.digest(2))
	next, _ := b.full.stream("POST /instances/shop/preview", api.PreviewRequest{Use: "store:stamp", SHA256: b.digest(2), Count: 1})
	requirePatterns(b.t, next("ready"), "in place of stamp")
	b.insert(6, 6, "''")
	requirePatterns(b.t, next("difference"), `"live":["…\"stamp\":\"1\"…"candidate":["…\"stamp\":\"2\"`)
	requirePatterns(b.t, next("done"), `"compared":1,"differing":1`)

	b.full.refused("POST /plugins/stamp/promote", api.PromoteRequest{SHA256: b.digest(1)}, http.StatusConflict, api.Conflict)
	b.full.ok("POST /plugins/stamp/promote", api.PromoteRequest{SHA256: b.digest(2)}, `"current":"`+b.digest(2)+`","versions"`)
	b.full.refused("POST /plugins/stamp/promote", nil, http.StatusNotFound, api.NotFound, "no candidate")
	b.reader.await("GET /instances/shop", b.digest(2))
	b.full.ok("POST /instances/shop/dead-letters/replay", `{"all":true}`, `"replayed":2,"failed":[]`)
	b.full.refused(first, nil, http.StatusNotFound, api.NotFound)
	b.full.ok("POST /instances/shop/dead-letters/discard", api.LettersRequest{IDs: []uint64{page.Next}}, `"discarded":0`, "replayed or discarded")
	b.full.ok("POST /instances/shop/stream/purge", `{"table":{"schema":"shop","table":"none"}}`, `"messages":0`)
	b.full.refused("POST /instances/shop/stream/purge", `{}`, http.StatusBadRequest, api.Invalid)
	b.full.ok("POST /plugins/stamp/rollback", nil, `"current":"`+b.digest(1))
	b.reader.await("GET /instances/shop", b.digest(1))
	b.reader.ok("GET /plugins/stamp", nil, b.digest(1)+"…"+b.digest(2))

	b.Write("tidy.wasm", b.stamps[1])
	requirePrints(b.t, b.Gateway, "plugin push tidy.wasm --candidate", "sluice plugin promote tidy")
	b.reader.ok("GET /plugins", nil, `{"name":"tidy","candidate":{…"versions":[]}`)
	requirePrints(b.t, b.Gateway, "plugin promote tidy", "store:tidy is now "+b.digest(1))
}

func (b *apiBench) snapshotsAndVerifies() {
	const other = `{"schema":"shop","table":"other"}`
	b.db.Exec(b.t, "SET sql_log_bin = 0; INSERT shop.other VALUES (7, 7), (8, 8), (9, 9); SET sql_log_bin = 1")
	next, _ := b.full.stream("POST /instances/shop/verify", `{"table":`+other+`,"repair":true}`)
	requirePatterns(b.t, next("done"), `"kind":"missing"`, `"repair":"`)
	b.reader.await("GET /instances/shop/snapshots", `"table":`+other+`,"repair":true,"state":"done"`)

	b.full.refused("POST /instances/shop/snapshots", "{}", http.StatusBadRequest, api.Invalid, "either tables or all")
	b.db.Exec(b.t, "INSERT shop.other SELECT 100 + a.id * 100 + b.id * 10 + c.id, 0 FROM shop.t a, shop.t b, shop.t c")
	b.full.ok("POST /instances/shop/snapshots", `{"tables":[`+other+`],"rate":1,"where":"id <> 4711"}`, `"ids":["`)
	b.full.ok("GET /instances/shop/snapshots", nil, `"where":"id <> 4711"`)
	b.reader.ok("GET /instances/shop/snapshots", nil, `"where":"***"`)
	b.full.ok("POST /instances/shop/snapshots/cancel", `{"all":true}`, `"cancelled":1`)
}

func (b *apiBench) movesTheCursor() {
	tip := binlogPosition(b.t, b.db)
	b.insert(7, 7, "''")
	b.reader.await("GET /instances/shop/cursor", `"position":"`+binlogPosition(b.t, b.db))
	b.full.refused("POST /instances/shop/cursor", `{"to":"earliest","confirm":true}`, http.StatusBadRequest, api.Invalid, "unknown field")
	b.full.ok("POST /instances/shop/cursor", `{"to":"`+tip+`"}`, `"kind":"rewind"`, "will repeat", `"target":"`+tip, `"moved":false`)
	if strings.Contains(b.Log(), "action=cursor_set instance=shop result=ok") {
		b.t.Error("a move that was only described is in the log")
	}
	next, stop := b.reader.stream("GET /instances/shop/tail", nil)
	defer stop()
	next("ready")
	b.full.ok("POST /instances/shop/cursor", `{"to":"`+tip+`","confirmed":true}`, `"moved":true`)
	requirePatterns(b.t, next("change"), `"after":{"id":7,`)
}

func (b *apiBench) namesTheMend() {
	b.full.ok("POST /instances/shop/pause", nil, `"paused":true`)
	b.reader.await("GET /instances/shop", `"name":"shop","state":"paused"`)
	b.db.Exec(b.t, `SET sql_log_bin = 0; ALTER TABLE shop.t ADD unlogged INT; SET sql_log_bin = 1; INSERT shop.t VALUES (8, '', 1);
		ALTER TABLE shop.t COMMENT 'later'`)
	b.full.ok("POST /instances/shop/resume", nil, `"paused":false`)
	const mend = "sluice schema resync shop.t --definition FILE --instance shop"
	b.reader.await("GET /instances/shop", `"state":"halted"`, `"mend":"`+mend+`"`)
	requirePatterns(b.t, requireExit(b.t, b.Gateway, 5, "status shop"), "shop  halted on east", "reason    cannot decode rows of shop.t", "mend      "+mend)
	b.full.ok("POST /instances/shop/schema/resync", `{"table":{"schema":"shop","table":"t"},"definition":"CREATE TABLE t (id INT PRIMARY KEY, note TEXT, unlogged INT)"}`, "unlogged")
	b.reader.await("GET /instances/shop", `"name":"shop","state":"streaming"`)
}

func (b *apiBench) answersForAnother() {
	b.join("west")
	b.reader.await("GET /gateways", `"name":"east","answers":true,…"name":"west","answers":true`, `"leads":["shop"]`, `"stands_by":["shop"]`)
	b.reader.await("GET /logs?instance=shop&limit=1000", `"gateway":"east","level":"info","message":"streaming","instance":"shop"`)
	b.reader.await("GET /instances/shop/tables", `{"schema":"shop","table":"t"}`)
	b.Await("a status with both roles", func() bool {
		leader, standby := b.roles()
		output, _ := b.Run("status")
		return holdsPatterns(output, []string{"shop  streaming on " + leader, "standby   " + standby})
	})
}

func (b *apiBench) handsOver() {
	b.Await("the refusal of a gateway that does not stand by", func() bool {
		status, reply := b.full.send("POST /instances/shop/handover", `{"to":"north"}`)
		return status == http.StatusUnprocessableEntity && strings.Contains(reply, "does not stand by")
	})
	b.Await("a handover", func() bool {
		_, standby := b.roles()
		_, reply := b.full.send("POST /instances/shop/handover", nil)
		return strings.Contains(reply, `"leader":"`+standby)
	})
	b.Await("a handover back", func() bool {
		_, standby := b.roles()
		output, _ := b.Run("handover", "--to", standby)
		return output == "shop is streaming on "+standby+".\n"
	})
}

func (b *apiBench) deletesTheInstance() {
	next, _ := b.reader.stream("GET /instances/shop/tail", nil)
	next("ready")
	b.full.ok("DELETE /instances/shop", nil)
	b.reader.await("GET /instances/shop", `"code":"not_found"`)
	b.full.refused("DELETE /instances/shop", nil, http.StatusNotFound, api.NotFound)
	b.Stop() // an open stream does not hold it up
}
