package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/schema"
)

func catalogOf(t *testing.T, catalog *schema.Catalog, script string) *schema.Catalog {
	t.Helper()
	for sql := range strings.SplitSeq(script, ";") {
		catalog, _ = applyChecked(t, catalog, schema.Statement{SQL: sql, DefaultSchema: "d", ServerCharset: "utf8mb4"})
	}
	return catalog
}

func lineageOf(table *schema.Table) string {
	var parts []string
	for i, c := range table.Columns {
		if from := table.ComputedFrom(i); from != nil && !c.Hidden {
			parts = append(parts, fmt.Sprint(c.Name, " reads ", from))
		}
		if c.FormerNames != nil {
			parts = append(parts, fmt.Sprint(c.Name, " was ", c.FormerNames))
		}
	}
	if table.Dropped != nil {
		parts = append(parts, fmt.Sprint("dropped ", table.Dropped))
	}
	return table.Unknown + strings.Join(parts, ", ")
}

const userTable = "CREATE DATABASE d; CREATE TABLE t (id INT, email TEXT, `lower` TEXT, tidy TEXT AS (LOWER(`Email`)) STORED)"

func TestWhatColumnsAreComputedFrom(t *testing.T) {
	for script, want := range map[string]string{
		"": "tidy reads [email]",
		"ALTER TABLE t ADD d TEXT AS (SUBSTRING_INDEX(tidy, 'id', -1)) FIRST":                            "d reads [tidy email], tidy reads [email]",
		"ALTER TABLE t MODIFY tidy TEXT AS (COLUMN_JSON(COLUMN_CREATE(1, t.id AS CHAR)))":                "tidy reads [id]",
		"ALTER TABLE t MODIFY tidy INT AS (1 /* email */ /*!50700 + 0 */ /*!100100 + id */)":             "tidy reads [id]",
		"ALTER TABLE t MODIFY tidy INT AS (7)":                                                           "",
		"ALTER TABLE t MODIFY tidy TEXT":                                                                 "tidy reads [email]",
		"ALTER TABLE t RENAME COLUMN email TO mail; ALTER TABLE t CHANGE mail contact TEXT":              "contact was [email mail], tidy reads [contact]",
		"ALTER TABLE t DROP tidy, ADD a TEXT DEFAULT (email), ADD b TEXT DEFAULT 'email'":                "a reads [email], dropped [tidy]",
		"ALTER TABLE t DROP tidy; ALTER TABLE t ADD tidy TEXT DEFAULT concat(id, 1) NOT NULL":            "tidy reads [id]",
		"ALTER TABLE t ALTER id SET DEFAULT (LENGTH(tidy)); ALTER TABLE t ALTER id DROP DEFAULT":         "id reads [tidy email], tidy reads [email]",
		"ALTER TABLE t MODIFY tidy TEXT; ALTER TABLE t DROP email":                                       "tidy reads [email], dropped [email]",
		"ALTER TABLE t DROP id; CREATE TABLE n LIKE t; RENAME TABLE t TO o, n TO t":                      "tidy reads [email], dropped [id]",
		"ALTER TABLE t DROP id; CREATE TABLE _t_new (a INT); RENAME TABLE t TO o, _t_new TO t":           "dropped [id]",
		"ALTER TABLE t MODIFY tidy INT AS " + strings.Repeat("(", 1e5) + "id" + strings.Repeat(")", 1e5): "tidy reads [id]",
	} {
		catalog := catalogOf(t, schema.NewCatalog(servers["mariadb"]), userTable+";"+script)
		if got := lineageOf(catalog.Table(schema.Name{Schema: "d", Table: "t"})); got != want {
			t.Errorf("%.100s\n got %s\nwant %s", script, got, want)
		}
	}
}

