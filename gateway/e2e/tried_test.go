package e2e

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

func awaitInstance(g *gateway.Gateway, instance, what string, holds func(status.Instance) bool) {
	g.Await(what, func() bool {
		var s status.Instance
		return g.API("/instances/"+instance, &s) == nil && holds(s)
	})
}

func TestADefinitionThatCannotRunIsRefused(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, "CREATE DATABASE shop; CREATE TABLE shop.user (id INT PRIMARY KEY, name TEXT, email TEXT)")
	g := gateway.New(t)
	g.StartReady()
	good := "# The shop.\nsource: " + db.URL() + `
tables: {include: ['shop\.user']}

plugins:
  - use: mask
    with:
      key: a-secret-of-many-letters
      columns:
        shop.user.name: hash
        shop.user.email: redact
`
	mistakes := []struct{ old, new, want string }{
		{"user.email", "user.emial", "line 11: …shop.user.emial matches no column"},
		{": redact", ": redcat", "line 11: …redcat"},
		{"columns:", "colums:", "line 9: …colums"},
		{`shop\.user`, `shop\.usr`, "line 3: …usr"},
		{"\nplugins:", "views: {shop.v: {key: [id], sql: SELECT nope AS id FROM shop.user}}\nplugins:", "line 4: …nope"},
	}
	requireRefusals := func(text string) {
		t.Helper()
		for _, m := range mistakes {
			g.Write("shop.yaml", strings.Replace(text, m.old, m.new, 1))
			output := requireExit(t, g, 1, "instance apply shop.yaml --force")
			requirePatterns(t, output, m.want)
			requireNoSecret(t, output)
		}
	}
	requireRefusals(good)
	for text, want := range map[string]string{
		strings.Replace(good, mysqld.Password, "wrong-secret", 1):         "Access denied",
		strings.Replace(good, db.Addr, gateway.FreeAddress(t), 1):         "connection refused",
		good + "sinks: {cache: 'redis://" + gateway.FreeAddress(t) + "'}": "sink cache",
	} {
		g.Write("shop.yaml", text)
		output := requireExit(t, g, 1, "instance apply shop.yaml")
		requirePatterns(t, output, want, "--force")
		requireNoSecret(t, output)
	}
	requirePatterns(t, requireExit(t, g, 1, "instance get shop"), "no instance shop")

	g.Write("shop.yaml", good)
	requirePrints(t, g, "instance apply shop.yaml", "revision 1")
	g.WaitReady("shop")
	_, shown, _ := strings.Cut(requirePrints(t, g, "instance get shop", "# The shop.\n"), "\n")
	requireRefusals(shown)

	requireNoError(t, db.Stop())
	g.Write("shop.yaml", shown+"original_sql: true\n")
	requirePatterns(t, requireExit(t, g, 1, "instance apply shop.yaml"), "connection refused", "--force")
	requirePrints(t, g, "instance apply shop.yaml --force", "connection refused", "revision 2")
}

func TestAModuleThatAnInstanceCannotRunIsRefused(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, shopT)
	// The instance is in a file of another gateway than the one that is asked.
	shared := "nats: {url: 'nats://" + sharedNATS(t) + "'}"
	g, owner := gateway.New(t, shared), gateway.New(t, shared)
	write := func(exports string) { g.Write("tidy.js", exports+"\nexport default () => {};\n") }
	const takesWord, takesOther = "export const settings = { public: ['word'] };", "export const settings = { public: ['other'] };"
	g.StartReady()
	write(takesOther)
	requirePrints(t, g, "plugin push tidy.js")
	owner.Instance("shop", "source: "+db.URL(), "plugins: [{use: 'store:tidy', with: {word: a}}]")
	owner.Start()
	awaitInstance(g, "shop", "the halt", func(s status.Instance) bool { return s.State == status.Halted })

	write(takesWord)
	current := strings.Fields(requirePrints(t, g, "plugin push tidy.js"))[3]
	owner.WaitReady("shop")
	owner.Instance("shop", "source: "+db.URL(), "plugins: [{use: 'store:tidy', with: {word: a}}]", "paused: true")
	awaitInstance(g, "shop", "the pause", func(s status.Instance) bool { return s.State == status.Paused })
	for exports, want := range map[string]string{
		takesOther + " // again": "instance shop: plugin tidy: …word",
		takesWord + "export const tables = 'shop\\\\.t', columns = { drop: ['absent'] };": "instance shop: plugin tidy…absent",
	} {
		write(exports)
		requirePatterns(t, requireExit(t, g, 1, "plugin push tidy.js --force"), want)
		requirePrints(t, g, "plugin push tidy.js --candidate")
		requirePatterns(t, requireExit(t, g, 1, "plugin promote tidy"), want)
	}
	requirePatterns(t, requireExit(t, g, 1, "plugin rollback tidy"), "instance shop: plugin tidy: …word")
	requirePatterns(t, requirePrints(t, g, "plugin list tidy"), "tidy  "+current+"…current")

	// New settings and the module that takes them may come in either order.
	owner.Instance("shop", "source: "+db.URL(), "plugins: [{use: 'store:tidy', with: {other: a}}]")
	requirePrints(t, g, "plugin rollback tidy")
	awaitInstance(g, "shop", "the new settings", func(s status.Instance) bool { return s.Refused == "" && s.Plugins[0].SHA256 != current })

	// A definition counts from the moment that it is stored.
	requirePrints(t, g, "plugin push tidy.js --name second --candidate")
	write(takesWord)
	requirePrints(t, g, "plugin push tidy.js --name second")
	g.Write("stored.yaml", "source: "+db.URL()+"\nplugins: [{use: 'store:second', with: {word: a}}]")
	requirePrints(t, g, "instance apply stored.yaml")
	requirePatterns(t, requireExit(t, g, 1, "plugin promote second"), "instance stored: plugin second")

	requireNoError(t, db.Stop())
	write(takesWord + " // newer")
	requirePatterns(t, requireExit(t, g, 1, "plugin push tidy.js --name second"), "instance stored: …connection refused", "--force")
	requirePrints(t, g, "plugin push tidy.js --name second --force")
}

