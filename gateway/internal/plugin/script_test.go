package plugin

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/script"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// keepEngine saves each test from compiling the engine again.
var keepEngine = sync.OnceFunc(func() { must(host.acquire(context.Background(), script.Engine, engineDigest())) })

func scriptSpec(code string) Spec {
	keepEngine()
	return Spec{Plugin: conf.Plugin{Use: "tidy.ts", OnError: "skip", Limits: longLimits}, Wasm: script.FromText("tidy.ts", code)}
}

// runScript returns the published shape, if that is new, and then what show gives.
func runScript(t *testing.T, spec Spec, table string, op abi.Op, changes ...string) (lines []string) {
	t.Helper()
	in := parseTable(table)
	b, err := load(t, Env{}, spec).Bind(t.Context(), in)
	if err != nil {
		return []string{err.Error()}
	}
	if b.Output() != in {
		lines = append(lines, showTable(b.Output()))
	}
	var out Result
	if err := b.Process(t.Context(), txn, batch(in, op, changes...), &out); err != nil {
		t.Fatal(err)
	}
	return append(lines, showAs(op, &out)...)
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestScripts(t *testing.T) {
	const user = "shop.user id int key, email varchar(20) null"
	const domain = `export const tables = 'shop\\.user';
		export const columns = { add: { domain: 'varchar(255)' } };
		export default function (change: Change) {
		  if (change.after?.email) change.after.domain = change.after.email.split('@')[1];
		}`
	const withDomain = user + ", domain varchar(255) null"
	for name, c := range map[string]struct {
		code, table   string
		op            abi.Op
		changes, want []string
	}{
		"an added column": {domain, user, abi.Insert, []string{"1|a@b.c", "2|NULL", "3|nobody"},
			[]string{withDomain, "#0 1|a@b.c|b.c", "#1 2|NULL|NULL", "#2 3|nobody|NULL"}},
		"is absent where what it comes from is": {domain, user, abi.Update, []string{"1|_ => 2|_", "1|_ => _|NULL"},
			[]string{withDomain, "#0 1|_|NULL => 2|_|_", "#1 1|_|NULL => _|NULL|NULL"}},
		"another table": {domain, "shop.book id int key, email text", abi.Insert, []string{"1|a@b"}, []string{"#0 1|a@b"}},
		"CommonJS": {`module.exports = (c) => { c.after.email = 'x' }; module.exports.columns = { rename: { email: 'mail' } }`, user, abi.Insert, []string{"1|a"},
			[]string{"shop.user id int key, mail varchar(20) null", "#0 1|x"}},
		"an object beside named exports": {`export default { bind() {} }; export const columns = { drop: ['email'] }`, user, abi.Insert, []string{"1|a"}, []string{"shop.user id int key", "#0 1"}},
		"a rejection among others": {`const quiet = async () => { await 0; await Promise.reject(1).catch(() => {}) }
			export default async c => { quiet(); if (c.after.id === 1) throw 'own'; if (c.after.id === 2) Promise.reject('stray'); if (c.after.id === 3) await new Promise(() => {}) }`,
			user, abi.Insert, []string{"1|a", "2|b", "3|c", "4|d"},
			[]string{"#3 4|d", "#0 failed in tidy: own", "#1 failed in tidy: stray", "#2 failed in tidy: TypeError: the function awaits something that never happens"}},
		"a misspelt column": {`export default c => { c.after.email = c.after.id > 1 ? c.after.emial : c.after.emial ?? null }`, user, abi.Insert, []string{"1|a", "2|b"},
			[]string{"#0 1|NULL", "#1 failed in tidy: tidy.ts:1: TypeError: column email is given the value of a column that the table lacks: correct that name, or write ?? null after it"}},
		"a generator": {`export default function* (c) { c.drop() }`, user, abi.Insert, []string{"1|a"},
			[]string{"#0 failed in tidy: TypeError: the function is a generator, so it does not run: to make several rows, export split"}},
		"a source map of its own": {"export default () => {\n throw Error('x') }\n//# sourceMappingURL=data:application/json,{\"version\":3,\"sources\":[\"other.ts\"],\"mappings\":\"AAAA;AAAA\"}",
			user, abi.Insert, []string{"1|a"}, []string{"#0 failed in tidy: tidy.ts:2: x"}},
		"a dropped change need not fit": {`export const columns = { retype: { email: 'char(1)', id: 'varchar(9) null' } }; export default c => c.after.email.length > 1 && c.drop()`, user, abi.Insert,
			[]string{"1|long", "2|b"}, []string{"shop.user id varchar(9) null key, email char(1) null", "#1 2|b"}},
		"an absent value from the other image": {`export const columns = { add: { old: 'text' } }; export default c => { c.after.old = c.before.email }`, user, abi.Update,
			[]string{"1|_ => 1|b"}, []string{user + ", old text null", "#0 1|_|_ => 1|b|_"}},
		"an absent value that the script does not use": {`export const columns = { add: { old: 'text' }, retype: { id: 'bigint' } }; export default c => console.log(c.after)`, user, abi.Update,
			[]string{"1|a => _|NULL"}, []string{"shop.user id bigint key, email varchar(20) null, old text null", "#0 1|a|NULL => _|NULL|NULL"}},
		"an initial object": {`export const bind = t => t.add('ids', 'json', []); export default c => c.after.ids.push(c.after.id)`, user, abi.Insert,
			[]string{"1|a", "2|b"}, []string{user + ", ids json null", "#0 1|a|[1]", "#1 2|b|[2]"}},
		"split rows that share an object": {`export const columns = { key: ['id'] }; export function* split(row) { for (const id of [1, 2]) { row.doc.n = id; yield { id, doc: row.doc } } }`,
			"s.t id int key, doc json", abi.Insert, []string{"0|{}"}, []string{`#0 1|{"n": 1}`, `#0 2|{"n": 2}`}},
		"any letter case": {`export default c => { c.after.EMAIL = c.after.Email + '!' }`, user, abi.Insert, []string{"1|a"}, []string{"#0 1|a!"}},
		"a row is an object": {`export default c => c.emit('', [Object.keys(c.after), {...c.after}, 'email' in c.after, JSON.stringify(c)])`, user, abi.Insert, []string{"1|_"},
			[]string{"#0 1|_", `#0 raw [["id"],{"id":1},false,"{\"op\":\"insert\",\"schema\":\"shop\",\"table\":\"user\",\"after\":{\"id\":1}}"]`}},
		"a new row": {`export default c => { c.after = c.after.id > 1 ? { id: 2 } : { ...c.after, email: 'x' } }`, user, abi.Insert, []string{"1|a", "2|b"},
			[]string{"#0 1|x", "#1 failed in tidy: tidy.ts:1: TypeError: the new row lacks column email: give it a value, or list it under drop in `export const columns`"}},
		"a returned copy": {`export default c => ({ ...c, after: { email: 'x' } })`, user, abi.Insert, []string{"1|a"},
			[]string{"#0 failed in tidy: TypeError: the function returned a copy of the change, which edits nothing: assign to change.before and change.after"}},
		"an undeclared column": {"export default ({ after: row }) => { let n = row.id\n  row.domian = n }", user, abi.Insert, []string{"1|a"},
			[]string{"#0 failed in tidy: tidy.ts:2: TypeError: there is no column domian: correct the name, or list it under add in `export const columns`"}},
		"a soft delete": {`export default c => { if (c.after.email === null) c.op = 'delete' }`, user, abi.Update, []string{"1|a => 1|NULL", "2|a => 2|b"},
			[]string{"delete #0 1|a", "#1 2|a => 2|b"}},
		"async": {"export default async c => { await 1; c.after.email = 'late'\n if (c.after.id > 1) throw new Error('no') }", user, abi.Insert, []string{"1|a", "2|b", "1|c"},
			[]string{"#0 1|late", "#2 1|late", "#1 failed in tidy: tidy.ts:2: no"}},
		"the clock": {`export default c => c.emit('', [Date.now(), c.txn.time, c.txn.id, c.txn.source])`, user, abi.Insert, []string{"1|a"},
			[]string{"#0 1|a", `#0 raw [1800000000000,"2027-01-15T08:00:00.000Z","binlog.000001:4","shop"]`}},
		"an earlier row": {`let last; export default c => { const was = last; last = c.after; if (was) was.email = 'x' }`, user, abi.Insert, []string{"1|a", "2|b"},
			[]string{"#0 1|a", "#1 failed in tidy: tidy.ts:1: TypeError: only the rows of the change at hand can be assigned to"}},
		"kept changes stay apart": {`const seen = new WeakSet, kept = []
			export default c => { const { id } = c.after; c.emit('', [seen.has(c.after), c.op, c.rows.length, c.after.email, kept.map(row => row.id)])
			  if (id === 1) seen.add(c.after); if (id === 2) kept.push(c.after); if (id === 3) c.rows.pop(); if (id === 4) c.op = 'delete'; if (id === 5) c.after.email = 'x'; c.drop() }`,
			user, abi.Insert, []string{"1|a", "2|b", "3|c", "4|d", "5|e", "6|f"},
			[]string{`#0 raw [false,"insert",1,"a",[]]`, `#1 raw [false,"insert",1,"b",[]]`, `#2 raw [false,"insert",1,"c",[2]]`,
				`#3 raw [false,"insert",1,"d",[2]]`, `#4 raw [false,"insert",1,"e",[2]]`, `#5 raw [false,"insert",1,"f",[2]]`}},
		"only a shape": {`export const columns = { retype: { id: 'BIGINT' }, rename: { email: 'mail' }, drop: ['x'] }`, user + ", x int", abi.Update, []string{"1|a|5 => 2|b|5"},
			[]string{"shop.user id bigint key, mail varchar(20) null", "#0 1|a => 2|b"}},
		"a shadow copy": {`export const tables = 'shop\\.user', columns = { drop: ['email'] }`, "shop._user_gho id int key, email text", abi.Insert, []string{"1|a"},
			[]string{"shop._user_gho id int key", "#0 1"}},
		"a dropped key": {`export const columns = { drop: ['id'] }`, user, abi.Insert, nil,
			[]string{"plugin tidy on shop.user: column id is part of the key, and cannot be dropped: give another key in `export const columns`"}},
		"a bad type": {`export const columns = { add: { n: 'string' } }`, user, abi.Insert, nil,
			[]string{"plugin tidy on shop.user: TypeError: the type of column n, string, is not valid: write it as in MySQL, such as varchar(255), int unsigned not null or json"}},
		"text that holds JSON": {`export const columns = { retype: { doc: 'json' } }; export default c => { if (c.after.doc?.n) c.after.doc.n++ }`, "s.t doc text null", abi.Insert,
			[]string{`{"n":1}`, "null", `{"b":1.0,"2":1e2}`}, []string{"s.t doc json null", `#0 {"n": 2}`, "#1 null", `#2 {"b":1.0,"2":1e2}`}},
		"a column that is not read": {`export const reads = ['id']; export default c => c.after.email`, user, abi.Insert, []string{"1|a"},
			[]string{"#0 failed in tidy: tidy.ts:1: TypeError: column email is not among those that the script reads: add it to `export const reads`"}},
		"a hidden call to route": {`export default c => c['rou' + 'te']('a')`, user, abi.Insert, []string{"1|a"},
			[]string{"#0 failed in tidy: tidy.ts:1: TypeError: Sluice did not see that this script routes, copies or emits: add `export const exposes = true` to it"}},
		"several rows": {`export const into = 'shop.tag', columns = { add: { tag: 'char(1) not null' }, drop: ['tags'], key: ['id', 'tag'] };
			export const split = row => row.tags?.map(tag => ({ ...row, tag }))`, "shop.book id int key, tags json null", abi.Update,
			[]string{`1|["a", "b"] => 1|["b", "c"]`, `2|NULL => 2|["d"]`},
			[]string{"shop.tag id int key, tag char(1) key", "delete #0 1|a", "insert #0 1|c", "insert #1 2|d"}},
		"text helpers": {`export default c => c.emit('', [btoa('a\xffbc'), atob('Yf9iYw=='), new TextDecoder().decode(new TextEncoder().encode('x书').subarray(1)), sluice.token('a.b 书')])`,
			user, abi.Insert, []string{"1|a"}, []string{"#0 1|a", `#0 raw ["Yf9iYw==","aÿbc","书","a%2Eb%20书"]`}},
	} {
		t.Run(name, func(t *testing.T) {
			wantLines(t, runScript(t, scriptSpec(c.code), c.table, c.op, c.changes...), c.want...)
		})
	}
}

func TestScriptValues(t *testing.T) {
	const longJSON = `{"big": 12345678901234567890, "long": 0.1234567890123456789012, "__proto__": 1, "n": 1}`
	// Each case is a type, a value, a statement on row.v, and the result or a part of the error.
	for _, c := range [][4]string{
		{"bigint", "9007199254740993", "row.v += 1n", "9007199254740994"},
		{"bigint", "1", "row.v = 2 ** 53", "error: a bigint, since"},
		{"bigint", "1", "row.v = 2n ** 63n", "error: to 9223372036854775807"},
		{"int", "1", "row.v += 0.5", "error: a whole number"},
		{"int", "1", "row.v = '2'", "error: cannot hold this string"},
		{"int", "1", "row.v = null", "error: NOT NULL"},
		{"int", "1", "row.v = undefined", "error: NOT NULL"},
		{"tinyint", "127", "row.v++", "error: from -128 to 127"},
		{"tinyint", "0", "row.v = true; row.v += 1", "2"},
		{"bit(53)", "9007199254740990", "row.v += 1", "9007199254740991"},
		{"bit(54)", "1", "row.v += 1n", "2"},
		{"bit(2)", "3", "row.v += 1", "error: from 0 to 3"},
		{"float", "0.1", "row.v *= 2", "0.2"},
		{"float", "1", "row.v /= 3", "error: Math.fround"},
		{"float", "1", "row.v = 1e39", "error: Math.fround"},
		{"double", "1", "row.v /= 0", "error: a finite number"},
		{"double", "1", "row.v = 2n ** 53n + 1n", "error: a finite number"},
		{"decimal(5,2)", "1.50", "row.v = -7; row.v += '0'", "-7.00"},
		{"decimal(5,2)", "1.50", "row.v = 0.1 + 0.2", "error: at most 2 digits after"},
		{"decimal(5,2)", "1.50", "row.v = '1000'", "error: at most 3 digits before"},
		{"varchar(2)", "a", "row.v = '书🙂'", "书🙂"},
		{"varchar(2)", "a", "row.v = 'abc'", "error: at most 2 characters"},
		{"varchar(9)", "🙂", "row.v = row.v[0]", "error: half of one"},
		{"varchar(9)", "a", "row.v = 1", "error: cannot hold this number"},
		{"text", "a", "row.v = '书'.repeat(21846)", "error: at most 65535 bytes"},
		{"enum('a','it''s')", "a", `row.v = "it's"`, "it's"},
		{"enum('a','b')", "a", "row.v = 'c'", "error: one of its labels"},
		{"blob", "abc", "row.v[0]++", "bbc"},
		{"blob", "abc", "row.v = 'abc'", "error: a Uint8Array"},
		{"date", "2024-02-29", "row.v = row.v.replace('4', '5')", "error: a date"},
		{"date", "0000-00-00", "row.v = row.v", "0000-00-00"},
		{"time(2)", "00:00:00.00", "row.v = '-838:00:00.5'", "-838:00:00.50"},
		{"datetime", "2026-01-01 00:00:00", "row.v = new Date(1000)", "1970-01-01 00:00:01"},
		{"timestamp", "2026-01-01T00:00:00Z", "row.v = new Date(1001)", "error: make it timestamp(3)"},
		{"json", `{"b":1.0,  "1":"\u0041"}`, "void row.v.b", `{"b":1.0,  "1":"\u0041"}`},
		{"json", "null", "row.v = row.v", "null"},
		{"json", `{"a": [1]}`, "row.v.a.push('x')", `{"a": [1, "x"]}`},
		{"json", "1", "row.v = {}; row.v.later = 2n", `{"later": 2}`},
		{"json", longJSON, "row.v.n++", strings.Replace(longJSON, `"n": 1`, `"n": 2`, 1)},
		{"json", `{"a": 1.0, "b": [1e20, 1.50, -0.0], "n": 1.0}`, "row.v.n++", `{"a": 1.0, "b": [1e20, 1.50, -0.0], "n": 2}`},
		{"json", `["1", "\"1.0"]`, "row.v[0] = 1n", `[1, "\"1.0"]`},
		{"json", `[0.0000001, 1]`, "row.v[1]++", `[0.0000001, 2]`},
		{"json", `[-0, 1]`, "row.v[1]++", `[-0, 2]`},
		{"json", "{}", "row.v.at = new Date(NaN)", "error: JSON has no such Date"},
		{"json", "{}", "row.v.s = '🙂'[0]", "error: half of a character"},
		{"json", "{}", "row.v = [0, 1, 2, 3].map((n) => new Uint8Array(n).fill(255))", `["", "/w==", "//8=", "////"]`},
		{"timestamp", "2026-01-01T00:00:00Z", "row.v = '1900-01-01 00:00:00'", "error: from 1970"},
		{"timestamp", "0000-00-00T00:00:00Z", "row.v = row.v", "0000-00-00T00:00:00Z"},
		{"double(5,2)", "1", "row.v = 1.005", "error: at most 5 digits"},
		{"json", "{}", "row.v.n = NaN", "error: JSON has no NaN"},
		{"json", "{}", "row.v = new Map()", "error: JSON has no such Map"},
		{"json", "{}", "row.v.self = row.v", "error: stack overflow"},
	} {
		got := runScript(t, scriptSpec("export default ({ after: row }) => { "+c[2]+" }"), "s.t v "+c[0], abi.Insert, c[1])[0]
		part, fails := strings.CutPrefix(c[3], "error: ")
		if fails && (!strings.Contains(got, part) || !strings.Contains(got, "column v is "+c[0])) || !fails && got != "#0 "+c[3] {
			t.Errorf("%s %s after %s: got %s, want %s", c[0], c[1], c[2], got, c[3])
		}
	}
}

func TestScriptPastALimitFailsOnlyItsRow(t *testing.T) {
	for name, c := range map[string]struct {
		statement, want string
		time            time.Duration
	}{
		"a loop":      {"for (;;) Math.abs(1)", "it ran past its time limit of 300ms (limits.time), at tidy.ts:3", 300 * time.Millisecond},
		"a bare loop": {"for (;;) {}", "it ran past its time limit of 300ms (limits.time), at tidy.ts:", 300 * time.Millisecond},
		"recursion":   {"(function f() { f() })()", "tidy.ts:3:", time.Minute},
		"a hoard":     {"for (;;) try { hoard.push(new Uint8Array(1e5)) } catch {}", "it needs more than its memory limit of 16 MiB (limits.memory), at tidy.ts:3", time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			spec := scriptSpec("const hoard = [];\nexport default (c) => { if (c.after.id === 2)\n" + c.statement + "\nc.after.id *= 10 }")
			spec.Limits = conf.Limits{Time: c.time, Memory: 16 << 20}
			got := runScript(t, spec, "s.t id int key", abi.Insert, "1", "2", "3")
			if wantLines(t, got[:2], "#0 10", "#2 30"); !strings.HasPrefix(got[2], "#1 failed in tidy: "+c.want) {
				t.Errorf("got %s, want %s", got[2], c.want)
			}
		})
	}
}

