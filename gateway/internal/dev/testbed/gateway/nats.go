package gateway

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
)

// StartNATS runs a server with JetStream until the test ends.
func StartNATS(tb testing.TB, o *server.Options) *server.Server {
	tb.Helper()
	o.Host, o.Port, o.NoSigs = "127.0.0.1", server.RANDOM_PORT, true
	o.JetStream, o.JetStreamMaxStore, o.StoreDir = true, 1<<40, tb.TempDir()
	s, err := server.NewServer(o)
	if err != nil {
		tb.Fatal(err)
	}
	s.Start()
	tb.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(Patience) {
		tb.Fatal("NATS did not start")
	}
	return s
}

// StartCluster runs three servers, and returns once they can place three copies of a stream.
func StartCluster(tb testing.TB) (servers []*server.Server) {
	tb.Helper()
	routes := []string{FreeAddress(tb), FreeAddress(tb), FreeAddress(tb)}
	for i, route := range routes {
		host, port, _ := net.SplitHostPort(route)
		number, _ := strconv.Atoi(port)
		servers = append(servers, StartNATS(tb, &server.Options{
			ServerName: fmt.Sprint("n", i), Cluster: server.ClusterOpts{Name: "test", Host: host, Port: number},
			Routes: server.RoutesFromStr("nats://" + strings.Join(routes, ",nats://")),
		}))
	}
	Eventually(tb, "the cluster to form", func() bool {
		return slices.ContainsFunc(servers, func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) == len(servers) })
	})
	return servers
}
