package e2e

import (
	"net/http"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestRotatedPasswordAndTokenNeedNoRestart(t *testing.T) {
	needTestAll(t, "takes long")
	t.Parallel()
	db, g := mysqld.New(t, mysqld.Options{}), gateway.New(t)
	l := newLedger(t, db, "shop")
	g.Env = []string{"SLUICE_HTTP_TOKEN_FILE=secrets/token"}
	g.Write("secrets/token", "the-first-token-of-two\n")
	g.Write("secrets/password", mysqld.Password+"\n")
	l.configure(g, "url: 'mysql://"+mysqld.User+"@"+db.Addr+"', password_file: ../secrets/password")
	g.StartReady()
	l.write(1)
	js := gateway.Connect(t, g.NATS)
	l.awaitMessages(js, 1)

	// The server has the new password before the file does.
	db.Exec(t, "ALTER USER "+mysqld.User+" IDENTIFIED BY 'rotated-secret'")
	requireNoError(t, db.Restart())
	requireHalt(t, g, "shop", "refused the login")
	g.Write("secrets/password", "rotated-secret\n")
	l.write(1)
	g.WaitReady("")
	l.requireFrom(js, 1)
	chains := map[string]bool{}
	left := l.rows
	gateway.Consume(t, js, "shop", "cdc.shop.shop.entry", func(m gateway.Message) bool {
		chains[m.Header.Get("Sluice-Chain")] = true
		left--
		return left > 0
	})
	if len(chains) != 1 {
		t.Errorf("the chain's version changed: %v", chains)
	}

	g.Write("secrets/token", "the-second-token-of-two\n")
	requirePrints(t, g, "status", "streaming")
	request, err := http.NewRequest(http.MethodGet, "http://"+g.HTTP+"/api/v1/me", nil)
	requireNoError(t, err)
	request.Header.Set("Authorization", "Bearer the-first-token-of-two")
	response, err := http.DefaultClient.Do(request)
	requireNoError(t, err)
	if _ = response.Body.Close(); response.StatusCode != http.StatusUnauthorized {
		t.Errorf("the old token got %s", response.Status)
	}
	requireNoSecret(t, g.Log())
}
