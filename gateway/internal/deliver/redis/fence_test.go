package redis_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
)

func TestALaterClaimRefusesTheFormerLeader(t *testing.T) {
	t.Parallel()
	o := optionsFor(start(t).Addr)
	// The two claims differ only in the last bits that a double has.
	former := lead(t, o, 1<<53-4)
	same(t, former.found, sink.Marker{})
	stored := former.store(books(2000, "first")...)
	later := lead(t, o, 1<<53-3)
	same(t, later.found, stored)

	_, err := former.write(books(2000, "late")...)
	fails(t, err, false, "later leader")
	_, err = former.commit()
	fails(t, err, false, "later leader")
	fails(t, former.Claim(t.Context(), 1<<53-4), false, "later leader")
	later.holds(books(2000, "first")...)
	same(t, later.marker(), stored)
}

func TestAnEmptiedServerTakesNoWrite(t *testing.T) {
	t.Parallel()
	server := start(t)
	s := lead(t, optionsFor(server.Addr), 1)
	s.store(books(1, "a")...)
	do(t, server, "flushall")
	same(t, s.marker(), sink.Marker{})
	_, err := s.write(books(1, "b")...)
	fails(t, err, false, "no longer has")
	_, err = s.commit()
	fails(t, err, false, "no longer has")
	same[any](t, do(t, server, "dbsize"), int64(0))
}

func TestARestartShowsOnlyIfItLostWrites(t *testing.T) {
	t.Parallel()
	server := start(t)
	s := lead(t, optionsFor(server.Addr), 1)
	saved := s.store(books(1, "a")...)
	do(t, server, "save")
	Must(t, server.Restart())
	same(t, s.marker(), saved)

	// The marker is the same after this restart, and only a write is gone.
	_, err := s.write(books(1, "b")...)
	Must(t, err)
	Must(t, server.Restart())
	same(t, s.marker(), saved)
	_, err = s.commit()
	fails(t, err, false, "no longer has")
}

func TestAServerThatEvictsMayLoseTheFence(t *testing.T) {
	t.Parallel()
	server := start(t, "maxmemory 4mb", "maxmemory-policy allkeys-random")
	s := lead(t, optionsFor(server.Addr), 1)
	same(t, s.traits, sink.Traits{Expires: true})
	stored := s.store(books(1, "a")...)
	do(t, server, "del", "_sluice:shop.cache")
	same(t, s.marker(), stored)
	stored = s.store(books(20_000, strings.Repeat("a", 500))...)
	same(t, s.marker(), stored)
	if server.Client.InfoMap(t.Context()).Item("Stats", "evicted_keys") == "0" {
		t.Fatal("nothing was evicted")
	}
}

func TestAFullOrReadOnlyServerIsTriedAgain(t *testing.T) {
	t.Parallel()
	server, master := start(t), start(t, "repl-diskless-sync-delay 600")
	o := optionsFor(server.Addr)
	full := lead(t, o, 1)
	do(t, server, "config", "set", "maxmemory", 1)
	_, err := full.write(books(1, "a")...)
	fails(t, err, false, "OOM")
	do(t, server, "config", "set", "maxmemory", 0)

	demoted := lead(t, o, 10)
	host, port, _ := strings.Cut(master.Addr, ":")
	do(t, server, "replicaof", host, port)
	_, err = demoted.write(books(1, "a")...)
	fails(t, err, false, "READONLY")
	_, err = tryConnect(t, o)
	fails(t, err, false, "is a replica")
}

func TestACancelEndsTheWaitForAReply(t *testing.T) {
	t.Parallel()
	server := start(t)
	s := lead(t, optionsFor(server.Addr), 1)
	s.store(books(1, "a")...)
	do(t, server, "client", "pause", 600_000, "write")
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { _, err := s.Write(ctx, 5, books(1, "b")); ended <- err }()
	await(t, "the write to block", func() bool { return server.Client.InfoMap(ctx).Item("Clients", "blocked_clients") == "1" })
	cancel()
	await(t, "the connection to close", func() bool { return server.Client.InfoMap(t.Context()).Item("Clients", "blocked_clients") == "0" })
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
