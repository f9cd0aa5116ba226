package canaltest

import (
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// ZooKeeper starts Debian's ZooKeeper, and returns its address and a session with it.
func ZooKeeper(tb testing.TB) (string, *zk.Conn) {
	tb.Helper()
	address := gateway.FreeAddress(tb)
	conn, _ := ZooKeeperAt(tb, address)
	return address, conn
}

// ZooKeeperAt starts one with no data at an address.
func ZooKeeperAt(tb testing.TB, address string) (conn *zk.Conn, kill func()) {
	tb.Helper()
	if _, err := os.Stat(zooKeeperJar); err != nil {
		tb.Skip("ZooKeeper is not installed: apt-get install zookeeper")
	}
	dir := tb.TempDir()
	_, port, _ := net.SplitHostPort(address)
	settings := filepath.Join(dir, "zoo.cfg")
	Must(tb, os.WriteFile(settings, []byte("clientPortAddress=127.0.0.1\nclientPort="+port+"\ndataDir="+dir+"\nforceSync=no\nadmin.enableServer=false\n"), 0o600))
	server := exec.CommandContext(tb.Context(), "java", "-Xmx64m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC",
		"-cp", zooKeeperJar, "org.apache.zookeeper.server.ZooKeeperServerMain", settings)
	Must(tb, server.Start())
	kill = func() { _, _ = server.Process.Kill(), server.Wait() }
	tb.Cleanup(kill)
	Eventually(tb, "ZooKeeper answers", func() bool { conn = trySession(tb, address); return conn != nil })
	tb.Cleanup(conn.Close)
	return conn, kill
}

// trySession returns nil unless ZooKeeper answers soon. While it starts, it may take a connection and never answer.
func trySession(tb testing.TB, address string) *zk.Conn {
	conn, _, err := zk.Connect([]string{address}, Patience/4, zk.WithLogger(log.New(io.Discard, "", 0)))
	Must(tb, err)
	giveUp := time.AfterFunc(3*time.Second, conn.Close)
	if _, _, err := conn.Exists("/"); !giveUp.Stop() || err != nil {
		conn.Close()
		return nil
	}
	return conn
}
