package tcp

import (
	"crypto/sha1"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
)

// login checks who may connect.
type login struct {
	user   string
	stored []byte // SHA1(SHA1(password)), or nil if any password passes
}

// Check reports what is wrong with a listener's settings.
func Check(settings conf.Canal) error {
	_, err := newLogin(settings)
	return err
}

func newLogin(settings conf.Canal) (login, error) {
	l := login{user: settings.User}
	switch {
	case settings.Password != "" && settings.PasswordHash != "":
		return l, errors.New("canal.password and canal.password_hash are both set: keep one")
	case settings.Password != "":
		l.stored = digest(digest([]byte(settings.Password)))
	case settings.PasswordHash != "":
		var err error
		if l.stored, err = hex.DecodeString(strings.TrimPrefix(string(settings.PasswordHash), "*")); err != nil || len(l.stored) != sha1.Size {
			return l, errors.New("canal.password_hash must be the 40 hex digits of Canal's canal.passwd; put a plain password in canal.password")
		}
	case settings.Listen != "" && !settings.AllowAnonymous && !isLoopback(settings.Listen):
		return l, fmt.Errorf("canal.listen %s reaches beyond loopback with no password: set canal.password, or canal.allow_anonymous: true", settings.Listen)
	}
	return l, nil
}

func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// accepts checks a token, which is SHA1(password) XOR SHA1(seeds, stored) in hex.
func (l login) accepts(user, token string, seeds []byte) bool {
	if l.user != "" && user != l.user {
		return false
	}
	if l.stored == nil {
		return true
	}
	once, err := hex.DecodeString(token)
	if err != nil || len(once) != sha1.Size {
		return false
	}
	subtle.XORBytes(once, once, digest(slices.Concat(seeds, l.stored)))
	return subtle.ConstantTimeCompare(digest(once), l.stored) == 1
}

func digest(data []byte) []byte {
	sum := sha1.Sum(data)
	return sum[:]
}
