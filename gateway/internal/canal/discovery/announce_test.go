package discovery

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

func TestClientsFollowAFailover(t *testing.T) {
	servers, observer := ZooKeeper(t)
	const node = "/site/otter/canal/destinations/shop"
	announce := func(address string) (*Registry, func()) {
		registry, err := Connect(servers + "/site")
		Must(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		done := make(chan struct{})
		go func() { defer close(done); registry.Announce(ctx, "shop", address, Log(t)) }()
		t.Cleanup(func() { cancel(); registry.Close(); <-done })
		return registry, func() { cancel(); <-done }
	}
	await := func(running string, members ...string) {
		t.Helper()
		Eventually(t, running+" is announced", func() bool {
			claim, _, _ := observer.Get(node + "/running")
			children, _, _ := observer.Children(node + "/cluster")
			return string(claim) == `{"active":true,"address":"`+running+`"}` && slices.Equal(slices.Sorted(slices.Values(children)), members)
		})
	}
	_, resign := announce("a:1")
	await("a:1", "a:1")
	second, _ := announce("b:1")
	await("a:1", "a:1", "b:1")
	resign()
	await("b:1", "b:1")
	Must(t, observer.Delete(node+"/running", -1))
	await("b:1", "b:1")
	announce("c:1")
	await("b:1", "b:1", "c:1")
	second.stop()
	await("c:1", "c:1")
}

func TestAddress(t *testing.T) {
	listener := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 11111}
	for advertise, want := range map[string]string{"": "127.0.0.1:11111", "cdc": "cdc:11111", "cdc:1": "cdc:1", "::1": ""} {
		if got, err := Address(advertise, listener); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: %q, %v", advertise, got, err)
		}
	}
}

func TestSilentZooKeeperDoesNotHoldUpALeaderThatEnds(t *testing.T) {
	t.Parallel()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	Must(t, err)
	defer silent.Close()
	registry, err := Connect(silent.Addr().String())
	Must(t, err)
	defer registry.Close()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() { defer close(done); registry.Announce(ctx, "shop", "a:1", Log(t)) }()
	session, err := silent.Accept()
	Must(t, err)
	defer session.Close()
	cancel()
	select {
	case <-done:
	case <-time.After(sessionTimeout):
		t.Error("the announcement has not ended")
	}
}

func TestAnnouncementReturnsToAZooKeeperThatLostItsData(t *testing.T) {
	t.Parallel()
	address := gateway.FreeAddress(t)
	observer, kill := ZooKeeperAt(t, address)
	registry, err := Connect(address)
	Must(t, err)
	var running sync.WaitGroup
	running.Go(func() { registry.Announce(t.Context(), "shop", "a:1", Log(t)) })
	t.Cleanup(func() { running.Wait(); registry.Close() })
	announced := func() bool { found, _, _ := observer.Exists("/otter/canal/destinations/shop/running"); return found }
	Eventually(t, "it is announced", announced)
	observer.Close()
	kill()
	// A ZooKeeper that is starting may accept a connection and never answer it.
	starting, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	Must(t, err)
	unanswered, err := starting.Accept()
	Must(t, errors.Join(err, starting.Close()))
	defer unanswered.Close()
	observer, _ = ZooKeeperAt(t, address)
	Eventually(t, "it is announced again", announced)
}