func TestAFullCacheFailsNoRow(t *testing.T) {
	spec := scriptSpec(`const cache = []; export default (c) => { cache.push(new Uint8Array(1 << 20)) }`)
	spec.Limits.Memory = 8 << 20
	table := parseTable("s.t id int")
	b := must(load(t, Env{}, spec).Bind(t.Context(), table))
	for range 20 {
		var out Result
		if err := b.Process(t.Context(), txn, batch(table, abi.Insert, "1"), &out); err != nil {
			t.Fatal(err)
		}
		wantLines(t, show(&out), "#0 1")
	}
}

func TestScriptWithLargeValues(t *testing.T) {
	large := strings.Repeat("x", 3<<20)
	spec := scriptSpec(`export default (c) => { if (c.after.id > 1) return; c.emit('a', c.after.body); c.emit('b', c.after.body); c.drop() }`)
	// Wherever the memory ends, the large row is not published and the next one is.
	for spec.Limits.Memory = 12 << 20; spec.Limits.Memory <= 24<<20; spec.Limits.Memory += 2 << 20 {
		got := runScript(t, spec, "s.t id int, body longblob", abi.Insert, "1|"+large, "2|y")
		if !slices.Contains(got, "#1 2|y") || slices.Contains(got, "#0 1|"+large) {
			t.Errorf("with %d bytes: got %.80q", spec.Limits.Memory, got)
		}
	}

	// A blob that is only read is not sent back.
	spec = scriptSpec(`export default (c) => { c.after.id = c.after.body.length }`)
	spec.Limits.Output = 1 << 20
	if got := runScript(t, spec, "s.t id int, body longblob", abi.Insert, "1|"+large); got[0] != "#0 3145728|"+large {
		t.Errorf("got %.80q", got)
	}
}

