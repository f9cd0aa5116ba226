package e2e

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestAMisspeltTableIsRefusedBeforeAnyRow(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, `CREATE DATABASE vault; CREATE TABLE vault.pin (n TEXT); CREATE TABLE shop.secret (n TEXT); CREATE TABLE shop.secrets (n TEXT);
		CREATE TABLE shop.log_2025 (n TEXT); CREATE TABLE shop.emp (n TEXT); CREATE TABLE shop.users (n TEXT); CREATE DATABASE shops`)
	wrong := map[string][2]string{
		"table":    {`tables: {exclude: ['shop\.secert']}`, "the nearest name is shop.secret"},
		"database": {`tables: {exclude: ['vaults\..*']}`, "the nearest name is vault"},
		"output":   {`outputs: [{tables: {exclude: [vault.pins]}}]`, "the nearest name is vault.pin"},
		"include":  {`tables: {include: ['shop\.t', 'shop\.emps']}`, "the nearest name is shop.emp"},
		"anchors":  {`tables: {exclude: ['^shop\.secert$']}`, "the nearest name is shop.secret"},
		"choice":   {`tables: {exclude: ['shop\.(secert|emp)']}`, "the nearest name is shop.secret"},
		"anywhere": {`tables: {exclude: ['.*\.user']}`, "the nearest name is shop.users"},
	}
	for instance, c := range wrong {
		b.define(instance, c[0])
	}
	b.define("sound", `tables: {exclude: ['shop\.secrets', 'shop\.log_2026', 'shop\.tmp.*', 'shop\.unlike', 'shop\.emps'], optional: ['shop\.emps']}`)
	b.define("empty", `tables: {include: ['shops\..*']}`)
	b.define("widened", `tables: {include: ['shop\.t'], exclude: ['shop\.secert']}`)
	report, _ := b.Run("check")
	requireSingle(t, []string{report}, "7 of the checks failed")
	b.Start()
	for instance, c := range wrong {
		requireHalt(t, b.Gateway, instance, c[1], "tables.optional")
	}
	b.WaitReady("empty")
	b.WaitReady("widened")
	b.define("widened", `tables: {exclude: ['shop\.secert']}`)
	b.WaitLog("refused the new configuration")
	b.WaitReady("sound")
	b.js = gateway.Connect(t, b.NATS)
	b.db.Exec(t, "DROP TABLE shop.secrets; INSERT INTO shop.t VALUES (1, 'first')")
	b.requireHidden("sound", "cdc.sound", "first")
	b.Stop()
	b.Start()
	b.WaitReady("sound")
	b.db.Exec(t, "INSERT INTO shop.t VALUES (2, 'second')")
	b.requireHidden("sound", "cdc.sound", "second")
}

func TestAnExcludedTableStaysOutWhileItIsMigrated(t *testing.T) {
	b := newPluginBench(t)
	b.db.Exec(t, "CREATE TABLE shop.secret (n TEXT); INSERT INTO shop.secret VALUES ('private')")
	b.define("instance", `tables: {exclude: ['shop\.secret']}`)
	b.define("output", `outputs: [{tables: {exclude: ['shop\.secret']}}]`)
	b.begin()
	b.db.Exec(t, `USE shop; CREATE TABLE _secret_gho LIKE secret; INSERT INTO _secret_gho SELECT * FROM secret;
		RENAME TABLE secret TO _secret_del, _secret_gho TO secret; DELETE FROM _secret_del;
		CREATE TABLE _t_new LIKE t; INSERT INTO _t_new VALUES (1, 'public')`)
	b.requireHidden("instance", "cdc.instance", "public")
	b.requireHidden("output", "cdc.output", "public")
}

func TestADatabaseThatTheBinlogLeavesOutCannotBeAskedFor(t *testing.T) {
	t.Parallel()
	for _, option := range []string{"--binlog-ignore-db=crm", "--binlog-do-db=shop"} {
		t.Run(option, func(t *testing.T) {
			db, g := mysqld.New(t, mysqld.Options{Args: []string{option}}), gateway.New(t)
			db.Exec(t, shopT+"CREATE DATABASE crm; CREATE TABLE crm.lead (a INT)")
			source := "source: {url: '" + db.URL() + "'}"
			g.Instance("all", source)
			g.Instance("any", source, `tables: {include: ['.*\..*']}`)
			g.Instance("named", source, `tables: {include: ['(shop|crm)\..*']}`)
			g.Instance("output", source, `outputs: [{tables: {include: ['crm\.later']}}]`)
			g.Instance("copy", "source: {url: '"+db.URL()+"', start: snapshot}")
			report, _ := g.Run("check")
			requireSingle(t, []string{report}, "3 of the checks failed")
			g.Start()
			name, _, _ := strings.Cut(option[2:], "=")
			for _, instance := range []string{"named", "output", "copy"} {
				requireHalt(t, g, instance, "the database crm", name, "tables.exclude")
				g.Instance(instance, source, `tables: {exclude: ['crm\..*']}`)
			}
			g.WaitReady("")
			g.Instance("all", source, `tables: {include: ['crm\..*']}`)
			g.WaitLog("refused the new configuration")
		})
	}
}
