package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestEachStartPosition(t *testing.T) {
	t.Parallel()
	db, g := mysqld.New(t, mysqld.Options{}), gateway.New(t)
	firstRows := map[string]int{"earliest": 1, "offset": 3, "gtid": 3, "time": 3, "now": 6}
	ledgers := map[string]*ledger{}
	for name := range firstRows {
		ledgers[name] = newLedger(t, db, name)
		ledgers[name].write(2)
	}
	offset, _ := binlogTip(t, db)
	executed := "SELECT @@global.gtid_executed"
	if db.IsMariaDB() {
		executed = "SELECT @@global.gtid_binlog_pos"
	}
	requireNoError(t, db.DB().QueryRow(executed).Scan(&executed))
	// Some servers log whole seconds.
	moment := time.Now().Truncate(time.Second).Add(time.Second)
	gateway.Eventually(t, "the next second", func() bool { return time.Now().After(moment) })
	starts := map[string]string{
		"earliest": "earliest", "now": "now", "offset": offset, "gtid": "{gtid: '" + executed + "'}", "time": "{time: " + moment.Format(time.RFC3339) + "}",
	}
	for name, l := range ledgers {
		l.write(1, 1)
		db.Exec(t, "FLUSH BINARY LOGS")
		l.write(1)
		l.configure(g, l.url()+", start: "+starts[name])
	}
	// The start counts on the first run only.
	for range 2 {
		g.StartReady()
		js := gateway.Connect(t, g.NATS)
		for name, l := range ledgers {
			l.requireFrom(js, firstRows[name])
		}
		g.Stop()
		for _, l := range ledgers {
			l.write(1)
		}
	}
}

func TestSourceThatRequiresTLS(t *testing.T) {
	t.Parallel()
	db, g := mysqld.New(t, mysqld.Options{Version: mysqld.DefaultVersion}), gateway.New(t)
	db.Exec(t, "ALTER USER cdc REQUIRE SSL")
	g.Write("instances/other.pem", newLoneNATS(t).ca)
	verified := newLedger(t, db, "verified")
	verified.configure(g, verified.url()+", tls: {mode: verify_ca, ca: '"+db.Dir+"/ca.pem'}")
	newLedger(t, db, "plain").configure(g, verified.url()+", tls: {mode: disabled}")
	newLedger(t, db, "distrustful").configure(g, verified.url()+", tls: {mode: verify_ca, ca: other.pem}")
	g.Start()
	g.WaitReady("verified")
	verified.requireFrom(gateway.Connect(t, g.NATS), 1)
	requireHalt(t, g, "plain", "whether it requires TLS")
	requireHalt(t, g, "distrustful", "is not trusted", "source.tls.ca")
}

func TestStreamWithoutItsInstanceIsKeptAndWarnedOf(t *testing.T) {
	t.Parallel()
	l, g := newLedger(t, mysqld.New(t, mysqld.Options{}), "shop"), gateway.New(t)
	l.configure(g, l.url())
	g.StartReady()
	g.Stop()
	renameInstance(t, g, "shop", "store")
	g.StartReady()
	g.WaitLog("stream=SLUICE_shop")
	if line := fmt.Sprint(linesWith(g.Log(), "SLUICE_shop")); !strings.Contains(line, "level=WARN") || strings.Contains(g.Log(), "stream=SLUICE_store") {
		t.Errorf("the warning is %s", line)
	}
	l.write(3)
	renameInstance(t, g, "store", "shop")
	g.WaitLog("stream=SLUICE_store")
	l.requireFrom(gateway.Connect(t, g.NATS), 1)
}

func renameInstance(t *testing.T, g *gateway.Gateway, from, to string) {
	requireNoError(t, os.Rename(g.Dir+"/instances/"+from+".yaml", g.Dir+"/instances/"+to+".yaml"))
}