func TestScriptFreesWhatItMakes(t *testing.T) {
	spec := scriptSpec(`export const columns = { add: { n: 'int' } };
		export default (c) => { const cycle = { c, big: new Array(200).fill(c.after.doc), gone: c.after.gone }; cycle.self = c.after.doc.self = cycle; delete c.after.doc.self; c.after.n = 1 }`)
	spec.Limits.Memory = 4 << 20
	table := parseTable("s.t doc json, gone int")
	b := must(load(t, Env{}, spec).Bind(t.Context(), table))
	in := batch(table, abi.Insert, slices.Repeat([]string{"{}|_"}, 500)...)
	first := b.steps[0].stage.idle[0]
	for range 60 {
		var out Result
		if err := b.Process(t.Context(), txn, in, &out); err != nil || len(out.Failed) > 0 || first.broken {
			t.Fatal("the copy ran out of memory: ", err, out.Failed)
		}
	}
}

func TestScriptIsRefused(t *testing.T) {
	for code, want := range map[string]string{
		"export default (c) => {\n  let x = ; }":                   `tidy.ts:2:11: Unexpected ";"`,
		"\nthrow new RangeError('early'); export default () => {}": "tidy.ts:2: RangeError: early",
		"const f = () => {}":                                       "the script does nothing",
		"export const table = 'a'; export default () => {}":        "the export table is not known: use default, tables",
		"export const tables = /a/; export default () => {}":       "the export tables must be a pattern in a string",
		"export const tables = 'a('; export default () => {}":      "the pattern a( is not valid RE2",
		"export const tables = []; export default () => {}":        "a list of one or more",
		"export default class {}":                                  "the export default must be a function",
		"await 1; export default () => {}":                         "tidy.ts:1:1: await cannot be used at the top level",
		"export const columns = { remove: ['a'] }":                 "the export columns.remove is not known: use add, drop",
		"import x from '/etc/hostname'; export default () => x":    "tidy.ts:1:15: this script has no folder to import from",
		"export default () => /(?<a>.)(?<a>.)/":                    "tidy.ts:1:",
		"export default () => " + strings.Repeat("[", 1<<20):       "nested too deeply",
	} {
		_, err := host.Load(t.Context(), []Spec{scriptSpec(code)}, Env{})
		wantError(t, err, want)
	}
}