func TestACatalogWithoutReadsFailsClosedUntilItIsCompleted(t *testing.T) {
	const released = `{"format":1,"server":{"version":80402},"databases":{"d":{"charset":"utf8mb4"}},"tables":[{"schema":"d","table":"t","columns":[
		{"name":"id"},{"name":"email"},{"name":"tidy","generated":true},{"name":"copy"}]}]}`
	name, old := schema.Name{Schema: "d", Table: "t"}, new(schema.Catalog)
	decode(t, released, old)
	decode(t, encode(t, catalogOf(t, old, "ALTER TABLE t COMMENT 'altered'")), old)
	if got := lineageOf(old.Table(name)); !old.LacksReads() || got != "tidy reads [id email copy]" {
		t.Fatalf("got %s", got)
	}
	today := catalogOf(t, schema.NewCatalog(servers["8.4"]), userTable+"; ALTER TABLE t ADD copy TEXT DEFAULT (id)")
	for changed, want := range map[bool]string{false: "tidy reads [email], copy reads [id]", true: "tidy reads [id email copy], copy reads [id]"} {
		complete := old.WithReads(today, func(schema.Name) bool { return changed })
		if got := lineageOf(complete.Table(name)); complete.LacksReads() || got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func describeQuery(q *schema.Query) string {
	var columns []string
	for _, c := range q.Columns {
		var reads []string
		for _, ref := range c.Reads {
			reads = append(reads, q.Tables[ref.Table].Table+"."+q.Tables[ref.Table].Columns[ref.Column].Name)
		}
		for _, parameter := range c.Parameters {
			reads = append(reads, fmt.Sprint("?", parameter))
		}
		columns = append(columns, strings.Join(reads, " "))
	}
	return q.Unknown + strings.Join(columns, ", ")
}

var queries = map[string]string{
	"SELECT name, 1, COUNT(*) FROM d.u WHERE email = ? ORDER BY id LIMIT ?":                             "u.name, , ",
	"SELECT * FROM d.u WHERE (name != '' AND id = ?)":                                                   "u.id ?0, u.name, u.email",
	"SELECT n.*, d.u.secret FROM d.u JOIN d.n ON LOWER(n.address) = u.email":                            "n.id, n.address u.email, u.secret",
	"SELECT CONCAT(name, ?) AS email, UPPER(x.EMAIL) name FROM d.u x WHERE id = ?":                      "u.name ?0, u.email",
	"SELECT b FROM d.u, LATERAL (SELECT id, email) AS x (a, b)":                                         "u.email",
	"SELECT x.* FROM (SELECT email AS name FROM d.u) x":                                                 "u.email",
	"SELECT (SELECT MAX(CONCAT(address, email)) FROM d.n WHERE n.id = u.id) FROM d.u":                   "n.address u.email",
	"SELECT name, EXISTS (SELECT * FROM d.n WHERE address = name) FROM d.u":                             "u.name n.address, ",
	"SELECT address FROM d.n WHERE address IN (SELECT email FROM d.u)":                                  "n.address u.email",
	"SELECT name FROM d.u UNION (SELECT address FROM d.n UNION SELECT email FROM d.u)":                  "u.name n.address u.email",
	"WITH a (x) AS (SELECT email FROM d.u), b AS (SELECT x AS y FROM a) SELECT * FROM b":                "u.email",
	"WITH RECURSIVE r (a, b) AS (SELECT name, email FROM d.u UNION SELECT b, 1 FROM r) SELECT a FROM r": "u.name u.email",
	"SELECT n.id FROM d.u JOIN d.n USING (id)":                                                          "n.id u.id",
	"SELECT x.e FROM d.u, LATERAL (SELECT email AS e) x":                                                "u.email",
	"SELECT GROUP_CONCAT(name) g, LAG(email) OVER () FROM d.u GROUP BY id HAVING g = ?":                 "u.name ?0, u.email",
	`SELECT "email" FROM d.u`:                                                     "u.email",
	`SELECT name FROM d.u WHERE email = "x"`:                                      "u.name",
	"SELECT NVL2(email, 1, 2), email->>'$.a', CASE WHEN name THEN 1 END FROM d.u": "u.email, u.email, u.name",

	"SELECT a FROM d.v":                                "d.v is a view, or a table whose definition is not known",
	"SELECT name FROM u":                               "it names u without its database",
	"SELECT d.f(id) FROM d.u":                          "it calls the stored function d.f",
	"SELECT @a FROM d.u ORDER BY @a := email":          "it uses the variable @a",
	"SELECT later FROM d.u":                            "it names the column later, which none of its tables is known to have",
	"SELECT * FROM d.u NATURAL JOIN d.n":               "it has * with USING or NATURAL JOIN",
	"SELECT COLUMN_GET(email, 1 AS CHAR) FROM d.u":     "it has syntax that Sluice does not know",
	"SELECT " + strings.Repeat("9", 200) + " FROM d.x": "it has syntax that Sluice does not know",
	"TABLE d.u":                                "it has a TABLE or VALUES statement",
	"SHOW TABLES":                              "it is not a SELECT",
	"SELECT 1 /*M! + email */ FROM d.u":        "it has an executable comment or a backslash before a quote, which servers read in different ways",
	"SELECT " + strings.Repeat("-", 1e5) + "1": "it is longer than 64 KiB",
}

const queriedTables = "CREATE DATABASE d; CREATE TABLE u (id INT, name TEXT, email TEXT, secret TEXT INVISIBLE); CREATE TABLE n (id INT, address TEXT)"

func TestWhatQueriesRead(t *testing.T) {
	catalog := catalogOf(t, schema.NewCatalog(servers["8.4"]), queriedTables)
	for sql, want := range queries {
		if got := describeQuery(schema.ReadQuery(sql, catalog.Table)); got != want {
			t.Errorf("%.100s\n got %s\nwant %s", sql, got, want)
		}
	}
}
