package e2e

import (
	"os"
	"path/filepath"
	"regexp"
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
	g.StartReady()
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
	if output, _ := g.Run("check"); !strings.Contains(output, "instance shop is valid") {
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

func TestFilesAndStoredDefinitionsRunTogether(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	g, source := gateway.New(t), "source: "+db.URL()+"\n"
	g.Instance("shop", source)
	g.StartReady()
	restart := func(definitions string) {
		g.Stop()
		g.Env = []string{"SLUICE_DEFINITIONS=" + definitions}
		g.StartReady()
	}
	awaitList := func(pattern string) {
		t.Helper()
		g.Await(pattern, func() bool {
			list, _ := g.Run("instance", "list")
			return regexp.MustCompile(pattern).MatchString(list)
		})
	}
	db.Exec(t, shopT+"INSERT shop.t VALUES (1)")
	g.Write("shop.yaml", source)
	requirePrints(t, g, "instance apply shop.yaml --name added")
	awaitList(`added +streaming .* NATS revision 1 *\nshop +streaming .*shop.yaml`)
	for _, command := range []string{"apply shop.yaml", "pause shop", "delete shop"} {
		requirePatterns(t, requireExit(t, g, 1, "instance "+command), "shop is defined by …shop.yaml")
	}

	restart("nats")
	awaitList(`added +streaming .*\nshop +streaming .*shop.yaml`)
	db.Exec(t, "INSERT shop.t VALUES (2)")
	requirePrints(t, g, "instance apply shop.yaml")
	awaitList(`shop +streaming .* NATS revision 2`)
	g.WaitLog("the file or flag that defines shop is not in force")
	db.Exec(t, "INSERT shop.t VALUES (3)")
	requireStory(t, gateway.Connect(t, g.NATS), db, "shop", "create a1 a2 a3")

	restart("both")
	awaitList(`shop +streaming .*shop.yaml`)
	requirePrints(t, g, "check", "the definition of shop in NATS is not in force", "instance added is valid")

	restart("files")
	awaitList(`REASON\nshop +streaming .*shop.yaml *\n$`)
	requirePatterns(t, requireExit(t, g, 1, "instance apply shop.yaml --name more"), "definitions: files")
}

func TestABareRunStartsEmptyAndNamesTheConsole(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	g := gateway.New(t)
	g.Env = []string{"SLUICE_CONFIG="}
	g.StartReady() // on the ports of the sluice.yaml in its folder
	g.Stop()

	requireNoError(t, os.Remove(filepath.Join(g.Dir, "sluice.yaml")))
	g.Env = append(g.Env, "SLUICE_HTTP_LISTEN="+g.HTTP, "SLUICE_NATS_LISTEN="+g.NATS)
	g.StartReady()
	g.WaitLog("url=http://" + g.HTTP + "/")
	// Unlike that of --source, a stored instance that halts does not end the gateway.
	g.Write("shop.yaml", "source: "+strings.Replace(db.URL(), mysqld.Password, "wrong-secret", 1))
	requirePrints(t, g, "instance apply shop.yaml --force")
	requireHalt(t, g, "shop", "Access denied")
	g.Write("shop.yaml", "source: "+db.URL())
	requirePrints(t, g, "instance apply shop.yaml")
	g.WaitReady("shop")

	g.Stop()
	g.Args = []string{"run", "--source", db.URL()}
	g.StartReady()
	requirePrints(t, g, "instance apply shop.yaml --name third")
	g.WaitReady("third")
	requirePatterns(t, requirePrints(t, g, "instance list"), "default …--source", "shop …streaming")
	if token := strings.TrimSpace(requirePrints(t, g, "token")); strings.Contains(g.Log(), token) {
		t.Error("the token is in the log")
	}
}
