package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
)

// natsServers are one server or a cluster, inside the bench's own process.
type natsServers struct {
	dir   string
	nodes []*server.Server
}

func startNATS(count int) (_ *natsServers, err error) {
	n := new(natsServers)
	routes, err := freeAddresses(count)
	if err != nil {
		return nil, err
	}
	if n.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return nil, err
	}
	for i, route := range routes {
		options := &server.Options{
			ServerName: fmt.Sprint("n", i), Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true,
			JetStream: true, JetStreamMaxStore: 1 << 40, StoreDir: filepath.Join(n.dir, fmt.Sprint(i)), SyncInterval: broker.SyncInterval,
		}
		if count > 1 {
			address, _ := net.ResolveTCPAddr("tcp", route) // a listener gave it
			options.Cluster = server.ClusterOpts{Name: "bench", Host: "127.0.0.1", Port: address.Port}
			options.Routes = server.RoutesFromStr("nats://" + strings.Join(routes, ",nats://"))
		}
		node, err := server.NewServer(options)
		if err == nil {
			n.nodes = append(n.nodes, node)
			if node.Start(); !node.ReadyForConnections(time.Minute) {
				err = errors.New("NATS did not start")
			}
		}
		if err != nil {
			n.stop()
			return nil, err
		}
	}
	return n, nil
}

func (n *natsServers) urls() string {
	var urls []string
	for _, node := range n.nodes {
		urls = append(urls, node.ClientURL())
	}
	return strings.Join(urls, ",")
}

func (n *natsServers) stop() {
	for _, node := range n.nodes {
		node.Shutdown()
		node.WaitForShutdown()
	}
	_ = os.RemoveAll(n.dir)
}

func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}
