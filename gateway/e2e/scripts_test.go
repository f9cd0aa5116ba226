package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// stampScript adds the column stamp, with the value of an expression.
func stampScript(imports, expression string) string {
	return imports + `
export const columns = { add: { stamp: 'varchar(20)' } };
export default function (change: Change) {
  if (change.after) change.after.stamp = ` + expression + `;
}
`
}

// stamper returns a function that inserts the next row of shop, and requires that it gets a stamp.
func (b *pluginBench) stamper() func(stamp string) {
	var want []string
	return func(stamp string) {
		b.t.Helper()
		want = append(want, fmt.Sprint(len(want)+1, ":", stamp))
		b.insert(len(want), len(want), "''")
		b.requireStamps("shop", strings.Join(want, " "))
	}
}

func (b *pluginBench) mkdir(name string) {
	requireNoError(b.t, os.MkdirAll(filepath.Join(b.Dir, name), 0o700))
}

func TestASavedScriptIsPutInForce(t *testing.T) {
	b := newPluginBench(t)
	next := b.stamper()
	save := func(name, text string) {
		t.Helper()
		began := time.Now()
		b.reload(func() { b.Write(name, text) })
		t.Logf("%s was in force after %s", name, time.Since(began).Round(time.Millisecond))
	}
	b.define("shop", "plugins: [{use: tidy.ts}]")
	b.Start()
	requireHalt(t, b.Gateway, "shop", "tidy.ts")
	b.Write("instances/tidy.ts", stampScript("", "'first'"))
	b.WaitReady("shop")
	b.js = gateway.Connect(t, b.NATS)
	next("first")
	save("instances/tidy.ts", stampScript("", "'saved'"))
	next("saved")

	b.Write("instances/tidy.ts", stampScript("import { word } from '../lib/deep/word';", "word"))
	b.WaitLog("../lib/deep/word")
	next("saved")
	b.mkdir("lib/deep")
	save("lib/deep/word.ts", "export const word: string = 'created'")
	next("created")
	save("lib/deep/word.ts", "export const word: string = 'edited'")
	next("edited")

	b.Write("lib/deep/word.ts", "export const word = 'broken';\n\nconst = 1")
	b.WaitLog("word.ts:3")
	requireSingle(t, linesWith(b.Log(), "word.ts:3"), "the old one keeps running", "plugin tidy")
	b.refuses("check", "word.ts:3")
	next("edited")
	save("lib/deep/word.ts", "export const word = 'mended'")
	next("mended")
	requirePrints(t, b.Gateway, "check", "the plugins accept every captured table")

	b.Stop()
	b.begin()
	next("mended")
}

func TestAScriptInTheDefinition(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.other (id INT PRIMARY KEY)")
	code := strings.ReplaceAll(stampScript("const HOME = 'home';", "`${HOME}$${change.after.id}`"), "\n", "\n      ")
	b.define("shop", "plugins:", "- use: script", "  with:", `    tables: '${SLUICE_TEST_UNSET:-shop\.t}'`, "    code: |", "      "+code)
	b.begin()
	b.insert(1, 1, "''")
	b.db.Exec(t, "INSERT shop.other VALUES (2)")
	b.requireStamps("shop", "1:home$1 2:")
}

func TestPushAndRollbackOfAScript(t *testing.T) {
	b := newPluginBench(t)
	next := b.stamper()
	push := func(word string) {
		b.Write("word.js", "export default "+word)
		mustRun(t, b.Gateway, "plugin", "push", "tidy.ts")
	}
	b.Write("tidy.ts", stampScript("import word from './word.js';", "word"))
	b.define("shop", "plugins: [{use: 'store:tidy'}]")
	b.Start()
	b.WaitLog("no plugin was pushed as tidy")
	push("'one'")
	b.WaitReady("shop")
	b.js = gateway.Connect(t, b.NATS)
	next("one")
	b.reload(func() { push("'two'") })
	next("two")
	b.Write("word.js", "\nexport default )")
	b.refuses("plugin push tidy.ts", "word.js:2")
	b.reload(func() { mustRun(t, b.Gateway, "plugin", "rollback", "tidy") })
	next("one")

	// The store holds the imports too.
	requireNoError(t, os.Remove(filepath.Join(b.Dir, "word.js")))
	b.Kill()
	b.begin()
	next("one")
}

