package e2e

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestAValueAtAMaskedPathAppearsNowhere(t *testing.T) {
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			b := &pluginBench{Gateway: gateway.New(t), t: t, db: mysqld.New(t, mysqld.Options{Version: version})}
			shareCompiled(t, b.Gateway)
			const document = `'{"n": 18446744073709551615, "to": {"mail": "private"}, "cards": [{"no": "private 1234"}]}'`
			b.db.Exec(t, `CREATE DATABASE shop; USE shop;
				CREATE TABLE user (id INT PRIMARY KEY, doc JSON, mail VARCHAR(80) AS (JSON_UNQUOTE(JSON_EXTRACT(doc, '$.to.mail'))) STORED);
				INSERT user (id, doc) VALUES (1, `+document+`)`)
			b.define("shop", "original_sql: true", "plugins: ["+maskOf(`'shop.user.doc->$.to.mail': redact, 'shop.user.doc->$.cards[*].no': partial`)+"]",
				`views: {shop.card: {sql: "SELECT id, doc AS copied, JSON_EXTRACT(doc, '$.to') AS part FROM shop.user"}}`,
				"outputs: [{}, {prefix: flat, format: canal-json}, {prefix: entries, format: canal-proto}]")
			b.begin()
			gateway.Consume(t, b.js, "shop", "cdc.shop.shop.card", func(m gateway.Message) bool { return !strings.Contains(string(m.Data), `"phase":"end"`) })

			run := ownSession(t, b.db)
			want := []string{`\"n\": 18446744073709551615`, `\"to\": {\"mail\": \"***\"}`, `{\"no\": \"***5678\"}`, `"mail":"***"`, `"part":"***"`, `"copied":"{`}
			run("USE shop")
			if b.db.IsMariaDB() {
				run(`SET check_constraint_checks = OFF, sql_mode = ''; INSERT user (id, doc) VALUES (3, '{"to": {"mail": "private"'),
					(4, '{"to":{"mail":"private", "m\\u0061il":"private"},"x":1.10}')`)
				want = append(want, `"id":3,"doc":"\"***\""`, `{\"to\":{\"mail\":\"***\", \"m\\u0061il\":\"***\"},\"x\":1.10}`)
			} else if b.db.Version != "5.7" {
				run("SET binlog_row_value_options = PARTIAL_JSON; CREATE INDEX mail ON user ((CAST(doc->>'$.to.mail' AS CHAR(80))))")
			}
			run(`INSERT user (id, doc) VALUES (2, ` + document + `); UPDATE user SET doc = JSON_SET(doc, '$.cards[0].no', 'private 5678');
				CREATE TABLE _user_gho LIKE user; INSERT _user_gho (id, doc) SELECT id, doc FROM user; DELETE FROM user WHERE id = 2`)
			gateway.Consume(t, b.js, "shop", "cdc.shop.shop.card", func(m gateway.Message) bool { return !strings.Contains(string(m.Data), "5678") })
			b.requireHidden("shop", "cdc.shop", append(want, "_user_gho")...)
			b.requireHidden("shop", "flat", `{\"no\": \"***5678\"}`)
			b.requireHidden("shop", "entries", `{"no": "***5678"}`)
		})
	}
}

// Each scalar in the documents is unique, so those that JSON_EXTRACT finds must be exactly those that are gone.
func TestAPathHidesWhatMySQLFindsThere(t *testing.T) {
	const paths, documents = 40, 60
	b, random := newPluginBench(t), rand.New(rand.NewPCG(1, 18))
	if b.db.IsMariaDB() || b.db.Version == "5.7" {
		t.Skip("the server lacks some steps of a path")
	}
	steps := []string{".a", ".b", `."c d"`, ".*", "[0]", "[1]", "[*]", "[last]", "[last-1]", "[1 to 2]", "[0 to last-1]", "**.a", "**[1]", "**[last]"}
	var columns, rules, found []string
	for i := range paths {
		path := "$"
		for range 1 + random.IntN(3) {
			path += steps[random.IntN(len(steps))]
		}
		columns, rules = append(columns, fmt.Sprintf("c%d JSON", i)), append(rules, fmt.Sprintf("'shop.docs.c%d->%s': redact", i, path))
		found = append(found, fmt.Sprintf("SELECT c%d, c%[1]d->'%s' FROM shop.docs WHERE id = ?", i, path))
	}
	b.db.Exec(t, "CREATE TABLE shop.docs (id INT PRIMARY KEY, "+strings.Join(columns, ", ")+")")
	b.define("shop", "plugins: ["+maskOf(strings.Join(rules, ", "))+"]")
	b.begin()
	var rows []string
	for id := range documents {
		document, err := json.Marshal(randomDocument(random, 4))
		requireNoError(t, err)
		rows = append(rows, fmt.Sprintf("(%d%s)", id, strings.Repeat(", '"+string(document)+"'", paths)))
	}
	b.db.Exec(t, "INSERT shop.docs VALUES "+strings.Join(rows, ", "))

	scalar, hidden := regexp.MustCompile(`\d{9}`), 0
	gateway.ConsumeAll(t, b.js, b.db, "shop", "cdc.shop", func(m gateway.Message) {
		var message struct {
			Rows []struct{ After map[string]any }
		}
		requireNoError(t, json.Unmarshal(m.Data, &message))
		for _, row := range message.Rows {
			for i, query := range found {
				var document, matches sql.NullString
				requireNoError(t, b.db.DB().QueryRow(query, row.After["id"]).Scan(&document, &matches))
				want := slices.DeleteFunc(scalar.FindAllString(document.String, -1), func(s string) bool { return strings.Contains(matches.String, s) })
				got := row.After[fmt.Sprint("c", i)].(string)
				if !slices.Equal(scalar.FindAllString(got, -1), want) || matches.Valid == (got == document.String) {
					t.Fatalf("%s made %s of %s, in which MySQL finds %s", rules[i], got, document.String, matches.String)
				}
				hidden += strings.Count(got, "***")
			}
		}
	})
	if hidden < paths*documents/4 {
		t.Errorf("only %d values were hidden", hidden)
	}
}

func randomDocument(random *rand.Rand, depth int) any {
	switch kind, number := random.IntN(2+2*depth), 1e8+random.IntN(9e8); {
	case kind == 0:
		return number
	case kind == 1:
		return fmt.Sprint("]}, ", number)
	case kind%2 == 0:
		cells := make([]any, random.IntN(4))
		for i := range cells {
			cells[i] = randomDocument(random, depth-1)
		}
		return cells
	}
	members := map[string]any{}
	for range random.IntN(5) {
		members[[]string{"a", "A", "b", "c d"}[random.IntN(4)]] = randomDocument(random, depth-1)
	}
	return members
}
