package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// patience bounds the wait for a reply, and for a slot that is moving.
const patience = 30 * time.Second

// The client has one logger for the whole process. What matters in its log also comes back as an error.
func init() { logging.Disable() }

func (t *target) Connect(ctx context.Context) (sink.Traits, error) {
	options, err := t.clientOptions()
	if err != nil {
		return sink.Traits{}, fault.Haltf("%w", err)
	}
	info, err := t.reach(ctx, options)
	if err != nil {
		return sink.Traits{}, err
	}
	if err := t.suits(info); err != nil {
		t.Close()
		return sink.Traits{}, err
	}
	if isCluster(info) {
		t.Close()
		t.cluster = redis.NewClusterClient(options.Cluster())
		t.client = t.cluster
	}
	// The other policies evict only keys that have an expiry.
	evicts := info.Item("Memory", "maxmemory") != "0" && strings.HasPrefix(info.Item("Memory", "maxmemory_policy"), "allkeys")
	t.fences = newFences(t.Owner, t.cluster != nil, evicts)
	return sink.Traits{Expires: evicts || t.Redis.Expire > 0, Invalidates: t.as == asDelete}, nil
}

func (t *target) Close() {
	_ = t.client.Close()
	t.cluster = nil
}

// reach makes a client for the master that Sentinel names, or else for the first host that answers.
func (t *target) reach(ctx context.Context, options *redis.UniversalOptions) (info *redis.InfoCmd, err error) {
	for _, address := range options.Addrs {
		if t.Redis.Master != "" {
			t.client = redis.NewFailoverClient(options.Failover())
		} else {
			one := options.Simple()
			one.Addr = address
			t.client = redis.NewClient(one)
		}
		info = redis.NewInfoCmd(ctx, "info")
		if err = t.pipeline(ctx, func(p redis.Pipeliner) { _ = p.Process(ctx, info) }); err == nil {
			return info, nil
		}
		t.Close()
		switch {
		case errors.Is(err, redis.Nil):
			return nil, fault.Haltf("Sentinel knows no master %q: set redis.master to a name that SENTINEL MASTERS shows", t.Redis.Master)
		case t.Redis.Master != "":
			return nil, fmt.Errorf("reach the master %q through Sentinel: %w", t.Redis.Master, err)
		case fault.IsHalt(err):
			return nil, err
		}
	}
	return nil, err
}

func isCluster(info *redis.InfoCmd) bool { return info.Item("Cluster", "cluster_enabled") == "1" }

// suits reports a server that is not what the settings describe.
func (t *target) suits(info *redis.InfoCmd) error {
	switch {
	case info.Item("Sentinel", "sentinel_masters") != "":
		return fault.Haltf("%s is a Sentinel: set redis.master to the name that it knows the server by", t.Endpoint)
	case isCluster(info) && t.database != 0:
		return fault.Haltf("in a Cluster, the sink uses only database 0: remove the path of url")
	case isCluster(info):
		return nil
	case len(t.Endpoint.Hosts) > 1 && t.Redis.Master == "":
		return fault.Haltf("%s is not a Cluster: give one host, or the hosts of Sentinel and redis.master", t.Endpoint)
	case info.Item("Replication", "role") == "slave":
		return errors.New("the server is a replica: wait for a failover to end, or name the master in url")
	}
	return nil
}

func (t *target) clientOptions() (*redis.UniversalOptions, error) {
	password, passwordErr := t.CurrentPassword()
	secure, tlsErr := t.ClientTLS(t.Endpoint.Scheme == "rediss")
	options := &redis.UniversalOptions{
		DB: t.database, Username: t.User, Password: string(password),
		MasterName: t.Redis.Master, SentinelUsername: t.Redis.SentinelUser, SentinelPassword: string(t.Redis.SentinelPassword),
		Dialer:   func(ctx context.Context, _, address string) (net.Conn, error) { return t.dial(ctx, address, secure) },
		Protocol: 2, DisableIdentity: true, MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		MaxRetries: -1, DialerRetries: 1, ReadTimeout: patience, WriteTimeout: patience, ContextTimeoutEnabled: true,
	}
	port := "6379"
	if t.Redis.Master != "" {
		port = "26379"
	}
	for _, host := range t.Endpoint.Hosts {
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), port)
		}
		options.Addrs = append(options.Addrs, host)
	}
	return options, errors.Join(passwordErr, tlsErr)
}

// dial adds TLS itself, since the client leaves that to a dialer that it is given.
func (t *target) dial(ctx context.Context, address string, secure *tls.Config) (net.Conn, error) {
	conn, err := t.Dial(ctx, "tcp", address)
	if err != nil || secure == nil {
		return conn, err
	}
	if secure = secure.Clone(); secure.ServerName == "" {
		secure.ServerName, _, _ = net.SplitHostPort(address)
	}
	secured := tls.Client(conn, secure)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("start TLS with %s: %w", address, err)
	}
	return secured, nil
}

// pipeline sends commands together, and returns the first error.
func (t *target) pipeline(ctx context.Context, add func(redis.Pipeliner)) error {
	defer t.closeOnCancel(ctx)()
	p := t.client.Pipeline()
	add(p)
	_, err := p.Exec(ctx)
	return explain(ctx, err)
}

// closeOnCancel ends a wait for a reply, which the client does only for a deadline.
func (t *target) closeOnCancel(ctx context.Context) (stop func() bool) {
	client := t.client
	return context.AfterFunc(ctx, func() { _ = client.Close() })
}

// explain halts on what only an operator can mend. All else, such as OOM and READONLY, is tried again.
func explain(ctx context.Context, err error) error {
	var certificate *tls.CertificateVerificationError
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, &certificate):
		return fault.Haltf("%w; name the server's authority in tls.ca, and its name in tls.server_name", err)
	case redis.IsAuthError(err), strings.Contains(err.Error(), "without any password configured"):
		return fault.Haltf("Redis refused the login; correct the user and the password: %w", err)
	case redis.IsPermissionError(err), strings.Contains(err.Error(), "The user executing the script"), strings.Contains(err.Error(), "ACL failure"):
		return fault.Haltf("the login lacks a permission; add it with ACL SETUSER: %w", err)
	case redis.HasErrorPrefix(err, "DB index"), redis.HasErrorPrefix(err, "SELECT is not allowed"):
		return fault.Haltf("the server does not have this database; change or remove the path of url: %w", err)
	}
	return err
}
