package api

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/internal/textfile"
)

var validToken = regexp.MustCompile(`^[!-~]{16,512}$`)

type access int

const (
	noAccess access = iota
	readAccess
	fullAccess
)

// Tokens are the two that a gateway accepts. Their files are read for each request.
type Tokens struct{ full, readOnly func() conf.Secret }

// Full returns the token that may do everything.
func (t Tokens) Full() conf.Secret { return t.full() }

func (t Tokens) grant(r *http.Request) access {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	offered := sha256.Sum256([]byte(strings.TrimSpace(token)))
	is := func(token conf.Secret) bool {
		wanted := sha256.Sum256([]byte(token))
		return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(offered[:], wanted[:]) == 1
	}
	switch {
	case is(t.readOnly()): // first, in case both files now hold the same
		return readAccess
	case is(t.full()):
		return fullAccess
	}
	return noAccess
}

// TokenSource is where a configuration keeps one token.
type TokenSource struct {
	key   string
	value conf.Secret
	// named is the operator's file, and own the one in the data directory.
	named, own string
}

// FullToken locates the token that may do everything.
func FullToken(c *conf.Config) TokenSource {
	return TokenSource{"http.token", c.HTTP.Token, c.HTTP.TokenFile, filepath.Join(c.DataDir, "api-token")}
}

// ReadToken locates the read-only token.
func ReadToken(c *conf.Config) TokenSource {
	return TokenSource{"http.read_token", c.HTTP.ReadToken, c.HTTP.ReadTokenFile, filepath.Join(c.DataDir, "api-read-token")}
}

// ErrNoToken says that no token is set, and that the data directory holds none.
var ErrNoToken = errors.New("there is no token")

// Read returns the token.
func (s TokenSource) Read() (conf.Secret, error) {
	text, origin := []byte(s.value), s.key
	var err error
	switch {
	case s.value != "":
	case s.named != "":
		origin = s.named
		if text, err = os.ReadFile(s.named); err != nil {
			return "", fmt.Errorf("%s_file: %w", s.key, err)
		}
	default:
		origin = s.own
		// A power cut at first start may leave the file empty.
		if text, err = os.ReadFile(s.own); errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
			return "", fmt.Errorf("%w in %s", ErrNoToken, filepath.Dir(s.own))
		} else if err != nil {
			return "", err
		}
	}
	token := strings.TrimSpace(string(textfile.Decode(text)))
	if !validToken.MatchString(token) {
		return "", fmt.Errorf("%s: a token is 16 to 512 ASCII characters without spaces, as `openssl rand -hex 32` prints", origin)
	}
	return conf.Secret(token), nil
}

func (s TokenSource) open() (current func() conf.Secret, err error) {
	if _, err := s.Read(); errors.Is(err, ErrNoToken) {
		if err := os.WriteFile(s.own, []byte(rand.Text()+"\n"), 0o600); err != nil {
			return nil, err
		}
	}
	return conf.Reread(s.Read)
}

// OpenTokens returns a gateway's tokens, and makes those that are not set. The caller has locked the data directory.
func OpenTokens(c *conf.Config) (t Tokens, err error) {
	if t.full, err = FullToken(c).open(); err != nil {
		return t, err
	}
	if t.readOnly, err = ReadToken(c).open(); err == nil && t.readOnly() == t.full() {
		err = errors.New("http.read_token is the same as http.token: give it a value of its own")
	}
	return t, err
}
