// Package mongodb is the sink that keeps each table as a MongoDB collection.
package mongodb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/writeconcern"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// The server's error codes.
const (
	codeUnauthorized = 13
	codeLoginFailed  = 18
	codeNotValid     = 121
	codeNotNumber    = 241
	codeDuplicate    = 11000
	codeOtherCase    = 13297
)

// wireVersion is that of MongoDB 5.0, the first to take variables in a write.
const wireVersion = 13

// urlOptions lists the driver's options that a URL may have, with their values where only some are safe.
// The rest would weaken writes, read files, or log in with the credentials of the gateway's machine.
var urlOptions = map[string][]string{
	"authSource": nil, "authMechanism": {"SCRAM-SHA-256", "SCRAM-SHA-1", "PLAIN", "MONGODB-X509"},
	"replicaSet": nil, "directConnection": nil, "loadBalanced": nil, "srvServiceName": nil, "srvMaxHosts": nil,
	"tls": nil, "ssl": nil, "appName": nil, "compressors": nil, "connectTimeoutMS": nil, "serverSelectionTimeoutMS": nil,
	"w": {"majority"}, "journal": {"true"}, "readPreference": {"primary"}, "retryWrites": nil,
}

var (
	majority = &writeconcern.WriteConcern{W: "majority", Journal: new(true)}
	// journaled is for a standalone server. Asked for a majority, version 8.0 answers before its journal is written.
	journaled = &writeconcern.WriteConcern{W: 1, Journal: new(true)}
)

type target struct {
	sink.Options
	// lease is how long a write may take to reach a standalone server.
	lease time.Duration
	connection
}

// connection is what lasts from Connect to Close.
type connection struct {
	client *mongo.Client
	// session carries all writes of rows, so that the next leader can end them.
	session *mongo.Session
	markers *mongo.Collection
	// replicated is set where there are transactions.
	replicated bool
	// marker is the one that Commit expects to find.
	marker *sink.Marker
}

// New is a sink.Kind.
func New(o sink.Options) (sink.Target, error) {
	known := slices.Sorted(maps.Keys(urlOptions))
	for option, values := range o.Endpoint.Query {
		i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, option) })
		if i < 0 {
			return nil, fmt.Errorf("url: the option %q is not supported; use %s, and the tls block for certificates", option, strings.Join(known, ", "))
		}
		if safe := urlOptions[known[i]]; len(values) > 1 {
			return nil, fmt.Errorf("url: give the option %s only once", known[i])
		} else if safe != nil && !slices.Contains(safe, values[0]) {
			return nil, fmt.Errorf("url: the option %s can only be %s", known[i], strings.Join(safe, " or "))
		}
	}
	if path := o.Endpoint.Path; path != "$external" && strings.ContainsAny(path, notInDatabase) {
		return nil, errors.New("url: the path must be the name of one database, as in mongodb://127.0.0.1:27017/shop")
	}
	if hosts := o.Endpoint.Hosts; o.Endpoint.Scheme == "mongodb+srv" && (len(hosts) > 1 || strings.Contains(hosts[0], ":")) {
		return nil, errors.New("url: mongodb+srv takes one host name without a port; use mongodb:// to list servers")
	}
	_, err := o.ClientTLS(false)
	return &target{Options: o, lease: firstLease}, err
}

type dialer func(ctx context.Context, network, address string) (net.Conn, error)

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d(ctx, network, address)
}

func (t *target) clientOptions() (*options.ClientOptions, error) {
	password, err := t.CurrentPassword()
	if err != nil {
		return nil, err
	}
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	account := escape(t.User)
	if password != "" {
		account += ":" + escape(string(password))
	}
	if account != "" {
		account += "@"
	}
	e := t.Endpoint
	uri := fmt.Sprintf("%s://%s%s/%s?%s", e.Scheme, account, strings.Join(e.Hosts, ","), escape(e.Path), e.Query.Encode())
	o := options.Client().SetAppName("sluice").SetServerSelectionTimeout(5 * time.Second).ApplyURI(uri)
	if err := o.Validate(); errors.As(err, new(*net.DNSError)) {
		return nil, err
	} else if err != nil {
		return nil, fault.Haltf("url: %w", err)
	}
	if o.TLSConfig, err = t.ClientTLS(o.TLSConfig != nil); err != nil {
		return nil, err
	}
	// The driver asks over HTTP whether a certificate was revoked.
	o.SetHTTPClient(&http.Client{Transport: &http.Transport{DialContext: t.Dial, DisableKeepAlives: true}})
	return o.SetDialer(dialer(t.Dial)).SetRetryWrites(false).SetWriteConcern(majority), nil
}

