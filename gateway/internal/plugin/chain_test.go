package plugin

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const maskEmail = "mask {columns: {shop.*.email: redact}}"

var users = parseTable("shop.user id int key, name text, email varchar(99) null")

func TestWhatNoPluginTouchesIsNotCopied(t *testing.T) {
	for _, specs := range [][]Spec{nil, stockSpecs("filter {tables: other.x, ops: [delete]}"), stockSpecs("filter {ops: [insert]}")} {
		binding, in, out := must(load(t, Env{}, specs...).Bind(t.Context(), users)), batch(users, abi.Insert, "1|ann|a@b"), new(Result)
		must(0, binding.Process(t.Context(), txn, in, out))
		if binding.Output() != users || &out.Routed[0].Data[0] != &in.Data[0] {
			t.Errorf("%v made a copy", specs)
		}
		if wanted := len(specs) > 0 && specs[0].With["tables"] == nil; binding.Idle() == wanted {
			t.Errorf("%v: Idle is %v", specs, binding.Idle())
		}
	}
}

func TestOriginAndBatchFieldsCarryThrough(t *testing.T) {
	specs := stockSpecs("columns {drop: [name], rename: {id: n}, add: {region: eu}} | mask {key: k, columns: {shop.user.n: hash}}")
	binding := must(load(t, Env{}, specs...).Bind(t.Context(), users))
	if shape := binding.Output(); shape.Origin != users.Origin || !slices.Equal(shape.From, []int{-1, 2, -1}) {
		t.Errorf("origin %v, from %v", shape.Origin, shape.From)
	}
	in, raw, out := batch(users, abi.Insert, "1|ann|a@b"), batch(users, abi.Insert), new(Result)
	in.Subject, in.Index, in.Events, in.BinaryJSON = "x", []uint64{70}, []change.RowsEvent{{First: 70}}, map[string][]byte{"1": {5}}
	in.Cause = change.ByCascade
	raw.Raw, raw.Index = []byte("hello"), []uint64{71}
	must(0, errors.Join(binding.Process(t.Context(), txn, in, out), binding.Process(t.Context(), txn, raw, out)))
	want := *in
	want.Table, want.Data = binding.Output(), out.Routed[0].Data
	if !reflect.DeepEqual(out.Routed[0], want) || show(out)[1] != "#71 raw hello" {
		t.Errorf("got %+v", out.Routed)
	}
}

func TestACascadesStatementKeepsItsCauseAndItsComment(t *testing.T) {
	chain := load(t, Env{}, stockSpecs("mask {key: k, columns: {shop.user.name: hash}}")...)
	in := change.DDL{Kind: change.Statement, Name: nameOf(users), Origin: nameOf(users), SQL: "/* a note */", Cause: change.ByCascade}
	if out, keep, err := chain.DDL(t.Context(), in); out != in || !keep || err != nil {
		t.Errorf("got %+v, %v, %v", out, keep, err)
	}
}

func TestAnOutputsChainFollowsTheInstances(t *testing.T) {
	shared := must(load(t, Env{}, append(stockSpecs("route {subject: 'by.{row.ratio}'}"), faulty("halt", longLimits))...).Bind(t.Context(), orders))
	_, err := load(t, Env{}, stockSpecs("mask {columns: {shop.orders.ratio: null}}")...).BindAfter(t.Context(), shared)
	wantError(t, err, "route has already published the values of column ratio")

	own := must(load(t, Env{}, stockSpecs("route {subject: all}")...).BindAfter(t.Context(), shared))
	var parts, out Result
	for range 2 {
		parts.Reset()
		out.Reset()
		must(0, shared.Process(t.Context(), txn, batch(orders, abi.Insert, "a|NULL|1", "emit|NULL|2", "a|NULL|1"), &parts))
		must(0, own.ProcessParts(t.Context(), txn, parts.Routed, &out))
		if got := show(&out); !slices.Equal(got, []string{"by.2 #1 raw hello", "all #0 a|NULL|1", "all #1 emit|NULL|2", "all #2 a|NULL|1"}) {
			t.Errorf("got %q", got)
		}
	}
}

func TestConcurrentBatchesShareAPoolAndReuseResults(t *testing.T) {
	chain := load(t, Env{}, stockSpecs(maskEmail+" | filter {where: row.id != 3} | columns {add: {a: 1}}")...)
	binding := must(chain.Bind(t.Context(), users))
	var group sync.WaitGroup
	for worker := range 8 {
		group.Go(func() {
			var out Result
			var want []string
			for i := range 200 {
				if i%7 == 0 {
					out.Reset()
					want = nil
				}
				name := strings.Repeat(fmt.Sprint(worker), i)
				in := batch(users, abi.Delete, fmt.Sprintf("%d|%s|a@b", i%5, name))
				untouched := slices.Clone(in.Data)
				if i%5 != 3 {
					want = append(want, fmt.Sprintf("#0 %d|%s|***|1", i%5, name))
				}
				if err := binding.Process(t.Context(), txn, in, &out); err != nil || !slices.Equal(show(&out), want) || !slices.Equal(in.Data, untouched) {
					t.Errorf("got %v and %q, want %q", err, show(&out), want)
					return
				}
			}
		})
	}
	group.Wait()
	if n := len(chain.stages[0].idle); n > runtime.GOMAXPROCS(0) {
		t.Errorf("%d copies", n)
	}
}

