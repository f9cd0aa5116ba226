package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
)

func maskOf(rules string, more ...string) string {
	return "{use: mask, with: {" + strings.Join(append(more, "columns: {"+rules+"}"), ", ") + "}}"
}

// requireHidden requires that an output has each of the texts, and nowhere the word private.
func (b *pluginBench) requireHidden(instance, prefix string, texts ...string) {
	b.t.Helper()
	var all strings.Builder
	gateway.ConsumeAll(b.t, b.js, b.db, instance, prefix, func(m gateway.Message) { fmt.Fprintln(&all, m.Subject, string(m.Data)) })
	if strings.Contains(strings.ToLower(all.String()), "private") {
		b.t.Errorf("a hidden value is in %s:\n%s", prefix, &all)
	}
	for _, text := range texts {
		if !strings.Contains(all.String(), text) {
			b.t.Errorf("%s lacks %s:\n%s", prefix, text, &all)
		}
	}
}

func TestARuleThatMatchesNothingIsRefusedBeforeAnyRow(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.user (id INT PRIMARY KEY, email TEXT); INSERT INTO shop.user VALUES (1, 'private')")
	b.db.Exec(t, "CREATE DATABASE blog; CREATE TABLE blog.author (id INT, mail TEXT)")
	const onlyShop = `tables: {include: ['shop\..*', 'sluice_marker.*']}`
	define := func(instance, plugin string, more ...string) {
		b.Instance(instance, append(more, onlyShop, "source: {url: '"+b.db.URL()+"', start: snapshot}", "plugins: ["+plugin+"]")...)
	}
	wrong := map[string][2]string{
		"table":  {maskOf("shop.users.email: redact"), "the rule shop.users.email matches no table; the nearest name is shop.user.email"},
		"column": {maskOf("shop.*.emial: redact"), "the rule shop.*.emial matches no column; the nearest name is shop.user.email"},
		"drop":   {"{use: columns, with: {drop: [emial]}}", "the rule emial matches no column; the nearest name is shop.user.email"},
		// These match only in tables that are not captured.
		"other":  {"{use: columns, with: {drop: [mail]}}", "the rule mail matches no column; the nearest name is shop.user.email"},
		"any":    {maskOf("'*.*.password': redact"), "the rule *.*.password matches no column; the nearest name is shop."},
		"system": {maskOf("mysql.user.user: redact"), "the rule mysql.user.user matches no table; the nearest name is shop."},
	}
	for instance, c := range wrong {
		define(instance, c[0])
	}
	define("shared", maskOf("blog.author.mail: redact"))
	define("choice", maskOf("'*.*.(email|mails)': redact"))
	define("lookup", maskOf("'*.*.mail': redact"), "lookups: {who: {sql: 'SELECT id FROM `blog`.author WHERE id = ?'}}")
	b.define("output", "outputs: [{}, {prefix: part, "+onlyShop+", plugins: ["+maskOf("'*.*.mail': redact")+"]}]")
	report, err := b.Run("check")
	requireSingle(t, []string{report}, "7 of the checks failed", "the rule *.*.mail matches no column")
	b.Start()
	requireHalt(t, b.Gateway, "output", "the nearest name is shop.user.email")
	b.define("output")
	for instance, c := range wrong {
		if err == nil || !strings.Contains(report, c[1]) {
			t.Errorf("sluice check gave %v, and lacks %q:\n%s", err, c[1], report)
		}
		requireHalt(t, b.Gateway, instance, c[1])
		define(instance, maskOf("shop.user.email: redact, shop.later.ssn: redact", "optional: [shop.later.ssn]"))
	}
	b.begun()
	define("table", wrong["table"][0])
	b.WaitLog("refused the new configuration")
	b.db.Exec(t, "CREATE TABLE shop.later (ssn TEXT); INSERT INTO shop.later VALUES ('private'); INSERT INTO shop.user VALUES (2, 'private')")
	for instance := range wrong {
		b.requireHidden(instance, "cdc."+instance, `"id":2,"email":"***"`, `"ssn":"***"`)
	}
}

func (b *pluginBench) begun() {
	b.WaitReady("")
	b.js = gateway.Connect(b.t, b.NATS)
}

func TestARuleOutlivesItsTableAndItsColumn(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.user (id INT PRIMARY KEY, email TEXT, phone TEXT, password TEXT); CREATE TABLE shop.lead (ssn TEXT)")
	chain := "plugins: [" + maskOf("shop.user.email: redact, shop.*.phone: redact, shop.lead.ssn: redact") + ", {use: columns, with: {drop: [password]}}]"
	b.define("shop", chain)
	b.begin()
	b.db.Exec(t, "ALTER TABLE shop.user DROP email, DROP phone, DROP password, ADD n INT; DROP TABLE shop.lead; INSERT INTO shop.user VALUES (1, 1)")
	b.requireHidden("shop", "cdc.shop", `{"id":1,"n":1}`)
	requirePrints(t, b.Gateway, "check", "the plugins accept every captured table")

	b.Kill()
	requirePrints(t, b.Gateway, "check", "which only NATS can tell")
	b.StartReady()
	b.reload(func() { b.define("shop", chain, "original_sql: true") })
	b.db.Exec(t, "INSERT INTO shop.user VALUES (2, 2); CREATE TABLE shop.lead (ssn TEXT); INSERT INTO shop.lead VALUES ('private')")
	b.requireHidden("shop", "cdc.shop", `{"id":2,"n":2}`, `"ssn":"***"`)
}