func TestAScriptThatFailsOnARow(t *testing.T) {
	b := newPluginBench(t)
	b.Write("tidy.ts", stampScript(`function judge(note: string) {
  while (note === 'loop') {}
  if (note === 'fail') throw new Error('a bad row');
  return 'old';
}`, "judge(change.after.note)"))
	for _, mode := range []string{"halt", "skip", "dead_letter"} {
		b.define(mode, "plugins: [{use: ../tidy.ts, on_error: "+mode+", limits: {time: 1s}}]")
	}
	b.begin()
	b.insert(1, 4, "ELT(id, 'a', 'loop', 'fail', 'b')")
	requireHalt(t, b.Gateway, "halt", "plugin tidy", "time limit")
	b.requireStamps("skip", "1:old 4:old")
	b.requireStamps("dead_letter", "1:old 4:old")
	requirePrints(t, b.Gateway, "dead-letters list -i dead_letter", "time limit", "a bad row")
	requirePrints(t, b.Gateway, "plugin errors -i dead_letter", "tidy.ts:3")

	b.Write("tidy.ts", stampScript("", "'new'"))
	b.Await("three reloads", func() bool { return strings.Count(b.Log(), "reloaded") == 3 })
	b.requireStamps("halt", "1:new 2:new 3:new 4:new")
	requirePrints(t, b.Gateway, "dead-letters replay -i dead_letter --all", "replayed 2 of 2")
	b.requireStamps("dead_letter", "1:old 4:old 2:newdead-letter 3:newdead-letter")
}

func TestCutTransactionFinishesOnItsOldScript(t *testing.T) {
	b := newPluginBench(t)
	b.Write("tidy.ts", stampScript("import word from './word';", "(change.table === 'tail' && change.lookup('gate'), word)"))
	b.define("shop", gateLookup, "plugins: [{use: ../tidy.ts}]")
	requireCutFinishesAsItBegan(t, b, func(stamp string) { b.Write("word.ts", "export default '"+stamp+"'") })
}

func TestScriptBesideAViewAndACascade(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, `CREATE TABLE shop.user (id INT PRIMARY KEY, email VARCHAR(80), secret TEXT);
		CREATE TABLE shop.post (id INT PRIMARY KEY, user_id INT, title TEXT, FOREIGN KEY (user_id) REFERENCES shop.user (id) ON DELETE CASCADE);
		INSERT shop.user VALUES (1, 'ann@a.org', 'private'); INSERT shop.post VALUES (7, 1, 'hello')`)
	b.Write("tidy.ts", `export const tables = ['shop\\.user', 'shop\\.post', 'shop\\.doc'];
		export const columns = { drop: ['secret'], add: { loud: 'text' } };
		export default (change) => { for (const row of change.rows) row.loud = (row.title ?? row.email)?.toUpperCase() }`)
	b.define("shop", "plugins: [{use: ../tidy.ts}]", `views: {shop.doc: {sql: "SELECT id, email, LEFT(secret, 9) AS hint FROM shop.user"}}`)
	b.begin()
	await := func(table, text string) {
		gateway.Consume(t, b.js, "shop", "cdc.shop.shop."+table, func(m gateway.Message) bool { return !strings.Contains(string(m.Data), text) })
	}
	await("doc", `"after":{"id":1,"email":"ann@a.org","loud":"ANN@A.ORG"}`)
	newAPIContract(t).caller(t, b.Gateway, strings.TrimSpace(mustRun(t, b.Gateway, "token"))).await("GET /instances/shop", `"state":"followed"`)
	b.db.Exec(t, "DELETE FROM shop.user")
	await("post", `"before":{"id":7,"user_id":1,"title":"hello","loud":"HELLO"}`)
	await("doc", `"before":{"id":1}`)
}
