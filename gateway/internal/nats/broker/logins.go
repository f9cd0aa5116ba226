package broker

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/gate"
)

// ErrNoToken says that no embedded server has run on a data directory.
var ErrNoToken = errors.New("there is no token for NATS")

// AdminToken returns the administrator's token that the embedded server made.
func AdminToken(c conf.NATS) (conf.Secret, error) {
	text, err := os.ReadFile(c.AdminTokenFile)
	token := strings.TrimSpace(string(text))
	// A power cut at first start may leave the file empty.
	if errors.Is(err, fs.ErrNotExist) || err == nil && token == "" {
		return "", fmt.Errorf("%w in %s", ErrNoToken, filepath.Dir(c.AdminTokenFile))
	}
	return conf.Secret(token), err
}

// logins says who may connect to the embedded server, and as what.
type logins struct {
	conf.NATS
	generated conf.Secret
}

func openLogins(c conf.NATS) (logins, error) {
	token, err := AdminToken(c)
	if errors.Is(err, ErrNoToken) {
		token = conf.Secret(rand.Text())
		err = os.WriteFile(c.AdminTokenFile, []byte(token+"\n"), 0o600)
	}
	return logins{c, token}, err
}

func (l logins) roleOf(given server.ClientOpts) gate.Role {
	switch {
	case same(given.Token, l.generated), same(given.Token, l.Token), given.Username == l.User && same(given.Password, l.Password):
		return gate.Administrator
	case !l.HasLogin(), given.Username == l.Consumer.User && same(given.Password, l.Consumer.Password):
		return gate.Consumer
	}
	return gate.Nobody
}

// same compares in constant time. Nothing matches a secret that is not set.
func same(given string, secret conf.Secret) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && secret != ""
}
