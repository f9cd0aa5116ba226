package console_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
)

// oddPassword has each sign that YAML, a URL or a variable would take for its own.
const oddPassword = `p'a"s\s: #${HOME}@%41 密`

func TestANewcomerGetsACopyWithoutYAML(t *testing.T) {
	chromium := findChromium(t)
	s := &shop{gateway: gateway.New(t), source: mysqld.New(t, mysqld.Options{}), browser: openBrowser(t, chromium)}
	s.check(os.Remove(filepath.Join(s.gateway.Dir, "sluice.yaml")))
	s.gateway.Env = []string{"SLUICE_CONFIG=", "SLUICE_HTTP_LISTEN=" + s.gateway.HTTP, "SLUICE_NATS_LISTEN=" + s.gateway.NATS}
	s.gateway.StartReady()
	s.js = gateway.Connect(t, s.gateway.NATS)
	redis, err := targets.StartRedis(t.TempDir())
	s.check(err)
	t.Cleanup(redis.Close)
	s.exec(shopSchema + "; INSERT INTO shop.user VALUES (1, 'Ada', 'ada@example.org');" +
		"CREATE TABLE shop.`it's a.b|c` (id INT PRIMARY KEY, `x.y->*` TEXT, xzy TEXT); INSERT INTO shop.`it's a.b|c` VALUES (1, 'hidden', 'shown');" +
		"CREATE USER ann IDENTIFIED BY '" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(oddPassword) + "'; GRANT SELECT ON *.* TO ann")

	s.signInByLink("api-token")
	s.click("New instance")
	s.fill("Name", "shop")
	s.fill("Address", s.source.Addr)
	s.fill("User", "ann")
	s.fill("Password", "wrong")
	s.click("Connect")
	s.expect(".findings", "Access denied")
	s.click("Create")
	s.expect("[role=alert]", "Not created .*Access denied")
	s.fill("Password", oddPassword)
	s.click("Connect")
	s.expect(".findings pre", "GRANT .*REPLICATION SLAVE")
	s.exec(regexp.MustCompile(`GRANT [^;]*`).FindString(s.text(".findings pre")))
	s.click("Connect")
	s.expect("main", "Source (All passed|. warnings?) ")

	s.click("Only the tables that I pick", "Create")
	s.expect(".toasts", "Pick at least one table")
	s.click("Dismiss", "shop.user", "shop.it's a.b|c")
	s.choose("Columns of", "shop.it's a.b|c")
	s.choose("x.y->*", "Replace with ***")
	s.fill("Sink URL", "redis://"+gateway.FreeAddress(t))
	s.click("Create")
	s.expect("[role=alert]", "connection refused.* Create anyway")
	// The offer goes with the text that it was made for.
	s.choose("Columns of", "shop.user")
	s.choose("email", "Hash")
	s.expect("[role=alert]", "^$")

	s.check(redis.Client.Set(t.Context(), "shop:user:9", "another's", 0).Err())
	s.fill("Sink URL", redis.URL())
	s.click("Create")
	s.expect("[role=alert]", "take_over")
	s.expect(".anyway", "^$")
	s.click("Take over what the target holds")
	s.capture("new-instance")

	s.do(chromedp.Reload())
	s.expect(".masks", `x.y->\* redact .*shop.user.email hash`)
	s.click("Edit as YAML")
	s.expectValue(editorText+`.includes("'shop.user.email': hash")`, "true")
	s.click("Back to the form", "Create")
	s.expect(".sinks", "redis .*Tables 2 Rows copied 2 ")
	s.gateway.Await("the other row to go", func() bool { return redis.Client.Exists(t.Context(), "shop:user:9").Val() == 0 })
	var cached []string
	for _, key := range redis.Client.Keys(t.Context(), "shop:*").Val() {
		cached = append(cached, redis.Client.Get(t.Context(), key).Val())
	}
	for _, want := range []string{`"name":"Ada","email":"[0-9a-f]{64}"`, `"x.y->\*":"\*\*\*","xzy":"shown"`} {
		if len(cached) != 2 || !regexp.MustCompile(want).MatchString(strings.Join(cached, "")) {
			t.Errorf("the cache holds %q, without %s", cached, want)
		}
	}
	s.expectValue("JSON.stringify(sessionStorage).includes('HOME')", "false")
	s.beginAnew()
}

func (s *shop) beginAnew() {
	s.exec("INSERT INTO shop.user VALUES (2, 'In the old stream', NULL)")
	old := s.expectStored("user", "In the old stream")
	s.click("Definition", "Delete")
	s.fill("Type shop to confirm", "shop")
	s.confirm("Delete")
	s.expect("main", "No instances yet")

	s.click("New instance")
	s.fill("Name", "shop")
	s.fill("Address", s.source.URL())
	s.click("Create")
	s.expect("dialog", "shop has a stream already")
	s.capture("old-stream")
	s.click("Begin anew")
	s.confirm("Create")
	s.expect(".page-head", "^shop streaming")
	s.gateway.WaitReady("shop")
	s.exec("INSERT INTO shop.user VALUES (3, 'In the new stream', NULL)")
	if first := s.expectStored("user", "stream"); string(first.Data) == string(old.Data) {
		s.t.Error("the old stream is still there")
	}

	s.click("Definition")
	s.fill("Definition", "# an hour's work")
	s.command("instance", "delete", "shop")
	s.expect("main", "No instance is named shop .*an hour's work")
	s.createWhileDown()
}

func (s *shop) createWhileDown() {
	s.click("New instance")
	s.fill("Name", "later")
	s.fill("Address", gateway.FreeAddress(s.t))
	s.fill("User", "ann")
	s.click("Create", "Create anyway")
	s.expect(".page-head", "^later retrying")
}
