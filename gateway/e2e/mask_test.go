package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func TestAMaskedValueAppearsNowhere(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.user_1 (id INT PRIMARY KEY, email TEXT, doc JSON); INSERT INTO shop.user_1 VALUES (1, 'private', NULL)")
	mask := func(columns string) {
		b.define("shop", "statements: publish", "original_sql: true", "plugins:", `- {use: merge, with: {tables: 'shop\.user_\d+', into: shop.user}}`,
			"- {use: mask, with: {key: mask-secret, columns: {'sho*.user."+columns+"': redact}}}",
			"outputs: [{partition: {count: 2}}, {prefix: flat, format: canal-json}, {prefix: entries, format: canal-proto}]")
	}
	mask("email|doc")
	b.begin()
	requirePrints(t, b.Gateway, "instance get shop", "{key: '***', columns: {'sho*.user.email|doc': redact}}", "into: shop.user")
	mask("emial")
	b.WaitLog("the rule sho*.user.emial matches no column")

	ownSession(t, b.db)(`USE shop; SET binlog_rows_query_log_events = ON, binlog_row_value_options = PARTIAL_JSON;
		INSERT INTO user_1 VALUES (2, 'private', '["private 1", "private 2"]');
		UPDATE user_1 SET id = id + 10, doc = JSON_SET(doc, '$[0]', 'private');
		CREATE TABLE _user_1_gho LIKE user_1; INSERT INTO _user_1_gho SELECT * FROM user_1;
		RENAME TABLE user_1 TO _user_1_del, _user_1_gho TO user_1; DELETE FROM _user_1_del; DROP TABLE _user_1_del;
		SET binlog_format = STATEMENT;
		UPDATE user_1 SET email = 'private'; CREATE TABLE found AS SELECT id FROM user_1 WHERE email = 'private';
		SET binlog_format = ROW;
		ALTER TABLE user_1 RENAME COLUMN email TO contact; INSERT INTO user_1 VALUES (3, 'private', NULL)`)
	requireHalt(t, b.Gateway, "shop", "email was renamed to contact")
	mask("email|contact|doc")

	for _, prefix := range []string{"cdc.shop", "flat", "entries"} {
		renamedAndMasked := false
		gateway.ConsumeAll(t, b.js, b.db, "shop", prefix, func(m gateway.Message) {
			text := fmt.Sprint(m.Subject, m.Header, string(m.Data))
			if strings.Contains(text, "private") {
				t.Errorf("a masked value is in %q", text)
			}
			renamedAndMasked = renamedAndMasked || strings.Contains(text, "contact") && strings.Contains(text, "***")
		})
		if !renamedAndMasked {
			t.Errorf("%s lacks the row after the rename", prefix)
		}
	}
	if strings.Contains(b.Log(), "private") {
		t.Error("a masked value is in the log")
	}
	requireNoSecret(t, b.Log())
}

func TestCheckFindsAMisspeltColumnBeforeTheGatewayStarts(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.user (id INT PRIMARY KEY, email TEXT)")
	misspelt := "plugins: [{use: mask, with: {columns: {shop.user.emial: redact}}}]"
	b.define("shared", misspelt)
	b.define("output", "outputs: [{"+misspelt+"}]")
	b.define("sound", strings.Replace(misspelt, "emial", "email", 1))
	b.define("uncaptured", misspelt, `tables: {exclude: ['shop\.user']}`)

	report, err := b.Run("check")
	if refusals := linesWith(report, "the rule shop.user.emial matches no column"); err == nil || len(refusals) != 2 || !strings.Contains(report, "2 of the checks failed") {
		t.Errorf("got %v:\n%s", err, report)
	}
	if !strings.Contains(report, "the plugins accept every captured table") {
		t.Errorf("no instance passed:\n%s", report)
	}
}