func TestCheckRunsAScriptsTopLevel(t *testing.T) {
	for code, want := range map[string]string{
		"export function transform() {}":                                  "the script does nothing",
		"export default () => {}":                                         "",
		"const name = sluice.with.column.trim(); export default () => {}": "",
	} {
		if err := host.Check(t.Context(), scriptSpec(code).Wasm); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", code, err, want)
		}
	}
}

func TestInlineScript(t *testing.T) {
	spec := stockSpecs(`script {tables: 's\.a', code: 'export default (c) => c.drop()'}`)[0]
	wantLines(t, runScript(t, spec, "s.a id int", abi.Insert, "1"))
	wantLines(t, runScript(t, spec, "s.b id int", abi.Insert, "1"), "#0 1")
	wantLines(t, host.PublicKeys(t.Context(), Spec{Plugin: conf.Plugin{Use: "script"}}), "code", "tables", "optional", "reveal")

	file := scriptSpec(`export default (c) => c.drop()`)
	file.With = map[string]any{"tables": `s\.a`}
	wantLines(t, runScript(t, file, "s.a id int", abi.Insert, "1"))
	wantLines(t, runScript(t, file, "s.b id int", abi.Insert, "1"), "#0 1")

	_, err := host.Load(t.Context(), stockSpecs(`script {table: 's\.a', code: 'export default (c) => c.drop()'}`), Env{})
	wantError(t, err, `unknown key "table"`)
	_, err = host.Load(t.Context(), stockSpecs(`script {}`), Env{})
	wantError(t, err, "set with.code")
}

