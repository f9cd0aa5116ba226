package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// previewOf adds rows with a note until a preview has compared one change.
func (b *pluginBench) previewOf(note string, args ...string) string {
	previewed := make(chan string, 1)
	go func() {
		output, err := b.Run(append([]string{"plugin", "preview", "--count", "1"}, args...)...)
		previewed <- fmt.Sprint(output, err)
	}()
	b.Await("the preview", func() bool {
		b.db.Exec(b.t, "INSERT shop.t SELECT COUNT(*), '"+note+"' FROM shop.t")
		return len(previewed) > 0
	})
	return <-previewed
}

func TestAPreviewStandsWhereItIsAsked(t *testing.T) {
	b := newPluginBench(t)
	b.Write("stamp.wasm", b.stamps[1])
	b.define("shop", "plugins: [{use: mask, with: {columns: {shop.t.note: redact}}}]", "outputs: [{format: json}, {prefix: search}]")
	b.begin()
	requirePatterns(t, b.previewOf("print hunter2", "stamp.wasm", "--before", "mask"),
		"before mask in the instance's chain: [stamp] → mask\nlog: print hunter2\n", "+ cdc.shop.shop.t insert", "+ search.shop.t insert")
	if strings.Contains(b.Log(), "hunter2") {
		t.Error("what a candidate printed is in the gateway's log")
	}
	masked := b.previewOf("print hunter2", "stamp.wasm", "--output", "search")
	requirePatterns(t, masked, "last in the chain of output search: [stamp]", "+ search.shop.t insert")
	if strings.Contains(masked, "hunter2") || strings.Contains(masked, "cdc.shop") {
		t.Errorf("in the output's own chain: %s", masked)
	}
	const outbox = `{tables: 'shop\.t', subject: events, payload: note}`
	requirePatterns(t, b.previewOf(`{"a":1}`, "outbox", "--replace", "mask", "--with", outbox), `+ cdc.shop.events emit {"a":1}`)
	requirePatterns(t, b.previewOf("a", "outbox", "--first", "--with", outbox), "+ fails: plugin mask…move mask before it")
	b.refuses("plugin preview stamp.wasm --first --after mask", "after and first contradict each other")
	b.refuses("plugin preview stamp.wasm --after absent", "choose one of mask")
	b.refuses("plugin preview stamp.wasm --output absent", "choose one of cdc.shop, search")
}

func TestAScriptIsPreviewed(t *testing.T) {
	b := newPluginBench(t)
	b.Write("words.ts", `export const into = 'shop.word'
export const columns = { add: { word: 'text' }, drop: ['note'], key: ['id', 'word'] }
export function split(row: Row) {
  console.log('splitting', row.note)
  return Array.from({ length: Number(row.note) }, (_, i) => ({ word: 'w' + i }))
}`)
	b.define("shop")
	b.begin()
	requirePatterns(t, b.previewOf("102", "words.ts"), "previewing words.ts on shop", "log: words.ts:4: splitting 102",
		`"word":"w9"}}`+"\n"+`+ cdc.shop.shop.word insert "shop.word" key=["id","word"] …"word":"w10"`, `"word":"w99"}}`+"\n+ and 2 more\n")
	requirePatterns(t, b.previewOf("a", "script", "--with", `{code: 'export default (c) => c.after.absent.x'}`), "+ fails: plugin script on shop.t: with.code:1: TypeError")
}

func TestAPreviewSaysWhenNoChangesPass(t *testing.T) {
	b := newPluginBench(t)
	b.define("shop", "paused: true")
	b.Start()
	awaitStatus(t, b.Gateway, "paused")
	preview := startDialogue(t, b.Gateway, "plugin", "preview", "mask", "--with", "{columns: {shop.t.note: redact}}")
	preview.await("shop is paused")
	b.define("shop")
	preview.await("shop is streaming again")
	b.insert(1, 1, "'a'")
	preview.await(`"note":"***"`)
	b.define("shop", "paused: true")
	preview.await("shop is paused")
	b.define("shop")
	b.db.Exec(t, "SET binlog_format = STATEMENT; INSERT shop.t VALUES (2, 'b'); SET binlog_format = ROW")
	preview.await("shop is halted, so the preview waits for its changes: ")
}
