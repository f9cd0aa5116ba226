package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestNewScript(t *testing.T) {
	d := newDesk(t)
	d.expect("sluice plugin new tidy --lang ts; sluice plugin test tidy", "^made tidy. Next:\n  sluice plugin test tidy\n.*\nok +tidy/testdata/example.jsonl\nexit 0")
	d.expect("sluice plugin build tidy; ls tidy", "^tidy/tidy.ts is a script, and needs no build.* [0-9a-f]{64}\nREADME.md\nsluice-types\ntestdata\ntidy.ts\ntsconfig.json\nexit 0")
	d.expect("cd tidy; sluice plugin bench tidy.ts --for 1ms", `^testdata/example.jsonl +[\d.]+ µs per row +[\d,]+ rows/s\nexit 0`)

	d.expect(`printf '\nexport default (;' >tidy/broken.js; sluice plugin build tidy/broken.js`, "broken.js:2:.*exit 1")
	d.expect("mv tidy renamed; sluice plugin test renamed", "several scripts: name one of broken.js, tidy.ts\nexit 1")
	d.expect("rm renamed/tidy.ts; sluice plugin test renamed", "broken.js:2:.*exit 1")
	d.expect("sluice plugin test renamed/README.md", "is not a script.*exit 1")
	d.expect("echo text >renamed/renamed.wasm; sluice plugin test renamed", "^warning: this runs renamed/renamed.wasm.*WebAssembly.*exit 1")
}

func TestTypesAndPushOfAScript(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, "CREATE DATABASE shop; CREATE DATABASE other; CREATE TABLE other.t (id INT); "+
		"CREATE TABLE shop.user (id BIGINT UNSIGNED PRIMARY KEY, email TEXT, state ENUM('new', 'it''s') NOT NULL, `a \"b` BIT(54))")
	g := gateway.New(t)
	g.Write("tidy/tidy.ts", "import { tag } from './lib/tag';\nexport default (c: Change) => { c.after!.email = tag };")
	g.Write("tidy/lib/tag.ts", "export const tag = 'first';")
	g.StartReady()
	first := decodeReply[struct{ Current string }](t, mustRun(t, g, "plugin", "push", "tidy/tidy.ts", "--json")).Current
	g.Instance("shop", "source: "+db.URL(), `tables: {include: 'shop\..*'}`, "plugins: [{use: 'store:tidy'}]")
	g.WaitReady("shop")

	declared := func(command, tables string, texts ...string) {
		t.Helper()
		requirePrints(t, g, command, "declared "+tables+" in tidy/sluice-types/tables.d.ts")
		text, err := os.ReadFile(filepath.Join(g.Dir, "tidy/sluice-types/tables.d.ts"))
		requireNoError(t, err)
		requirePatterns(t, string(text), append(texts, `"shop.user": {`, `"id": bigint;`, `"email": string | null;`, `"state": "new" | "it's" | "";`, `"a \"b": bigint | null;`)...)
	}
	declared("plugin types tidy", "1 table")
	declared("plugin types tidy/tidy.ts --source "+db.URL(), "2 tables", `"other.t": {`)

	js := gateway.Connect(t, g.NATS)
	inForce := func(digest, id, want string) {
		t.Helper()
		g.Await("the version "+digest, func() bool { return holdsPatterns(mustRun(t, g, "status"), []string{"tidy, " + digest[:12]}) })
		db.Exec(t, "INSERT shop.user (id) VALUES ("+id+")")
		gateway.Consume(t, js, "shop", "cdc.shop.shop.user", func(m gateway.Message) bool {
			return !holdsPatterns(string(m.Data), []string{`"id":` + id + `,"email":"` + want + `"`})
		})
	}
	inForce(first, "1", "first")
	g.Write("tidy/lib/tag.ts", "export const tag = 'second';")
	requirePrints(t, g, "plugin push tidy/tidy.ts --candidate", "sluice plugin promote tidy")
	second := decodeReply[struct{ Current string }](t, mustRun(t, g, "plugin", "promote", "tidy", "--json")).Current
	inForce(second, "2", "second")
	requirePrints(t, g, "plugin rollback tidy", first)
	inForce(first, "3", "first")
	requirePrints(t, g, "plugin list tidy", first, second)
}
