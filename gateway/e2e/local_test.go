package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestCommandsFindTheGatewayInTheirFolder(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	g := gateway.New(t)
	g.StartReady()
	g.Write("shop.yaml", "source: "+db.URL())
	d := newDesk(t)
	d.dir = g.Dir

	d.expect("sluice instance apply shop.yaml", "revision 1.*exit 0")
	g.WaitReady("shop")
	db.Exec(t, shopT+"INSERT shop.t VALUES (1)")
	d.expect("timeout 60 sluice tail --from-start --count 3", "^following shop\n.*insert +shop.t .*exit 0")
	d.expect("cd ..; timeout 60 sluice tail --from-start --count 1 --data-dir "+g.Dir+"/data", "^following shop\n.*exit 0")

	d.expect("sluice snapshot start shop.t --wait; sluice verify shop.t", "done, 1 row\n.*: 1 row, all match\nexit 0")

	token, err := os.ReadFile(filepath.Join(g.Dir, "data", "api-token"))
	requireNoError(t, err)
	d.expect("sluice token --json", `^\{"token":"`+strings.TrimSpace(string(token))+`"\}\nexit 0`)
	d.expect("sluice instance delete shop --json", `^\{"name":"shop","stream":"SLUICE_shop"\}\nexit 0`)
}

func TestAnEditOfTheGatewaysFileAsksForARestart(t *testing.T) {
	t.Parallel()
	g := gateway.New(t)
	g.StartReady()
	text, err := os.ReadFile(filepath.Join(g.Dir, "sluice.yaml"))
	requireNoError(t, err)
	g.Write("sluice.yaml", string(text)+"defaults: {paused: true}\n")
	g.WaitLog("restart it to apply that")
}

func TestNewAndBuildAnswerScripts(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.expect(`sluice plugin new "Ann's work/first"`, `sluice plugin build 'Ann'\\''s work/first'\n.*exit 0`)
	d.expect("sluice plugin new tidy --json", `^\{"folder":"tidy"\}\nexit 0`)
	d.expect("sluice plugin build tidy --json >built; cat built; grep -c $(sha256sum tidy/tidy.wasm | cut -c-64) built",
		`^\{"module":"tidy/tidy.wasm","sha256":"\w{64}"\}\n1\nexit 0`)
}