func TestBindingsDoNotPileUp(t *testing.T) {
	specs := stockSpecs(maskEmail)
	specs[0].Limits.Memory = 16 << 20
	chain := load(t, Env{}, specs...)
	columns := "id int key, email text"
	for i := range 40 {
		columns += fmt.Sprintf(", column_number_%d text", i)
	}
	var out Result
	for i := range 1000 {
		table := parseTable(fmt.Sprintf("shop.t%d %s", i, columns))
		out.Reset()
		must(0, must(chain.Bind(t.Context(), table)).Process(t.Context(), txn, batch(table, abi.Insert, "1|a@b"+strings.Repeat("|", 40)), &out))
	}
	if n := len(chain.stages[0].idle[0].bindings); n >= 1000 || !strings.HasPrefix(show(&out)[0], "#0 1|***|") {
		t.Errorf("a copy holds %d bindings, and gave %q", n, show(&out))
	}
}

func TestUnusedCopiesAreClosed(t *testing.T) {
	chain := load(t, Env{}, assembly{Edits: "\x00"}.spec("halt"))
	s := chain.stages[0]
	for range 2 {
		must(command(t.Context(), chain, "a"))
		g := s.idle[0]
		if s.closeIdle(); g.module.IsClosed() {
			t.Fatal("a copy in use was closed")
		}
		if s.closeIdle(); !g.module.IsClosed() || len(s.idle) > 0 {
			t.Fatal("an unused copy was kept")
		}
	}
}

func TestModulesAreSharedAndReleased(t *testing.T) {
	spec := assembly{Edits: "\x00", Helper: "\x01"}.spec("halt")
	users := func() int {
		host.mu.Lock()
		defer host.mu.Unlock()
		if m := host.modules[sha256.Sum256(spec.Wasm)]; m != nil {
			return m.users
		}
		return -1
	}
	a, b := load(t, Env{}, spec), load(t, Env{}, spec)
	if _, err := host.Load(t.Context(), []Spec{spec, {}}, Env{}); err == nil || users() != 2 {
		t.Fatalf("after a failed load: %v, %d users", err, users())
	}
	a.Close()
	a.Close()
	must(command(t.Context(), b, "a"))
	b.Close()
	if _, err := b.Bind(t.Context(), orders); !errors.Is(err, errClosed) || users() != -1 {
		t.Errorf("after closing: %v, %d users", err, users())
	}
}

func TestCompiledCodeIsKeptOnDiskWithinALimit(t *testing.T) {
	dir := t.TempDir()
	compile := func(a assembly) []string {
		h := must(NewHost(dir))
		defer h.Close()
		must(h.Load(t.Context(), []Spec{a.spec("")}, Env{})).Close()
		return must(filepath.Glob(filepath.Join(dir, "*", "*")))
	}
	old, past := compile(assembly{})[0], time.Unix(1e9, 0)
	must(0, os.Chtimes(old, past, past))
	if compile(assembly{}); !must(os.Stat(old)).ModTime().Equal(past) {
		t.Error("a second host compiled the module again")
	}
	both := compile(assembly{Helper: "\x01"})
	trimCache(dir, must(os.Stat(old)).Size()*3/2)
	if left := must(filepath.Glob(filepath.Join(dir, "*", "*"))); len(both) != 2 || len(left) != 1 || left[0] == old {
		t.Errorf("of %q, trimming left %q", both, left)
	}
}

func TestABrokenCacheCostsOnlyACompilation(t *testing.T) {
	for name, breakFile := range map[string]func(path string) error{
		"empty":       func(path string) error { return os.Truncate(path, 0) },
		"cut short":   func(path string) error { return os.Truncate(path, 20) },
		"overwritten": func(path string) error { return os.WriteFile(path, make([]byte, 100), 0o600) },
		"removed":     func(path string) error { return os.RemoveAll(filepath.Dir(path)) },
	} {
		dir, specs := t.TempDir(), []Spec{assembly{}.spec("")}
		h := must(NewHost(dir))
		defer h.Close()
		must(h.Load(t.Context(), specs, Env{})).Close()
		must(0, breakFile(must(filepath.Glob(filepath.Join(dir, "*", "*")))[0]))
		if chain, err := h.Load(t.Context(), specs, Env{}); err != nil {
			t.Errorf("%s: %v", name, err)
		} else {
			chain.Close()
		}
	}
}

func BenchmarkProcess(b *testing.B) {
	const rows = 100
	table := parseTable("db.t id int key, k int, c char(120), pad char(60)")
	in := batch(table, abi.Insert, slices.Repeat([]string{"1|2|" + strings.Repeat("c", 119) + "|" + strings.Repeat("p", 59)}, rows)...)
	for _, text := range []string{
		"mask {columns: {db.t.c: redact}}", "mask {key: k, columns: {db.t.c: hash}}", "mask {columns: {db.other.c: redact}}",
		"filter {where: row.k > 1}", "filter {where: row.k > 1.5}", "columns {drop: [pad]}", "route {subject: 'a.{row.k}'}", "merge {tables: db.t, into: a.b}",
	} {
		b.Run(text, func(b *testing.B) {
			binding, out := must(load(b, Env{}, stockSpecs(text)...).Bind(b.Context(), table)), new(Result)
			b.ReportAllocs()
			for b.Loop() {
				out.Reset()
				must(0, binding.Process(b.Context(), txn, in, out))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows), "ns/row")
		})
	}
}

func BenchmarkBind(b *testing.B) {
	chain, columns := load(b, Env{}, stockSpecs(maskEmail)...), "email text"
	for i := range 19 {
		columns += fmt.Sprintf(", column_%d text", i)
	}
	for _, name := range []string{"shop.masked", "other.unmasked"} {
		b.Run(name, func(b *testing.B) {
			for table := parseTable(name + " " + columns); b.Loop(); {
				must(chain.Bind(b.Context(), table))
			}
		})
	}
}
