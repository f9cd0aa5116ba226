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
	if got := lineageOf(old.Table(name)); !old.Incomplete() || got != "tidy reads [id email copy]" {
		t.Fatalf("got %s", got)
	}
	today := catalogOf(t, schema.NewCatalog(servers["8.4"]), userTable+"; ALTER TABLE t ADD copy TEXT DEFAULT (id)")
	for changed, want := range map[bool]string{false: "tidy reads [email], copy reads [id]", true: "tidy reads [id email copy], copy reads [id]"} {
		complete := old.Completed(today, func(name schema.Name) (*schema.Table, bool) { return today.Table(name), changed })
		if got := lineageOf(complete.Table(name)); complete.Incomplete() || got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
