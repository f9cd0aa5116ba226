package e2e

import (
	"bufio"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// loneNATS is a NATS server outside the gateway, with a login and TLS.
type loneNATS struct {
	t       *testing.T
	address string
	options server.Options
	server  *server.Server
	// ca is the PEM of its certificate, which names example.com and 127.0.0.1.
	ca string
}

const natsUser, natsPassword = "gateway", "nats-secret"

func newLoneNATS(t *testing.T) *loneNATS {
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	n := &loneNATS{t: t, address: gateway.FreeAddress(t)}
	n.ca = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	at, err := net.ResolveTCPAddr("tcp", n.address)
	requireNoError(t, err)
	n.options = server.Options{
		Host: "127.0.0.1", Port: at.Port, JetStream: true, JetStreamMaxStore: 1 << 40, StoreDir: t.TempDir(), NoSigs: true,
		Username: natsUser, Password: natsPassword, AuthTimeout: gateway.Patience.Seconds(),
		TLSConfig: &tls.Config{Certificates: lender.TLS.Certificates}, TLSTimeout: gateway.Patience.Seconds(),
	}
	return n
}

func (n *loneNATS) start() {
	var err error
	n.server, err = server.NewServer(n.options.Clone())
	requireNoError(n.t, err)
	n.server.Start()
	n.t.Cleanup(n.stop)
	if !n.server.ReadyForConnections(gateway.Patience) {
		n.t.Fatal("NATS did not start")
	}
}

func (n *loneNATS) stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

func (n *loneNATS) client() jetstream.JetStream {
	nc, err := nats.Connect("", nats.InProcessServer(n.server), nats.UserInfo(natsUser, natsPassword), nats.Timeout(gateway.Patience), nats.NoReconnect())
	requireNoError(n.t, err)
	n.t.Cleanup(nc.Close)
	js, err := jetstream.New(nc, jetstream.WithDefaultTimeout(gateway.Patience))
	requireNoError(n.t, err)
	return js
}

func (n *loneNATS) gateway(password string) *gateway.Gateway {
	g := gateway.New(n.t, fmt.Sprintf("nats: {url: 'nats://%s:%s@%s', tls: {ca: ca.pem}}", natsUser, password, n.address))
	g.Write("ca.pem", n.ca)
	return g
}

func TestExternalNATSIsAwaitedAndOutlived(t *testing.T) {
	needTestAll(t, "takes long")
	t.Parallel()
	n, l := newLoneNATS(t), newLedger(t, mysqld.New(t, mysqld.Options{}), "shop")
	g := n.gateway(natsPassword)
	l.configure(g, l.url(), rowByRow)
	g.Start()
	g.WaitLog("waiting for NATS")
	requireAliveButNotReady(t, g)
	n.start()
	g.WaitReady("")
	for range 3 {
		begun := l.rows + 10
		l.write(1, 1, 8000, 1)
		l.awaitMessages(n.client(), begun)
		n.stop()
		l.write(5)
		n.start()
	}
	l.requireFrom(n.client(), 1)
	g.Stop()
	requireNoSecret(t, g.Log())
}

func TestUnusableNATSIsRefused(t *testing.T) {
	t.Parallel()
	n := newLoneNATS(t)
	n.start()
	requireOneLine(t, n.gateway("wrong-secret"), []string{"run"}, "refused the login", "nats.password")

	g := gateway.New(t, "nats: {url: 'tls://"+n.address+"'}")
	requireOneLine(t, g, []string{"run"}, "is not trusted", "nats.tls.ca")

	g = gateway.New(t, "nats: {url: 'nats://"+n.address+"', credentials: missing.creds}")
	requireOneLine(t, g, []string{"run"}, "missing.creds")

	g = gateway.New(t, "nats: {url: 'nats://"+serveOldNATS(t)+"'}")
	requireOneLine(t, g, []string{"run"}, "version 2.12.4 is too old", "2.14")
}

// serveOldNATS greets one client as NATS 2.12 would.
func serveOldNATS(t *testing.T) (address string) {
	listener := listenOnLoopback(t)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprint(conn, `INFO {"server_id":"old","version":"2.12.4","proto":1,"headers":true,"jetstream":true,"max_payload":1048576}`+"\r\n")
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "PING") {
				fmt.Fprint(conn, "PONG\r\n")
			}
		}
	}()
	return listener.Addr().String()
}
