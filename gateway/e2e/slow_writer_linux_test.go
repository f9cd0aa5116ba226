package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

func TestHalfAnInstanceFileIsNotPutInForce(t *testing.T) {
	b := newPluginBench(t)
	chain := "plugins: [" + maskOf("shop.t.note: redact") + "]"
	b.define("shop", chain)
	b.begin()
	file, err := os.Create(filepath.Join(b.Dir, "instances", "shop.yaml"))
	requireNoError(t, err)
	write := func(text string) {
		_, err := file.WriteString(text)
		requireNoError(t, err)
	}
	write("source: {url: '" + b.db.URL() + "'}\noriginal_sql: true\n")
	b.WaitLog("is still open for writing")
	b.define("other")
	b.WaitReady("other")
	b.insert(1, 1, "'private'")
	b.requireHidden("shop", "cdc.shop", `"note":"***"`)

	b.reload(func() {
		write(chain)
		requireNoError(t, file.Close())
	})
	b.insert(2, 2, "'private'")
	b.requireHidden("shop", "cdc.shop", `"id":2,"note":"***"`)
}