func (t *target) Connect(ctx context.Context) (sink.Traits, error) {
	o, err := t.clientOptions()
	if err != nil {
		return sink.Traits{}, err
	}
	client, err := mongo.Connect(o)
	if err != nil {
		return sink.Traits{}, fault.Haltf("url: %w", err)
	}
	t.connection = connection{client: client}
	if err = t.greet(ctx); err != nil {
		t.Close()
	}
	return sink.Traits{}, err
}

func (t *target) greet(ctx context.Context) (err error) {
	var hello struct {
		Set     string `bson:"setName"`
		Message string `bson:"msg"`
		Wire    int    `bson:"maxWireVersion"`
	}
	if err := t.admin(ctx, bson.M{"hello": 1}).Decode(&hello); err != nil {
		return t.explain(err, "admin")
	}
	if hello.Wire < wireVersion {
		return fault.Haltf("the server is older than MongoDB 5.0; upgrade it")
	}
	t.replicated = hello.Set != "" || hello.Message == "isdbgrid"
	t.markers = t.database(t.markerDatabase()).Collection(markerCollection)
	t.session, err = t.client.StartSession()
	return err
}

func (t *target) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if t.session != nil {
		t.session.EndSession(ctx)
	}
	_ = t.client.Disconnect(ctx)
	t.connection = connection{}
}

func (t *target) database(name string) *mongo.Database {
	if t.replicated {
		return t.client.Database(name)
	}
	return t.client.Database(name, options.Database().SetWriteConcern(journaled))
}

func (t *target) admin(ctx context.Context, command any) *mongo.SingleResult {
	return t.client.Database("admin").RunCommand(ctx, command)
}

func hasCode(err error, code int) bool {
	if server, ok := errors.AsType[mongo.ServerError](err); ok {
		return server.HasErrorCode(code)
	}
	// A failed login is not a ServerError.
	inner, ok := errors.AsType[driver.Error](err)
	return ok && int(inner.Code) == code
}

// explain turns the errors that need an operator into halts. The database is the one that was used.
func (t *target) explain(err error, database string) error {
	switch {
	case hasCode(err, codeLoginFailed):
		return fault.Haltf("MongoDB refused the login of %q: check the password, and name the database that holds the user in the URL, as in ?authSource=admin", t.User)
	case hasCode(err, codeUnauthorized):
		// The server's own message quotes the whole command, with its rows.
		return t.lacksRole(database)
	case hasCode(err, codeOtherCase):
		return otherCase(database)
	}
	return err
}

func (t *target) lacksRole(databases ...string) error {
	if t.User == "" && t.TLS.Cert == "" {
		return fault.Haltf("MongoDB asks for a login: give the sink a user and a password, with the role readWrite on %s", strings.Join(databases, ", "))
	}
	var roles []string
	for _, database := range databases {
		roles = append(roles, fmt.Sprintf(`{role: "readWrite", db: %q}`, database))
	}
	reason := fmt.Sprintf("the login lacks a role; in the database that holds the user, run db.grantRolesToUser(%q, [%s])", cmp.Or(t.User, "USER"), strings.Join(roles, ", "))
	if t.Endpoint.Path != defaultDatabase && t.markerDatabase() == defaultDatabase && slices.Contains(databases, defaultDatabase) {
		reason += ". The database sluice is for the sink's marker; to keep that in another database, name it as the URL's path"
	}
	return fault.Haltf("%s", reason)
}
