package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

const streamName = "SLUICE_shop"

// rig is three gateways that run the instance shop, each with links of its own to every server.
type rig struct {
	t        *testing.T
	random   *rand.Rand
	nats     []*natsNode
	js       jetstream.JetStream
	stream   jetstream.Stream
	dbs      [2]*mysqld.Server
	primary  int
	gateways []*node
	load     *workload

	swapped  bool
	maxBytes string
}

type node struct {
	*gateway.Gateway
	toNATS, toMySQL []*link
}

// newRig starts everything. The gateways run program, or with "" the ordinary binary.
func newRig(t *testing.T, seed uint64, program string) *rig {
	r := &rig{t: t, random: rand.New(rand.NewPCG(seed, 0)), nats: startNATS(t, 3), maxBytes: "1GiB"}
	for i := range r.dbs {
		r.dbs[i] = mysqld.New(t, mysqld.Options{ServerID: uint32(i + 1), Args: []string{"--log-slave-updates", "--skip-slave-start"}})
	}
	r.dbs[1].Replicate(t, r.dbs[0])
	var addresses []string
	for _, n := range r.nats {
		addresses = append(addresses, n.address)
	}
	for range 3 {
		r.gateways = append(r.gateways, r.newNode(program))
	}
	r.configure()
	for _, g := range r.gateways {
		g.Start()
	}
	r.leader()
	// Frequent pings take the test itself away from a frozen server.
	nc, err := nats.Connect(strings.Join(addresses, ","), nats.MaxReconnects(-1), nats.ReconnectWait(pollInterval), nats.PingInterval(time.Second))
	check(t, err)
	t.Cleanup(nc.Close)
	r.js, err = jetstream.New(nc)
	check(t, err)
	// This consumer never reads, so nothing is trimmed and the whole run can be checked at its end.
	r.retry("a consumer", func(ctx context.Context) (err error) {
		if r.stream, err = r.js.Stream(ctx, streamName); err == nil {
			_, err = r.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: "idle"})
		}
		return err
	})
	r.load = startWorkload(t, r.dbs[0], seed)
	return r
}

func (r *rig) newNode(program string) *node {
	g := &node{}
	var urls []string
	for _, n := range r.nats {
		l := newLink(r.t, n.address)
		g.toNATS, urls = append(g.toNATS, l), append(urls, "nats://"+l.address)
	}
	for _, db := range r.dbs {
		g.toMySQL = append(g.toMySQL, newLink(r.t, db.Addr))
	}
	g.Gateway = gateway.New(r.t, "nats: {url: '"+strings.Join(urls, ",")+"'}")
	g.Program = program
	return g
}

func (r *rig) configure() {
	masked := "'shop.entry.note': redact"
	if r.swapped {
		masked += ", 'shop.entry.stars': redact"
	}
	for _, g := range r.gateways {
		g.Instance("shop",
			fmt.Sprintf("source: {url: 'mysql://%s:%s@%s', standby: ['%s'], timeout: 3s, tls: {mode: disabled}, failover: {interval: 300ms}}",
				mysqld.User, mysqld.Password, g.toMySQL[0].address, g.toMySQL[1].address),
			"plugins: [{use: mask, with: {columns: {"+masked+"}, optional: [shop.entry.note]}, limits: {time: 2m}}]",
			"outputs: [{rows_per_message: 5}]", "stream: {max_bytes: "+r.maxBytes+"}")
	}
}

// retry repeats a request that NATS may lose in an election.
func (r *rig) retry(what string, request func(context.Context) error) {
	r.t.Helper()
	gateway.Eventually(r.t, what, func() bool {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		if request(ctx) == nil {
			return true
		}
		time.Sleep(pollInterval)
		return false
	})
}

// pollInterval keeps the test's own questions from loading the servers.
const pollInterval = 40 * time.Millisecond

// leader waits until one gateway streams and the others stand by.
func (r *rig) leader() (leader *node) {
	r.t.Helper()
	r.retry("one leader and two standbys", func(context.Context) error {
		var states string
		for _, g := range r.gateways {
			_, body := g.Get("/readyz/shop")
			if states += body; strings.Contains(body, "streaming") {
				leader = g
			}
		}
		if strings.Count(states, "streaming") != 1 || strings.Count(states, "standby") != len(r.gateways)-1 {
			return fmt.Errorf("%q", states)
		}
		return nil
	})
	return leader
}

// awaitFlow waits until a row that is written from now on is in the stream.
func (r *rig) awaitFlow() {
	r.t.Helper()
	want := r.load.write(1)
	r.retry("the stream to go on", func(ctx context.Context) error {
		msg, err := r.stream.GetLastMsgForSubject(ctx, "cdc.shop.shop.entry")
		if err != nil {
			return err
		}
		var m entries
		if err := json.Unmarshal(msg.Data, &m); err != nil || len(m.Rows) == 0 || m.Rows[len(m.Rows)-1].After.ID < want {
			return fmt.Errorf("row %d is not there yet", want)
		}
		return nil
	})
}

func (r *rig) streamInfo() (info *jetstream.StreamInfo) {
	r.t.Helper()
	r.retry("the stream to have a leader and two replicas that are up to date", func(ctx context.Context) (err error) {
		if info, err = r.stream.Info(ctx); err != nil {
			return err
		}
		if c := info.Cluster; c.Leader == "" || len(c.Replicas) != 2 || !c.Replicas[0].Current || !c.Replicas[1].Current {
			return fmt.Errorf("%+v", c)
		}
		return nil
	})
	return info
}
