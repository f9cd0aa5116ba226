package broker

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/broker/gate"
)

// logins says who may connect to the embedded server, and as what.
type logins struct {
	config conf.NATS
	// ownToken and gateToken are for connections within this process.
	ownToken, gateToken string
	// consumers is their account. It is set before gateOpen is closed, unless the gate failed to open.
	consumers *server.Account
	gateOpen  chan struct{}
}

func newLogins(c conf.NATS) *logins {
	return &logins{config: c, ownToken: rand.Text(), gateToken: rand.Text(), gateOpen: make(chan struct{})}
}

func (l *logins) required() bool { return l.config.Password != "" || l.config.Token != "" }

// Check implements server.Authentication. A client that is given no account is in Sluice's own.
func (l *logins) Check(client server.ClientAuthentication) bool {
	given, c := client.GetOpts(), l.config
	switch {
	case same(given.Token, l.ownToken), same(given.Token, string(c.Token)), given.Username == c.User && same(given.Password, string(c.Password)):
		client.RegisterUser(&server.User{})
	case same(given.Token, l.gateToken):
		client.RegisterUser(&server.User{Account: l.consumers})
	case given.Username == c.Consumer.User && same(given.Password, string(c.Consumer.Password)):
		if <-l.gateOpen; l.consumers == nil {
			return false
		}
		client.RegisterUser(&server.User{Username: given.Username, Account: l.consumers, Permissions: gate.Permissions()})
	default:
		return false
	}
	return true
}

// same compares in constant time. Nothing matches a secret that is not set.
func same(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && secret != ""
}

// openGate lets consumers in. Their account is made only now: with a second one at its start,
// the server would not give JetStream to the first, which holds the streams with or without logins.
func (e *Embedded) openGate() (err error) {
	defer close(e.logins.gateOpen)
	if e.logins.config.Consumer.User == "" {
		return nil
	}
	defer func() {
		if err != nil {
			e.logins.consumers, err = nil, fmt.Errorf("embedded NATS cannot admit consumers: %w", err)
		}
	}()
	if e.logins.consumers, err = e.server.RegisterAccount("consumers"); err != nil {
		return err
	}
	if err := gate.Link(e.server.GlobalAccount(), e.logins.consumers); err != nil {
		return err
	}
	for _, token := range []string{e.logins.ownToken, e.logins.gateToken} {
		nc, err := nats.Connect("", nats.InProcessServer(e.server), nats.Token(token), nats.Name("sluice gate"),
			nats.NoEcho(), nats.Timeout(loginTimeout), nats.MaxReconnects(-1))
		if err != nil {
			return err
		}
		e.gate = append(e.gate, nc)
	}
	return gate.Open(e.gate[0], e.gate[1])
}
