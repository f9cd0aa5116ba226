package e2e

import (
	"strings"
	"testing"
)

func TestTailShowsWhatPluginsEmitAndRoute(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.outbox (id INT PRIMARY KEY, payload BLOB)")
	b.Instance("shop", "source: {url: '"+b.db.URL()+"'}", `tables: {include: ['shop\..*']}`, "plugins:",
		`- {use: outbox, with: {tables: 'shop\.outbox', subject: 'events.{row.id}'}}`,
		`- {use: route, with: {tables: 'shop\.t', copy: ['audit.{op}']}}`)
	b.begin()
	b.db.Exec(t, `BEGIN; INSERT shop.outbox VALUES (1, '{"paid": 1.10}'); INSERT shop.t VALUES (1, 'a'); INSERT shop.outbox VALUES (2, x'00ff'); COMMIT`)
	requirePatterns(t, mustRun(t, b.Gateway, "tail", "--from-start", "--count", "4"),
		"emit    cdc.shop.events.1  {\"paid\":1.10}\n…insert  shop.t  id=1…\n…insert  shop.t  → cdc.shop.audit.insert  id=1…\n…emit    cdc.shop.events.2  0x00ff  (binary, 2 B)")
	requirePatterns(t, mustRun(t, b.Gateway, "tail", "--from-start", "--count", "1", "shop.t"), "name no table…cdc.shop.events.1\n…insert")
	requirePatterns(t, mustRun(t, b.Gateway, "tail", "--from-start", "--count", "1", "events.2"), "0x00ff")

	_, lines, _ := strings.Cut(mustRun(t, b.Gateway, "tail", "--from-start", "--count", "4", "--json"), "following shop\n")
	requirePatterns(t, lines, `{"op":"emit","subject":"cdc.shop.events.1",…"message":{"paid":1.10}}`, `"subject":"cdc.shop.audit.insert"}`, `"base64":"AP8="}`)
	b.Write("stamp/stamp.wasm", b.stamps[1])
	b.Write("stamp/testdata/real.jsonl", lines)
	mustRun(t, b.Gateway, "plugin", "test", "stamp", "--update")
}

func TestTailShowsEveryFormatAndMarksRepeats(t *testing.T) {
	b := newPluginBench(t)
	formats := []string{"json", "canal-json", "canal-proto", "debezium-json"}
	for _, format := range formats {
		b.define(format, "outputs: [{format: "+format+"}, {format: debezium-json, prefix: other."+format+", debezium: {omit_schema: true}}]")
	}
	b.begin()
	start := binlogPosition(t, b.db)
	b.db.Exec(t, "INSERT shop.t VALUES (1, '三体'); UPDATE shop.t SET note = NULL; DELETE FROM shop.t; ALTER TABLE shop.t ADD c INT")
	lines := []string{"insert  shop.t  …id=1  note=三体", "update  shop.t  …id=1  note=三体 → NULL", "delete  shop.t  …id=1  note=NULL", "ddl     shop.t  …ALTER TABLE shop.t ADD c INT"}
	for _, format := range formats {
		tail := func(args ...string) string {
			return mustRun(t, b.Gateway, append([]string{"tail", "--from-start", "--instance", format}, args...)...)
		}
		main := tail("--count", "4")
		requirePatterns(t, main, lines...)
		requirePatterns(t, main, "select them by their subject, such as other."+format)
		requirePatterns(t, tail("--count", "4", "other.>"), append(lines, "→ other."+format)...)
		mustRun(t, b.Gateway, "cursor", "set", start, "--yes", "--instance", format)
		if again := tail("--count", "8"); strings.Count(again, "(repeat: rewind)") != 4 {
			t.Errorf("%s after a rewind:\n%s", format, again)
		}
		requirePatterns(t, tail("--count", "5", "--json"), `"key":["id"]`, `,"replay":"rewind"}`)
	}
}