func TestScriptLogsAndErrorsNameTheirLine(t *testing.T) {
	var log bytes.Buffer
	spec := scriptSpec("type Unused = {\n};\nfunction check(id) {\n  throw new Error('row ' + id) }\nexport default (c) => {\n  console.warn('saw\\0 bundle:1:1', c.after);\n  check(c.after.id) }")
	table := parseTable("s.t id bigint")
	b := must(load(t, Env{Log: slog.New(slog.NewTextHandler(&log, nil)), OnRowError: func(*Error) {}}, spec).Bind(t.Context(), table))
	var out Result
	if err := b.Process(t.Context(), txn, batch(table, abi.Insert, "77"), &out); err != nil {
		t.Fatal(err)
	}
	wantLines(t, show(&out), "#0 failed in tidy: tidy.ts:4: row 77\n\tcalled from tidy.ts:7")
	if public := out.Failed[0].Err.Error(); !strings.Contains(public, "error at tidy.ts:4") || strings.Contains(public, "77") {
		t.Errorf("the error that is safe to log is %s", public)
	}
	if want := `level=WARN msg="tidy.ts:6: saw� bundle:1:1 {\"id\":77}"`; !strings.Contains(log.String(), want) {
		t.Errorf("the log has %s, want %s", &log, want)
	}
}

func TestMaskAfterAScriptThatEmits(t *testing.T) {
	mask := stockSpecs(`mask {columns: {s.t.email: redact}}`)[0]
	table := parseTable("s.t id int key, email text")
	_, err := load(t, Env{}, scriptSpec(`export default c => c.emit('', c.after)`), mask).Bind(t.Context(), table)
	wantError(t, err, "tidy has already published the values of column email")
	if _, err := load(t, Env{}, scriptSpec(`export const reads = ['id']; export default c => c.emit('', c.after)`), mask).Bind(t.Context(), table); err != nil {
		t.Error(err)
	}
}

func TestARetypedColumnIsNotHidden(t *testing.T) {
	retype := scriptSpec(`export const columns = { drop: ['secret'], retype: { email: 'text' }, rename: { email: 'mail' } }`)
	table := parseTable("s.t id int key, email varchar(9), secret text")
	wantLines(t, must(load(t, Env{}, retype).Bind(t.Context(), table)).Hidden(), "secret")
	_, err := load(t, Env{}, retype, stockSpecs(`mask {columns: {s.*.email: redact}}`)[0]).Bind(t.Context(), table)
	wantError(t, err, "column mail was renamed from email, which is hidden")
}
