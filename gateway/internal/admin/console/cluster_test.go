package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

const clusterToken = "the-same-on-every-gateway"

// cluster is three gateways on one NATS.
type cluster struct {
	*deployment
	nats     *server.Server
	gateways []*gateway.Gateway
	sold     int
}

func TestConsoleOnACluster(t *testing.T) {
	if os.Getenv("SLUICE_TEST_ALL") == "" {
		t.Skip("takes long: set SLUICE_TEST_ALL=1")
	}
	c := &cluster{nats: gateway.StartNATS(t, &server.Options{})}
	for range 3 {
		g := gateway.New(t, "definitions: nats", "nats: {url: '"+c.nats.ClientURL()+"'}")
		g.Env = []string{"SLUICE_HTTP_TOKEN=" + clusterToken}
		c.gateways = append(c.gateways, g)
	}
	balancer := listen(t, c.balancer()) + "/"
	c.deployment = deploy(t, c.gateways)

	c.step("the overview, while the leader dies", c.watchOverview)
	c.step("the pipeline and the tail, while the leader dies", c.watchPipelineAndTail)
	c.step("an action that the leader never answers", c.loseAnAction)
	c.step("the console's own gateway freezes and dies", c.loseOwnGateway)
	c.step("behind a load balancer", func() { c.useBalancer(balancer) })
	c.step("the console's own gateway loses NATS", c.loseNATS)
	c.audit(balancer, addressOf(c.gateways[0]), addressOf(c.gateways[1]), addressOf(c.gateways[2]))
}

func addressOf(g *gateway.Gateway) string { return "http://" + g.HTTP + "/" }

// nameOf returns a pattern for a gateway's name.
func (c *cluster) nameOf(g *gateway.Gateway) string {
	name, err := os.ReadFile(filepath.Join(g.Dir, "data", "gateway"))
	c.check(err)
	return regexp.QuoteMeta(strings.TrimSpace(string(name)))
}

// balancer takes the gateways in turn, and leaves out those that are not ready.
func (c *cluster) balancer() http.Handler {
	var turn atomic.Int64
	return forward(func() (g *gateway.Gateway) {
		first := int(turn.Add(1))
		for i := range c.gateways {
			g = c.gateways[(first+i)%len(c.gateways)]
			if status, _ := g.Get("/readyz?exclude=instances"); status == http.StatusOK {
				break
			}
		}
		return g
	}, keepHost)
}

// roles waits until one gateway streams and the others stand by.
func (c *cluster) roles() (leader, standby *gateway.Gateway) {
	c.t.Helper()
	c.await("find one leader and two standbys", func() string {
		var states []string
		for _, g := range c.gateways {
			_, body := g.Get("/readyz/shop")
			states = append(states, strings.TrimSpace(strings.TrimPrefix(body, "shop:")))
		}
		if !slices.Equal(slices.Sorted(slices.Values(states)), []string{"standby", "standby", "streaming"}) {
			return fmt.Sprintf("they are %q", states)
		}
		leader, standby = c.gateways[slices.Index(states, "streaming")], c.gateways[slices.Index(states, "standby")]
		return ""
	})
	return leader, standby
}

func (c *cluster) open(entry string) {
	c.t.Helper()
	c.entry = entry
	c.enter(entry, clusterToken)
}

// openOnStandby returns the leader.
func (c *cluster) openOnStandby() *gateway.Gateway {
	c.t.Helper()
	leader, standby := c.roles()
	c.open(addressOf(standby))
	return leader
}

// sell writes the next of a series of numbered rows.
func (c *cluster) sell() {
	c.t.Helper()
	c.sold++
	c.exec(fmt.Sprintf("INSERT INTO shop.sale (book_id) VALUES (%d)", c.sold))
}

// followSales sells until the tail shows a new row, and requires it to admit each gap. It returns how many it admits.
func (c *cluster) followSales() (admitted int) {
	c.t.Helper()
	entry, before := regexp.MustCompile(`book_id (\d+)|may be missing`), c.sold
	var feed string
	c.await("see a new sale in the tail", func() string {
		c.sell()
		feed = c.text(".feed")
		if newest := entry.FindStringSubmatch(feed); newest != nil {
			if number, _ := strconv.Atoi(newest[1]); number > before {
				return ""
			}
		}
		return "it holds " + feed
	})
	newer := 0
	for _, found := range entry.FindAllStringSubmatch(feed, -1) {
		number, _ := strconv.Atoi(found[1])
		if number == 0 {
			admitted++
		} else if newer != 0 && number != newer-1 {
			c.t.Fatalf("in the tail, sale %d follows %d: %s", newer, number, feed)
		}
		newer = number
	}
	return admitted
}

