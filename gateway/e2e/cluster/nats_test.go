// Package cluster tests several gateways on a NATS cluster, with a MySQL primary and its replica.
// Each is a process of its own.
package cluster

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// natsVariable makes the test binary a NATS server, on the configuration file that it names.
const natsVariable = "SLUICE_TEST_NATS_CONFIG"

func TestMain(m *testing.M) {
	if file := os.Getenv(natsVariable); file != "" {
		if err := serveNATS(file); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(gateway.Main(m))
}

// serveNATS serves until the test that holds its standard input has gone.
func serveNATS(file string) error {
	options, err := server.ProcessConfigFile(file)
	if err != nil {
		return err
	}
	s, err := server.NewServer(options)
	if err != nil {
		return err
	}
	s.ConfigureLogger()
	s.Start()
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

type natsNode struct {
	t                  *testing.T
	name, address, dir string
	process            *exec.Cmd
}

func startNATS(t *testing.T, count int) (nodes []*natsNode) {
	var routes []string
	for range count {
		routes = append(routes, gateway.FreeAddress(t))
	}
	for i, route := range routes {
		n := &natsNode{t: t, name: fmt.Sprint("n", i), address: gateway.FreeAddress(t), dir: t.TempDir()}
		config := fmt.Sprintf("server_name: %s\nlisten: %q\njetstream {store_dir: %q, max_file_store: 1TB}\nlog_file: %q\n", n.name, n.address, n.dir, filepath.Join(n.dir, "log"))
		if count > 1 {
			// Gateways that learned the nodes' own addresses would go round their links.
			config += fmt.Sprintf("cluster {name: test, listen: %q, no_advertise: true, routes: [\"nats://%s\"]}\n", route, strings.Join(routes, `", "nats://`))
		}
		check(t, os.WriteFile(filepath.Join(n.dir, "nats.conf"), []byte(config), 0o600))
		n.start()
		t.Cleanup(n.kill)
		nodes = append(nodes, n)
	}
	return nodes
}

func (n *natsNode) start() {
	program, err := os.Executable()
	check(n.t, err)
	n.process = exec.Command(program)
	n.process.Env, n.process.Stderr = append(os.Environ(), natsVariable+"="+filepath.Join(n.dir, "nats.conf")), os.Stderr
	_, err = n.process.StdinPipe()
	check(n.t, err)
	check(n.t, n.process.Start())
}

func (n *natsNode) kill() {
	_ = n.process.Process.Kill()
	_ = n.process.Wait()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
