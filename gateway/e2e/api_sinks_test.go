package e2e

import (
	"net/http"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/schema"
)

func (b *apiBench) operatesASink() {
	const sinks, cache, other = "/instances/shop/sinks", "/instances/shop/sinks/cache", `{"schema":"shop","table":"other"}`
	b.reader.ok("GET "+sinks, nil, "[]")
	b.reader.refused("GET "+cache, nil, http.StatusNotFound, api.NotFound, "no sink cache, nor any other")

	redis := newRedis(b.t)
	b.db.Exec(b.t, "CREATE TABLE shop.keyless (n INT)")
	edit := api.DefinitionRequest{Text: decodeReply[api.Definition](b.t, b.reader.ok("GET /instances/shop/definition", nil)).Text}
	edit.Text += "sinks: {cache: {url: '" + redis.URL() + "', tables: {exclude: 'shop\\.t'}}}\n"
	b.full.ok("POST /instances/shop/check", edit, `"ok":true`, `"part":"sink cache of shop"`)
	shown := decodeReply[api.Definition](b.t, b.full.ok("PUT /instances/shop/definition", edit, "redis://default:***@"))
	elsewhere := api.DefinitionRequest{Text: strings.Replace(shown.Text, hostOf(redis), gateway.FreeAddress(b.t), 1)}
	b.full.ok("POST /instances/shop/check", elsewhere, `"ok":false`, "write the real one")
	b.reader.await("GET "+sinks, `"name":"cache","url":"redis://`+hostOf(redis)+`","output":"cdc.shop","state":"following"`,
		`"tables_to_copy":0`, `"left_out":[{"table":{"schema":"shop","table":"keyless"}`)
	b.full.ok("POST /instances/shop/check", nil, `"ok":true`, `"part":"sink cache of shop"`)

	b.full.ok("POST "+cache+"/pause", nil, `"state":"paused"`)
	b.full.ok("POST "+cache+"/recopy", `{"tables":[`+other+`]}`, `"tables":1`)
	b.reader.ok("GET "+cache, nil, `"state":"paused"`, `"tables_to_copy":1`)
	b.full.ok("POST "+cache+"/resume", nil, `"name":"cache"`)
	b.reader.await("GET "+cache, `"state":"following"`, `"tables_to_copy":0`)
	b.full.refused("POST "+cache+"/recopy", `{"tables":[{"table":"other"}]}`, http.StatusBadRequest, api.Invalid)
	b.full.refused("POST "+cache+"/recopy", `{"tables":[{"schema":"shop","table":"t"}]}`, http.StatusNotFound, api.NotFound, "shop.t")
	b.full.refused("POST "+sinks+"/cash/pause", nil, http.StatusNotFound, api.NotFound, "cache")
	b.full.refused("POST "+sinks+"/a:b-secret@c/pause", nil, http.StatusBadRequest, api.Invalid)

	b.full.refused("POST /instances/shop/verify", `{"table":`+other+`,"sink":"cache","output":"cdc.shop"}`, http.StatusBadRequest, api.Invalid)
	b.full.ok("POST "+cache+"/recopy", nil, `"tables":1`)
	b.reader.await("GET "+cache, `"state":"following"`, `"tables_to_copy":0`)
	requireNoError(b.t, redis.Load(b.t.Context(), idTable(schema.Name{Schema: "shop", Table: "other"}), oneRow("99")))
	next, _ := b.full.stream("POST /instances/shop/verify", `{"table":`+other+`,"sink":"cache","repair":true}`)
	requirePatterns(b.t, next("done"), `"kind":"extra"`, `"sink":"cache","repaired":true`)
}