// killLeader requires the page to say that the leader is dead, and then to show what follows. Sales go on meanwhile.
func (c *cluster) killLeader(leader *gateway.Gateway, afterwards string) {
	c.t.Helper()
	story := regexp.MustCompile(`(?s)shop is retrying its leader ` + c.nameOf(leader) + ` does not answer.*\n[^\n]*` + afterwards + `[^\n]*$`)
	c.call("remember", "main :is(.page-head, .notice)")
	leader.Kill()
	c.await("see the takeover", func() string {
		c.sell()
		seen := c.call("remembered")
		if strings.Contains(seen, "shop standby") || strings.Contains(seen, "1 standby") {
			c.t.Fatalf("the page has shown a standby's state as that of the instance: %s", seen)
		}
		if !story.MatchString(seen) {
			return "the page has shown " + seen
		}
		return ""
	})
	c.expect(".notice", "^$")
}

func (c *cluster) watchOverview() {
	leader := c.openOnStandby()
	c.expect("main", "shop streaming "+c.nameOf(leader)+" .* Gateways(.* up ){3}")
	c.killLeader(leader, "1 instance: 1 streaming")
	c.sellUntil(".trend.rate", "[1-9]")
	c.await("see the dead gateway leave the list", func() string { return regexp.MustCompile(c.nameOf(leader)).FindString(c.text("main")) })
	leader.Start()
	c.expect("main", "Gateways .*"+c.nameOf(leader)+" up \\S+ shop ")
}

func (c *cluster) watchPipelineAndTail() {
	leader := c.openOnStandby()
	c.visit("/instances/shop/")
	c.expect(".page-head", "Led by "+c.nameOf(leader)+`, with \S+, \S+ standing by`)
	c.killLeader(leader, `shop streaming Led by \S+, with \S+ standing by`)
	c.sellUntil(".pipeline", `^Source shop \S+ Rows/s [1-9]`)
	leader.Start()

	leader = c.openOnStandby()
	c.openTail("sale")
	c.followSales()
	c.killLeader(leader, "shop streaming")
	if c.followSales() > 0 {
		c.t.Errorf("the tail was interrupted, though its gateway stayed: %s", c.text(".feed"))
	}
	leader.Start()
}

func (c *cluster) loseAnAction() {
	leader := c.openOnStandby()
	c.visit("/instances/shop/")
	c.askForSnapshot()
	// NATS gives a frozen gateway the request, as it does one that dies a moment later.
	c.check(leader.Process().Signal(syscall.SIGSTOP))
	c.click("Start")
	c.expect("dialog [role=alert]", "Start failed .*"+c.nameOf(leader)+" .*may or may not have been made")
	leader.Kill()
	c.expect(".page-head", "^shop streaming")
	c.confirm("Start")
	c.expect(".list tbody", "^shop.book done 2 rows$")
	leader.Start()
}

func (c *cluster) loseOwnGateway() {
	leader, _ := c.roles()
	c.open(addressOf(leader))
	c.openTail("user")
	c.tailRow("Before")
	c.check(leader.Process().Signal(syscall.SIGSTOP))
	c.expect("[role=alert]", "These figures are not live The gateway is slow to answer")
	leader.Kill()
	c.expect("[role=alert]", "These figures are not live The gateway does not answer")
	leader.Start()
	c.expect("[role=alert]", "^$")
	leader, _ = c.roles()
	c.expect(".page-head", "^shop streaming Led by "+c.nameOf(leader))
	c.tailRow("After")
	c.expect(".feed", "After.* may be missing.*Before")
}

// Each gateway dies in its turn, so the tail loses its own at least once.
func (c *cluster) useBalancer(address string) {
	c.open(address)
	c.openTail("sale")
	c.followSales()
	admitted := 0
	for _, g := range c.gateways {
		g.Kill()
		admitted += c.followSales()
		g.Start()
		c.roles()
	}
	if admitted == 0 {
		c.t.Error("the tail has not said that it was interrupted")
	}
	c.expect(".notice", "^$")
	c.readAndWrite("Balanced")
}

func (c *cluster) loseNATS() {
	leader, standby := c.roles()
	c.nats.Shutdown()
	for _, g := range []*gateway.Gateway{standby, leader} {
		c.load(addressOf(g) + "#token=" + clusterToken)
		c.expect(".notice", "shop is retrying .*"+c.nameOf(g)+" has no connection to NATS")
	}
}
