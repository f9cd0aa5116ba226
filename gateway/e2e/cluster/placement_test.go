package cluster

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// join returns a gateway on a shared NATS server. It is not started.
func join(t *testing.T, n *natsNode, lines ...string) *gateway.Gateway {
	return gateway.New(t, append(lines, "nats: {url: 'nats://"+n.address+"'}")...)
}

func awaitState(g *gateway.Gateway, instance, state string) {
	g.Await(instance+" to be "+state, func() bool {
		_, body := g.Get("/readyz/" + instance)
		return strings.Contains(body, state)
	})
}

// awaitLoads waits until the gateways lead so many instances each, in any order.
func awaitLoads(t *testing.T, gateways []*gateway.Gateway, want ...int) {
	t.Helper()
	gateway.Eventually(t, "the instances to spread", func() bool {
		time.Sleep(pollInterval)
		var loads []int
		for _, g := range gateways {
			_, body := g.Get("/readyz")
			loads = append(loads, strings.Count(body, "streaming"))
		}
		slices.Sort(loads)
		return slices.Equal(loads, want)
	})
}

func TestInstancesSpreadByTheFewestMoves(t *testing.T) {
	needTestAll(t)
	t.Parallel()
	n, db := startNATS(t, 1)[0], mysqld.New(t, mysqld.Options{})
	gateways := []*gateway.Gateway{join(t, n), join(t, n), join(t, n)}
	for _, g := range gateways {
		for _, name := range []string{"a", "b", "c"} {
			g.Instance(name, "source: "+db.URL())
		}
	}
	for _, g := range gateways {
		g.StartReady()
	}
	awaitLoads(t, gateways, 1, 1, 1)
	gateways[0].Stop()
	awaitLoads(t, gateways, 0, 1, 2)
	gateways[0].Start()
	awaitLoads(t, gateways, 1, 1, 1)
	var logs string
	for _, g := range gateways {
		logs += g.Log()
	}
	// On a busy machine a lease may lapse, which takes a move to undo.
	if moves := strings.Count(logs, "handed over to"); moves > 3+strings.Count(logs, "took the lease") {
		t.Errorf("three moves were needed, and %d were made", moves)
	}
}

func TestStandbyIsReadyAndAnotherDeploymentIsRefused(t *testing.T) {
	t.Parallel()
	n, ours, theirs := startNATS(t, 1)[0], mysqld.New(t, mysqld.Options{}), mysqld.New(t, mysqld.Options{})
	leader, standby, unrelated := join(t, n), join(t, n), join(t, n)
	leader.Instance("shop", "source: "+ours.URL())
	standby.Instance("shop", "source: "+ours.URL(), "plugins: [{use: mask, with: {columns: {shop.t.note: redact}}}]")
	unrelated.Instance("shop", "source: "+theirs.URL())
	leader.StartReady()
	js := gateway.Connect(t, n.address)
	ours.Exec(t, shopT+"INSERT shop.t VALUES (1, 'one')")
	theirs.Exec(t, shopT+"INSERT shop.t VALUES (9, 'nine')")
	requireRows(t, js, ours, 1, 1)
	standby.StartReady()
	if compiled, _ := filepath.Glob(filepath.Join(standby.Dir, "data", "cache", "*", "*")); len(compiled) == 0 {
		t.Error("the standby has not compiled its plugin")
	}
	unrelated.Start()
	unrelated.WaitLog("is neither that server nor a replica of it")

	leader.Stop()
	awaitState(standby, "shop", "streaming")
	standby.Stop() // alone, the unrelated gateway may take the lease, but not the stream
	unrelated.WaitLog("lacks transactions that were already read")
	ours.Exec(t, "INSERT shop.t VALUES (2, 'two')")
	leader.Start()
	requireRows(t, js, ours, 1, 2)
}

func TestStandbyIsNotReadyBeforeTheLeaderHasBegun(t *testing.T) {
	t.Parallel()
	n, db := startNATS(t, 1)[0], mysqld.New(t, mysqld.Options{})
	address, gateways := newLink(t, db.Addr), []*gateway.Gateway{join(t, n), join(t, n)}
	js := gateway.Connect(t, n.address)
	roster, err := js.Conn().SubscribeSync("_sluice.gateways")
	check(t, err)
	address.set(cut)
	source := fmt.Sprintf("source: mysql://%s:%s@%s", mysqld.User, mysqld.Password, address.address)
	for _, g := range gateways {
		g.Instance("shop", source, "paused: true") // even so it needs a cursor
		g.Start()
	}
	for heard := 0; heard < 2; { // by the second time, its state has followed its role
		msg, err := roster.NextMsg(gateway.Patience)
		check(t, err)
		heard += strings.Count(string(msg.Data), `"standby"`)
	}
	for _, g := range gateways {
		if code, body := g.Get("/readyz"); code != http.StatusServiceUnavailable {
			t.Errorf("a write would be missed, yet /readyz answers %d %s", code, body)
		}
	}
	address.set(up)
	for _, g := range gateways {
		g.WaitReady("")
	}
	db.Exec(t, shopT+"INSERT shop.t VALUES (1, 'in the pause')")
	for _, g := range gateways {
		g.Instance("shop", source)
	}
	requireRows(t, js, db, 1, 1)
}

func needTestAll(t *testing.T) {
	if !testAll() {
		t.Skip("it is slow; set SLUICE_TEST_ALL=1")
	}
}

func testAll() bool { return os.Getenv("SLUICE_TEST_ALL") == "1" }

// MariaDB's GTIDs cannot tell a replica that lags from an unrelated server with the same server id.
func TestMariaDBGatewayStandsByOnceItsReplicaHasCaughtUp(t *testing.T) {
	t.Parallel()
	if !slices.Contains(mysqld.Versions(), mysqld.MariaDB) {
		t.Skip("it needs MariaDB: run make test-all")
	}
	n, primary := startNATS(t, 1)[0], mysqld.New(t, mysqld.Options{Version: mysqld.MariaDB})
	replica := mysqld.New(t, mysqld.Options{Version: mysqld.MariaDB, ServerID: 2, Args: []string{"--log-slave-updates"}})
	replica.Replicate(t, primary)
	leader, standby := join(t, n), join(t, n)
	leader.Instance("shop", "source: "+primary.URL())
	standby.Instance("shop", "source: "+replica.URL())
	primary.Exec(t, shopT)
	gateway.Eventually(t, "the replica's table", func() bool { _, err := replica.DB().Exec("DO (SELECT 1 FROM shop.t)"); return err == nil })
	replica.Replication(t, "STOP REPLICA")
	primary.Exec(t, "INSERT shop.t VALUES (1, 'one')")
	leader.StartReady()
	standby.Start()
	standby.WaitLog("is behind stream SLUICE_shop")
	if output, err := leader.Run("handover"); err == nil {
		t.Fatalf("the instance went to a gateway that may read another deployment: %s", output)
	}
	replica.Replication(t, "START REPLICA")
	standby.WaitReady("shop")
	leader.Await("a handover", func() bool { _, err := leader.Run("handover"); return err == nil })
	awaitState(standby, "shop", "streaming")
}
