package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func (b *pluginBench) metric(name string) float64 {
	_, page := b.Get("/metrics")
	found := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (\S+)$`).FindStringSubmatch(page)
	if found == nil {
		b.t.Fatalf("there is no metric %s", name)
	}
	value, err := strconv.ParseFloat(found[1], 64)
	requireNoError(b.t, err)
	return value
}

func (b *pluginBench) dumpThread() (id int) {
	requireNoError(b.t, b.db.DB().QueryRow("SELECT MAX(id) FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'").Scan(&id))
	return id
}

func TestSwapsUnderLoad(t *testing.T) {
	b, swaps, written := newPluginBench(t), 24, 0
	if os.Getenv("SLUICE_TEST_ALL") == "1" {
		swaps = 200
	}
	b.Env = []string{"GOGC=25"} // so that resident memory follows what is in use
	b.Write("stamp.wasm", b.stamps[1])
	b.define("shop", "plugins: [{use: ../stamp.wasm, limits: {time: 1m}}]")
	b.begin()
	thread, resident := b.dumpThread(), []float64{}
	for swap := 1; swap <= swaps; swap++ {
		b.Write("stamp.wasm", b.stamps[1+swap%2])
		b.Await("the swap", func() bool {
			b.insert(written+1, written+20, "''")
			written += 20
			return strings.Count(b.Log(), "reloaded") >= swap
		})
		resident = append(resident, b.metric("process_resident_memory_bytes")/(1<<20))
	}
	rows, changes := b.requireEachOnce(written), 0
	for i, r := range rows[1:] {
		if differs := r.chain != rows[i].chain; differs != (r.Stamp != rows[i].Stamp) || differs && r.txn == rows[i].txn {
			t.Fatalf("%+v follows %+v", r, rows[i])
		} else if differs {
			changes++
		}
	}
	if changes < swaps/2 || b.dumpThread() != thread || b.metric("sluice_plugin_custom_total") != float64(written) {
		t.Errorf("%d changes of chain, dump thread %d after %d, %v of %d rows counted", changes, b.dumpThread(), thread, b.metric("sluice_plugin_custom_total"), written)
	}
	// A chain that was kept would hold over 10 MiB.
	early, late := max(resident[2], resident[3], resident[4]), min(resident[swaps-3], resident[swaps-2], resident[swaps-1])
	if t.Logf("%d rows; %.0f MiB early and %.0f MiB late", written, early, late); late > early+100 {
		t.Errorf("memory grew: %.0f", resident)
	}
}

func TestWaysOfChangingFiles(t *testing.T) {
	b := newPluginBench(t)
	path := func(name string) string { return filepath.Join(b.Dir, name) }
	link := func(target, name string) {
		requireNoError(t, os.Symlink(target, path("link")))
		requireNoError(t, os.Rename(path("link"), path(name)))
	}
	b.define("shop", "plugins: [{use: ../plugins/stamp.wasm}]")
	b.Start()
	b.WaitLog("nor a readable .wasm file")
	b.Write("volume/..1/stamp.wasm", b.stamps[1][:100_000])
	link("..1", "volume/..data")
	link("..data/stamp.wasm", "volume/stamp.wasm")
	link("volume", "plugins")
	b.Await("the half-written module's refusal", func() bool { return strings.Count(b.Log(), "halted") > 1 })
	requireNoError(t, os.WriteFile(path("volume/..1/stamp.wasm"), []byte(b.stamps[1]), 0o600))
	b.WaitReady("")
	b.js = gateway.Connect(t, b.NATS)
	b.insert(1, 1, "''")
	b.requireStamps("shop", "1:1")

	b.Write("volume/..2/stamp.wasm", b.stamps[2])
	b.reload(func() { link("..2", "volume/..data") }) // as Kubernetes does
	b.Write("volume/..2/stamp.wasm", "not a module")
	b.WaitLog("the old one keeps running")
	b.insert(2, 2, "''")
	b.requireStamps("shop", "1:1 2:2")

	b.Write("release/stamp.wasm", b.stamps[1])
	b.reload(func() { link("release", "plugins") })
	b.insert(3, 3, "''")
	b.requireStamps("shop", "1:1 2:2 3:1")

	b.define("other")
	b.WaitReady("other")
	b.reload(func() { // as an editor does
		requireNoError(t, os.Link(path("instances/shop.yaml"), path("instances/shop.yaml~")))
		b.define("shop")
	})
	b.insert(4, 4, "''")
	b.requireStamps("shop", "1:1 2:2 3:1 4:")
	b.requireStamps("other", "4:")
	requireNoError(t, os.Remove(path("instances/other.yaml")))
	b.Await("the instance to go", func() bool { code, _ := b.Get("/readyz/other"); return code == http.StatusNotFound })
}

func TestCutTransactionsAndTheirChains(t *testing.T) {
	const count = 4000
	b := newPluginBench(t)
	b.Write("stamp.wasm", b.stamps[1])
	b.define("shop", "plugins: [{use: ../stamp.wasm, limits: {time: 1m}}]")
	b.begin()
	b.insert(1, count, "IF(id = 3000, 'fail', REPEAT('x', 500))")
	b.WaitLog("it reported an error")
	b.Stop()
	b.Write("stamp.wasm", b.stamps[2])
	b.StartReady()
	// The old chain is tried first. Only its failure hands the rest to the new one.
	if rows := b.requireEachOnce(count); rows[0].Stamp != "1" || rows[2999].Stamp != "2" {
		t.Errorf("the transaction went from %+v to %+v", rows[0], rows[2999])
	}

	b.reload(func() { b.Write("stamp.wasm", b.stamps[1]) })
	halts := strings.Count(b.Log(), "it reported an error")
	b.insert(count+1, 2*count, "IF(id = 7000, 'fail', REPEAT('x', 500))")
	b.Await("a halt", func() bool { return strings.Count(b.Log(), "it reported an error") > halts })
	b.Write("stamp.wasm", b.stamps[2])
	b.requireEachOnce(2 * count)
}
