package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestCheckTriesEachSink(t *testing.T) {
	t.Parallel()
	db, target, redis, g := mysqld.New(t, mysqld.Options{}), mysqld.New(t, mysqld.Options{}), newRedis(t), gateway.New(t)
	db.Exec(t, "CREATE DATABASE shop; CREATE TABLE shop.t (id INT PRIMARY KEY, note TEXT, pin TEXT); CREATE TABLE shop.log (line TEXT); INSERT shop.t VALUES (1, '', '')")
	for n := range 22 {
		db.Exec(t, fmt.Sprintf("CREATE TABLE shop.u%d (id INT PRIMARY KEY)", n))
	}
	target.Exec(t, "CREATE USER writer IDENTIFIED BY 'writer-secret', reader IDENTIFIED BY 'reader-secret'; GRANT ALL ON *.* TO writer; GRANT SELECT ON *.* TO reader")
	copyURL := "mysql://writer:writer-secret@" + target.Addr
	var plugins string
	// check returns what is printed for each sink.
	check := func(passes bool, sinks ...string) map[string]string {
		t.Helper()
		g.Instance("shop", "source: "+db.URL(), plugins, "sinks: {"+strings.Join(sinks, ", ")+"}")
		output, err := g.Run("check")
		if requireNoSecret(t, output); passes != (err == nil) {
			t.Fatalf("check: %v\n%s", err, output)
		}
		parts, title := map[string]string{}, ""
		for line := range strings.Lines(output) {
			if !strings.HasPrefix(line, " ") {
				title = strings.TrimSuffix(strings.TrimPrefix(line, "sink "), " of shop\n")
			}
			parts[title] += line
		}
		return parts
	}

	cache := "cache: {url: '" + redis.URL() + `', tables: {include: ['shop\.(t|log)', 'shop\.book']}, mappings: [{table: SHOP.T}, {table: shop.u1}]}`
	found := check(true, cache, "copy: {url: '"+copyURL+"'}")
	requirePatterns(t, found["cache"], "ok       redis://"+hostOf(redis)+" can be reached", "every column of 1 table", "warning  shop.log is left out: ",
		`no table of the output cdc.shop matches 'shop\.book'`, "the sink has no table 'shop.u1'")
	requirePatterns(t, found["copy"], "every column of 24 tables", "ok       shop.t: ", "4 more tables would be created")
	var made int
	requireNoError(t, target.DB().QueryRow("SELECT COUNT(*) FROM information_schema.SCHEMATA WHERE SCHEMA_NAME IN ('shop', '_sluice')").Scan(&made))
	if made > 0 || strings.Contains(found["cache"], "SHOP.T") {
		t.Errorf("check made %d databases, and printed\n%s", made, found["cache"])
	}

	target.Exec(t, `CREATE DATABASE narrow; CREATE TABLE narrow.t (id INT PRIMARY KEY, note INT);
		CREATE DATABASE dropped; CREATE TABLE dropped.t (id INT PRIMARY KEY, note TEXT, pin INT);
		CREATE DATABASE taken; CREATE TABLE taken.t (id INT PRIMARY KEY, note TEXT); INSERT taken.t VALUES (1, '')`)
	into := func(name string) string {
		return fmt.Sprintf(`%s: {url: '%s', target: '%[1]s.{table}', tables: {include: 'shop\.t'}}`, name, copyURL)
	}
	plugins = "plugins: [{use: columns, with: {drop: [pin]}}]"
	found = check(false, into("narrow"), into("dropped"), into("taken"),
		"down: {url: 'redis://:down-secret@"+gateway.FreeAddress(t)+"'}", "stranger: {url: 'redis://default:wrong-secret@"+hostOf(redis)+"'}",
		"weak: {url: 'mysql://reader:reader-secret@"+target.Addr+"'}")
	for name, want := range map[string]string{"narrow": "shop.t: …note", "taken": "shop.t: …take_over", "down": "…refused\n           fix: start the target", "stranger": "…password", "weak": "…GRANT"} {
		requirePatterns(t, found[name], "error    "+want)
	}
	if strings.Contains(found["dropped"], "error") {
		t.Errorf("a column that a plugin drops was tried:\n%s", found["dropped"])
	}

	// The sink's own rows are no fault, whether or not NATS can tell so.
	plugins = ""
	check(true, cache)
	g.StartReady()
	g.Await("the copy", func() bool {
		rows, err := redis.Rows(t.Context(), shopTable)
		return err == nil && len(rows) == 1
	})
	if found = check(true, cache); strings.Contains(found["cache"], "only NATS") {
		t.Errorf("the state was not read:\n%s", found["cache"])
	}
	g.Stop()
	requirePatterns(t, check(true, cache)["cache"], "only NATS")
}