func TestARuleMayMatchInOneMemberOfAGroup(t *testing.T) {
	needTestAll(t, "takes long")
	b := newPluginBench(t)
	west := mysqld.New(t, mysqld.Options{ServerID: 2})
	west.Exec(t, "CREATE DATABASE crm; CREATE TABLE crm.lead (ssn TEXT)")
	lock := func(state string) {
		west.Exec(t, "SET sql_log_bin = OFF; ALTER USER "+mysqld.User+" ACCOUNT "+state+"; SET sql_log_bin = ON")
	}
	b.Instance("shop", "sources: {east: {url: '"+b.db.URL()+"'}, west: {url: '"+west.URL()+"'}}", "plugins: ["+maskOf("crm.lead.ssn: redact")+"]")
	requirePrints(t, b.Gateway, "check", "the plugins accept every captured table")
	lock("LOCK")
	b.Start()
	b.WaitLog("it may match in source west, which cannot be read")
	lock("UNLOCK")
	b.js = gateway.Connect(t, b.NATS)
	b.insert(1, 1, "''")
	b.requireStamps("shop", "1:")

	b.Kill()
	lock("LOCK")
	b.Start()
	b.insert(2, 2, "''")
	b.js = gateway.Connect(t, b.NATS)
	b.requireStamps("shop", "1: 2:")
}

func TestRulesAreCheckedAgainstTheFilesOfAFolder(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, `CREATE TABLE shop.user (email TEXT); INSERT INTO shop.user VALUES ('private'); DROP TABLE shop.user; FLUSH BINARY LOGS`)
	ownSession(t, b.db)("SET GLOBAL binlog_row_metadata = FULL; INSERT INTO shop.t VALUES (1, 'private'); FLUSH BINARY LOGS")
	folder := func(file string) string {
		data, err := os.ReadFile(filepath.Join(b.db.Dir, file))
		requireNoError(t, err)
		b.Write(file+".d/"+file, string(data))
		return "source: {url: 'file://" + filepath.Join(b.Dir, file+".d") + "'}"
	}
	b.Instance("sound", folder("binlog.000001"), "plugins: ["+maskOf("shop.user.email: redact")+"]")
	b.Instance("misspelt", folder("binlog.000001"), "plugins: ["+maskOf("shop.*.emial: redact")+"]")
	b.Instance("undefined", folder("binlog.000002"), "plugins: ["+maskOf("shop.t.note: redact", "optional: [shop.t.note]")+"]")
	b.refuses("check", "1 of the checks failed")
	b.Start()
	requireHalt(t, b.Gateway, "misspelt", "the nearest name is shop.user.email")
	requireHalt(t, b.Gateway, "undefined", "does not tell whether another column is computed from note")
	b.WaitReady("sound")
	gateway.Consume(t, gateway.Connect(t, b.NATS), "sound", "cdc.sound.shop.user", func(m gateway.Message) bool {
		return !strings.Contains(string(m.Data), `"email":"***"`)
	})
}

func TestCheckTriesLookupsAndPushedPlugins(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.site (n INT, who TEXT)")
	enrich := func(instance, sql string) {
		b.define(instance, "lookups: {site: {sql: '"+sql+"'}}", "plugins: [{use: enrich, with: {lookup: site, params: [id]}}]")
	}
	enrich("sound", "SELECT who FROM shop.site WHERE n = ?")
	enrich("marks", "SELECT who FROM shop.site WHERE n = ? OR n = ?")
	enrich("twice", "SELECT who AS note FROM shop.site WHERE n = ?")
	enrich("missing", "SELECT who FROM shop.sight WHERE n = ?")
	b.define("pushed", "plugins: [{use: 'store:stamp'}]")
	requireFindings := func(texts ...string) {
		t.Helper()
		report, _ := b.Run("check")
		requireSingle(t, []string{report}, texts...)
	}
	requireFindings("3 of the checks failed", "has 2 ? marks", `two columns named "note"`, "shop.sight", "store:stamp could not be read from NATS")

	b.Start()
	b.WaitReady("sound")
	b.Write("stamp.wasm", string(wasm.Module{Plan: "\x01no table suits it"}.Bytes()))
	mustRun(t, b.Gateway, "plugin", "push", "stamp.wasm")
	requireFindings("4 of the checks failed", "no table suits it")

	b.js = gateway.Connect(t, b.NATS)
	b.db.Exec(t, "INSERT INTO shop.site VALUES (1, 'east'); INSERT INTO shop.t VALUES (1, '')")
	b.requireStamps("sound", "0:east 1:east")
	mustRun(t, b.Gateway, "verify", "shop.t", "-i", "sound")
}
