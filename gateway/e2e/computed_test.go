package e2e

import (
	"encoding/json"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

const computedTable = `CREATE TABLE shop.user (id INT PRIMARY KEY, email VARCHAR(80), n INT, tidy VARCHAR(80) AS (LOWER(email)),
	copy VARCHAR(80) DEFAULT (email), twice INT AS (2 * n))`

func TestWhatIsComputedFromAHiddenColumnIsHidden(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, computedTable)
	mask := maskOf("shop.user.email: redact", "reveal: [shop.user.size]")
	b.define("shop", "outputs:", "- {plugins: ["+mask+"]}", "- {prefix: flat, format: canal-json, plugins: ["+mask+"]}",
		`- {prefix: slim, plugins: [{use: columns, with: {tables: 'shop\.user', drop: [email]}}]}`)
	b.begin()
	b.db.Exec(t, `INSERT INTO shop.user (id, email, n) VALUES (1, 'Private', 1);
		ALTER TABLE shop.user ADD loud VARCHAR(80) AS (UPPER(tidy)) STORED, ADD size INT AS (LENGTH(email));
		CREATE TABLE shop._user_gho LIKE shop.user; ALTER TABLE shop._user_gho ADD doc JSON AS (JSON_ARRAY(loud));
		INSERT INTO shop._user_gho (id, email, n) SELECT id, email, n FROM shop.user;
		RENAME TABLE shop.user TO shop._user_del, shop._user_gho TO shop.user;
		ALTER TABLE shop.user MODIFY loud VARCHAR(80); UPDATE shop.user SET n = 2`)
	mustRun(t, b.Gateway, "snapshot", "start", "shop.user", "--wait")
	b.requireHidden("shop", "cdc.shop", `"email":"***","n":2,"tidy":"***","copy":"***","twice":4,"loud":"***","size":7,"doc":"***"`)
	b.requireHidden("shop", "flat", `"twice":"4"`)
	b.requireHidden("shop", "slim", `{"id":1,"n":2,"twice":4}`)
}

func TestALookupDoesNotBringBackAHiddenColumn(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, computedTable+`; INSERT INTO shop.user (id, email, n) VALUES (1, 'private', 1);
		CREATE VIEW shop.v AS SELECT id, email AS contact FROM shop.user;
		CREATE FUNCTION shop.f(who INT) RETURNS TEXT READS SQL DATA RETURN (SELECT email FROM shop.user WHERE id = who);
		GRANT EXECUTE ON *.* TO cdc`)
	define := func(instance, sql string, more ...string) {
		b.define(instance, `tables: {exclude: ['shop\.user']}`, "lookups: {who: {sql: '"+sql+"'}}", "plugins: ["+maskOf("shop.user.email: redact", more...)+"]",
			`outputs: [{plugins: [{use: enrich, with: {tables: 'shop\.t', lookup: who, params: [id], prefix: u_, cache: 0}}]}]`)
	}
	refused := map[string][2]string{
		"star":     {"SELECT * FROM shop.user WHERE id = ?", "column u_email, from lookup who, reads shop.user.email"},
		"computed": {"WITH u AS (SELECT id, tidy AS a FROM shop.user) SELECT (SELECT a FROM u WHERE id = ?) AS b", "column u_b, from lookup who, reads shop.user.tidy"},
		"view":     {"SELECT contact FROM shop.v WHERE id = ?", "shop.v is a view"},
		"function": {"SELECT shop.f(?) AS a", "it calls the stored function shop.f"},
	}
	for instance, c := range refused {
		define(instance, c[0])
	}
	define("sound", "SELECT twice, LENGTH(email) AS size FROM shop.user WHERE id = ?", "reveal: [shop.t.u_size]")
	define("behind", "SELECT n FROM shop.user WHERE id = ?")
	b.Start()
	for instance, c := range refused {
		requireHalt(t, b.Gateway, instance, c[1])
	}
	b.WaitReady("sound")
	b.js = b.Admin()
	b.insert(1, 1, "''")
	b.requireHidden("sound", "cdc.sound", `"u_twice":2,"u_size":7`)

	b.db.Exec(t, "ALTER TABLE shop.user MODIFY twice INT AS (ASCII(email)); DELETE FROM shop.t")
	requireHalt(t, b.Gateway, "sound", "column u_twice, from lookup who, reads shop.user.twice")

	// The backlog's row comes before the DDL, but its lookup would run after it.
	b.insert(1, 1, "'current'")
	gateway.Consume(t, b.js, "behind", "cdc.behind.shop.t", func(m gateway.Message) bool { return !strings.Contains(string(m.Data), "current") })
	requireNoError(t, b.Process().Signal(syscall.SIGSTOP))
	b.dropDumps()
	b.db.Exec(t, "UPDATE shop.t SET note = 'backlog'; ALTER TABLE shop.user MODIFY n INT AS (ASCII(email)) STORED; DELETE FROM shop.t")
	requireNoError(t, b.Process().Signal(syscall.SIGCONT))
	requireHalt(t, b.Gateway, "behind", "column u_n, from lookup who, reads shop.user.n")
	stream, err := b.js.Stream(t.Context(), "SLUICE_behind")
	requireNoError(t, err)
	last, err := stream.GetLastMsgForSubject(t.Context(), "cdc.behind.shop.t")
	requireNoError(t, err)
	requireSingle(t, []string{string(last.Data)}, `"u_n":1}`)
}

func TestAnEarlierHistoryLearnsWhatColumnsAreComputedFrom(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, computedTable)
	b.define("shop", "plugins: ["+maskOf("shop.user.email: redact")+"]")
	b.begin()

	// Without these keys, the history is as the first release stored it.
	const key = "shop.schema.shop.snapshot.0"
	state, err := store.Open(t.Context(), b.Admin(), 1)
	requireNoError(t, err)
	var stored json.RawMessage
	requireNoError(t, state.Get(t.Context(), key, &stored))
	requireNoError(t, state.Put(t.Context(), key, json.RawMessage(regexp.MustCompile(`,"reads":(true|\[[^]]*\])`).ReplaceAll(stored, nil))))
	b.Stop()

	b.db.Exec(t, "INSERT INTO shop.user (id, email, n) VALUES (1, 'private', 1)")
	b.StartReady()
	b.requireHidden("shop", "cdc.shop", `"tidy":"***","copy":"***","twice":2`)
}
