package canaltest

import (
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/sluice-cdc/sluice/gateway/internal/testbed/gateway"
)

const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// ZooKeeper starts Debian's ZooKeeper, and returns its address and a session with it.
func ZooKeeper(tb testing.TB) (string, *zk.Conn) {
	tb.Helper()
	if _, err := os.Stat(zooKeeperJar); err != nil {
		tb.Skip("ZooKeeper is not installed: apt-get install zookeeper")
	}
	address, dir := gateway.FreeAddress(tb), tb.TempDir()
	_, port, _ := net.SplitHostPort(address)
	settings := filepath.Join(dir, "zoo.cfg")
	Must(tb, os.WriteFile(settings, []byte("clientPortAddress=127.0.0.1\nclientPort="+port+"\ndataDir="+dir+"\nforceSync=no\nadmin.enableServer=false\n"), 0o600))
	server := exec.CommandContext(tb.Context(), "java", "-Xmx64m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", zooKeeperJar, "org.apache.zookeeper.server.ZooKeeperServerMain", settings)
	Must(tb, server.Start())
	tb.Cleanup(func() { _ = server.Wait() })
	conn, _, err := zk.Connect([]string{address}, Patience/4, zk.WithLogger(log.New(io.Discard, "", 0)))
	Must(tb, err)
	tb.Cleanup(conn.Close)
	Eventually(tb, "ZooKeeper answers", func() bool { _, _, err := conn.Exists("/"); return err == nil })
	return address, conn
}