func TestADefinitionThatWouldHaltInTheBacklogIsRefused(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{Args: []string{"--binlog-row-metadata=FULL"}})
	db.Exec(t, shopT)
	start := binlogPosition(t, db)
	g := gateway.New(t)
	g.StartReady()
	write := func(start, rule string) {
		g.Write("shop.yaml", "source: {url: '"+db.URL()+"', start: "+start+"}\nplugins: [{use: mask, with: {columns: {"+rule+": redact}}}]")
	}
	g.Write("shop.yaml", "source: "+db.URL())
	requirePrints(t, g, "instance apply shop.yaml")
	g.WaitReady("shop")
	requirePrints(t, g, "instance pause shop")
	awaitInstance(g, "shop", "the pause", func(s status.Instance) bool { return s.State == status.Paused })
	db.Exec(t, "INSERT shop.t VALUES (1); ALTER TABLE shop.t ADD ssn TEXT; INSERT shop.t VALUES (2, 'private note')")

	write("earliest", "shop.t.ssn")
	for _, name := range []string{"shop", "fresh"} {
		requirePatterns(t, requireExit(t, g, 1, "instance apply shop.yaml --name "+name), "would halt at …shop.t.ssn matches no column…wildcard")
	}
	file, offset, _ := strings.Cut(start, ":")
	write("{file: "+file+", offset: "+offset+"}", "'shop.*.ssn'")
	requirePrints(t, g, "instance apply shop.yaml")
	requirePrints(t, g, "instance resume shop")
	requireStory(t, gateway.Connect(t, g.NATS), db, "shop", "a1 alter a2,ssn***")

	// Without the CREATE TABLE, only the binlog's metadata describes the first row, and that does not do for a mask.
	db.Exec(t, "ALTER TABLE shop.t COMMENT 'later'")
	requirePatterns(t, requireExit(t, g, 1, "instance apply shop.yaml --name fresh"), "would halt at …metadata")
	write("now", "'shop.*.ssn'")
	requirePrints(t, g, "instance apply shop.yaml --name fresh")
	g.WaitReady("fresh")
	requirePatterns(t, requireExit(t, g, 1, "cursor set --yes -i fresh "+start), "shop.t, from …metadata", "will halt")
}

func TestAPauseHoldsWhileADefinitionIsRefused(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, shopT)
	g := gateway.New(t, "defaults: {plugins: [{use: tidy.js}]}")
	g.Write("tidy.js", "export default () => {};")
	source := "source: " + db.URL()
	g.Instance("filed", source)
	g.Write("shop.yaml", source)
	g.StartReady()
	requirePrints(t, g, "instance apply shop.yaml")
	g.WaitReady("shop")
	await := func(instance string, state status.State, refusal string) {
		t.Helper()
		awaitInstance(g, instance, instance+" "+string(state), func(s status.Instance) bool { return s.State == state && strings.Contains(s.Refused, refusal) })
	}

	g.Write("tidy.js", "export default (;")
	await("shop", status.Streaming, "tidy.js:1")
	requirePrints(t, g, "instance pause shop")
	g.Instance("filed", source, "paused: true")
	await("shop", status.Paused, "tidy.js:1")
	await("filed", status.Paused, "tidy.js:1")
	db.Exec(t, "INSERT shop.t VALUES (1)")

	requirePrints(t, g, "instance resume shop")
	js := gateway.Connect(t, g.NATS)
	requireStory(t, js, db, "shop", "a1")
	// This edit resumes only together with its mask, which is misspelt.
	g.Instance("filed", source, "plugins: [{use: mask, with: {columns: {shop.t.a: redcat}}}]")
	await("filed", status.Paused, "redcat")
	g.Instance("filed", source, "plugins: []")
	requireStory(t, js, db, "filed", "a1")
}
