package mongodb

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/dns"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
)

func TestBadURLsAreRefused(t *testing.T) {
	for url, words := range map[string]string{
		"mongodb://db/?colour=red":                "not supported",
		"mongodb://db/?tlsCAFile=ca.pem":          "tls block",
		"mongodb://db/?w=1":                       "only be majority",
		"mongodb://db/?w=majority&w=0":            "only once",
		"mongodb://db/?authMechanism=MONGODB-AWS": "only be SCRAM",
		"mongodb://db/shop/book":                  "one database",
		"mongodb+srv://db:27017":                  "without a port",
	} {
		if _, err := New(optionsOf(t, url)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s gave %v", url, err)
		}
	}
	_, err := New(optionsOf(t, "mongodb+srv://db/shop?retryWrites=true&w=majority&appName=a&authsource=admin"))
	Must(t, err)
}

func TestALoginNeedsOnlyReadWrite(t *testing.T) {
	onBoth(t, func(t *testing.T, s *server) {
		const password = "p@ss +%/:word"
		ctx, table, o := t.Context(), newTable("book", 1, "id text"), optionsOf(t, s.URL())
		user := bson.D{{Key: "createUser", Value: "app"}, {Key: "pwd", Value: password}, {Key: "roles", Value: bson.A{"readWrite"}}}
		Must(t, s.root.Database("shop").RunCommand(ctx, user).Err())
		defer s.root.Database("shop").RunCommand(ctx, bson.M{"dropUser": "app"})

		o.User, o.Password, o.PasswordFile = "app", "", filepath.Join(t.TempDir(), "password")
		o.Endpoint.Query.Set("authSource", "shop")
		Must(t, os.WriteFile(o.PasswordFile, []byte("wrong"), 0o600))
		target, err := connect(t, o)
		expectHalt(t, err, "check the password")
		Must(t, os.WriteFile(o.PasswordFile, []byte(password), 0o600))
		_, err = target.Connect(ctx)
		Must(t, err)
		defer target.Close()
		const grant = `db.grantRolesToUser("app", [{role: "readWrite", db: "sluice"}])`
		expectHalt(t, target.Permitted(ctx, []*sink.Table{table}), grant)
		expectHalt(t, target.Claim(ctx, 1), grant)

		// The second claim must also end what the first has begun.
		o.Endpoint.Path = "shop"
		store(t, lead(t, o, 1, table), put(table, "1"))
		second := lead(t, o, 200)
		Must(t, second.Permitted(ctx, []*sink.Table{table}))
		expectRows(t, second, table, put(table, "1"))
		Must(t, second.Drop(ctx, table))
		_, err = second.Inspect(ctx, table)
		Must(t, err)

		table.Target.Schema = "other"
		expectHalt(t, second.Permitted(ctx, []*sink.Table{table}), `db: "other"`)
		_, err = second.Write(ctx, 201, []sink.Change{put(table, "1")})
		expectHalt(t, err, `db: "other"`)

		o.User, o.PasswordFile = "", ""
		guest, err := connect(t, o)
		Must(t, err)
		expectHalt(t, guest.Permitted(ctx, nil), "asks for a login")
	})
}

func TestTLSChecksTheServer(t *testing.T) {
	s := emptyServer(t, "standalone")
	o := optionsOf(t, s.URL())
	o.TLS = conf.TLS{CA: s.pemKey}
	Must(t, lead(t, o, 1).Permitted(t.Context(), nil))
	o.TLS.CA = writeCertificate(t, t.TempDir())
	if _, err := connect(t, o); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("a certificate of another authority gave %v", err)
	}
}

func TestSRVFindsTheServerAndImpliesTLS(t *testing.T) {
	s := emptyServer(t, "standalone")
	defer func(before dns.Resolver) { *dns.DefaultResolver = before }(*dns.DefaultResolver)
	dns.DefaultResolver.LookupTXT = func(string) ([]string, error) { return []string{"authSource=admin"}, nil }
	dns.DefaultResolver.LookupSRV = func(_, _, _ string) (string, []*net.SRV, error) {
		return "", []*net.SRV{{Target: "one.db.example.test.", Port: 27017}}, nil
	}
	o := optionsOf(t, s.URL()+"/shop")
	address := o.Endpoint.Hosts[0]
	o.Endpoint.Scheme, o.Endpoint.Hosts = "mongodb+srv", []string{"db.example.test"}
	o.Dial = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	if _, err := connect(t, o); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown authority gave %v", err)
	}
	o.TLS.CA = s.pemKey
	Must(t, lead(t, o, 1).Permitted(t.Context(), nil))
}
