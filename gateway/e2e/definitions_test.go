package e2e

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
)

func TestDefinitionsInNATS(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	source := "source: " + db.URL() + "\n"
	g := gateway.New(t, "definitions: nats", "defaults: {"+source+"}")
	g.Instance("ignored", source)
	g.StartReady()
	g.WaitLog("the instance files are not in force")
	js := gateway.Connect(t, g.NATS)
	await := func(state string) {
		t.Helper()
		g.Await(state, func() bool { _, body := g.Get("/readyz"); return strings.TrimSpace(body) == state })
	}

	for text, want := range map[string]string{
		"source: {password: '${HOME}'}":             "cannot",
		"source: {password_file: sluice.yaml}":      "cannot name a file",
		"source: file:///binlogs":                   "cannot name a file",
		"plugins: [{use: sluice.yaml}]":             "no stock plugin",
		"source: mysql://" + gateway.FreeAddress(t): "give this source its own password",
	} {
		g.Write("shop.yaml", text)
		if output, err := g.Run("instance", "apply", "shop.yaml"); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: %v; want %q in %s", text, err, want, output)
		}
	}

	g.Write("shop.yaml", source)
	requirePrints(t, g, "instance apply shop.yaml", "revision 1")
	await("shop: streaming")
	requirePrints(t, g, "instance list", "shop", "NATS revision 1")
	if output, _ := g.Run("check"); !strings.Contains(output, "instance shop is valid") || strings.Contains(output, "ignored") {
		t.Errorf("check does not go by the definitions in force:\n%s", output)
	}
	requireNoSecret(t, requirePrints(t, g, "instance get shop", ":***@"))
	db.Exec(t, shopT+"INSERT shop.t VALUES (1)")
	requireStory(t, js, db, "shop", "create a1")

	requirePrints(t, g, "instance pause shop")
	await("shop: paused")
	db.Exec(t, "INSERT shop.t VALUES (2)")
	g.Stop()
	g.StartReady()
	await("shop: paused")
	requirePrints(t, g, "instance resume shop")
	await("shop: streaming")

	requirePrints(t, g, "instance delete shop")
	await("")
	db.Exec(t, "INSERT shop.t VALUES (3)")
	requirePrints(t, g, "instance apply shop.yaml")
	requireStory(t, gateway.Connect(t, g.NATS), db, "shop", "create a1 a2 a3")

	g.Write("silent.wasm", string(wasm.Module{}.Bytes()))
	g.Write("open.wasm", string(wasm.Module{Settings: wasm.Declare("token", "word")}.Bytes()))
	requirePrints(t, g, "plugin push silent.wasm")
	requirePrints(t, g, "plugin push open.wasm")
	g.Write("spare.yaml", source+`paused: true
plugins:
  - {use: 'store:silent', with: {word: silent-secret, n: 3}}
  - {use: 'store:open', with: {token: shown, word: open-secret, unlisted: [other-secret]}}
`)
	requirePrints(t, g, "instance apply spare.yaml")
	shown := requirePrints(t, g, "instance get spare", "{word: '***', n: '***'}", "{token: shown, word: '***'")
	requireNoSecret(t, shown)
	g.Write("spare.yaml", strings.Replace(shown, "token: shown", "token: edited", 1))
	requireNoSecret(t, requirePrints(t, g, "instance apply spare.yaml --json", "token: edited"))
	g.Write("spare.yaml", strings.Replace(shown, "store:silent", "store:open", 1))
	if output, err := g.Run("instance", "apply", "spare.yaml"); err == nil || !strings.Contains(output, "write the real one") {
		t.Errorf("another plugin got the hidden settings: %v, %s", err, output)
	}
	requireNoSecret(t, g.Log())
}
