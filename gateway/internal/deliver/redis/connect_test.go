package redis_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/redis"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
)

const loginOfTheManual = "user sluice on >own-secret ~shop:* ~_sluice:* +@read +@write +@scripting +@connection -@dangerous +info +cluster|slots +cluster|shards +cluster|nodes"

func TestBadSettingsAreRefused(t *testing.T) {
	for words, settings := range map[string]conf.Sink{
		"number of a database": {Endpoint: conf.Endpoint{Path: "shop"}},
		"no options":           {Endpoint: conf.Endpoint{Query: url.Values{"db": {"1"}}}},
		"as: delete":           {Redis: conf.RedisSink{As: "delete", Expire: time.Hour}},
		"at least 1ms":         {Redis: conf.RedisSink{Expire: time.Microsecond}},
		"redis.master":         {Redis: conf.RedisSink{SentinelPassword: "a-secret"}},
	} {
		_, err := redis.New(sink.Options{Sink: settings})
		fails(t, err, false, words)
	}
}

func TestThePathChoosesTheDatabase(t *testing.T) {
	t.Parallel()
	server := start(t)
	o := optionsFor(server.Addr)
	o.Endpoint.Path = "3"
	lead(t, o, 1).store(books(1, "a")...)
	keyspace := server.Client.InfoMap(t.Context()).Val()["Keyspace"]
	same(t, keyspace, map[string]string{"db3": "keys=2,expires=0,avg_ttl=0"})
	o.Endpoint.Path = "16"
	_, err := tryConnect(t, o)
	fails(t, err, true, "path of url")
	_, err = tryConnect(t, optionsFor(server.Addr, server.Addr))
	fails(t, err, true, "not a Cluster")
}

func TestTheLoginOfTheManualIsEnough(t *testing.T) {
	t.Parallel()
	server := start(t, loginOfTheManual)
	o := optionsFor(server.Addr)
	o.User, o.Password, o.PasswordFile = "sluice", "", filepath.Join(t.TempDir(), "password")
	Must(t, os.WriteFile(o.PasswordFile, []byte("old-secret\n"), 0o600))
	s, err := tryConnect(t, o)
	fails(t, err, true, "refused the login")
	Must(t, os.WriteFile(o.PasswordFile, []byte("own-secret\n"), 0o600))
	_, err = s.Connect(t.Context())
	Must(t, err)
	s.Close()

	for n, as := range []string{"hash", "json"} {
		o.Redis.As = as
		s = lead(t, o, uint64(100*n+1))
		Must(t, s.Permitted(t.Context(), []*sink.Table{book}))
		s.store(books(2, "a")...)
		s.holds(books(2, "a")...)
		Must(t, s.Drop(t.Context(), book))
	}
	other := tableOf("blog:post", 1, book.Columns...)
	fails(t, s.Permitted(t.Context(), []*sink.Table{book, other}), true, "~blog:post:*")
	_, err = s.write(put(other, "1", "a"))
	fails(t, err, true, "lacks a permission")

	do(t, server, "acl", "setuser", "sluice", "-mset")
	s = lead(t, o, 1000)
	fails(t, s.Permitted(t.Context(), []*sink.Table{book}), true, "+mset")
	_, err = s.write(books(1, "a")...)
	fails(t, err, true, "lacks a permission")
}

func TestTLSChecksBothSides(t *testing.T) {
	t.Parallel()
	public, private, keyErr := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, public, private)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	file := filepath.Join(t.TempDir(), "pair.pem")
	pair := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	Must(t, errors.Join(keyErr, certificateErr, err, os.WriteFile(file, pair, 0o600)))
	server := start(t, "tls-port SECOND_PORT", "tls-cert-file "+file, "tls-key-file "+file, "tls-ca-cert-file "+file)

	o := optionsFor("127.0.0.1:" + server.SecondPort)
	o.Endpoint.Scheme = "rediss"
	_, err = tryConnect(t, o)
	fails(t, err, true, "tls.ca")
	o.TLS = conf.TLS{CA: file, Cert: file, Key: file}
	s := lead(t, o, 1)
	s.store(books(1, "a")...)
	s.holds(books(1, "a")...)
	o.TLS.ServerName = "another"
	_, err = tryConnect(t, o)
	fails(t, err, true, "tls.server_name")
}
