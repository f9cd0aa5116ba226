package e2e

import (
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func requireAliveButNotReady(t *testing.T, g *gateway.Gateway) {
	t.Helper()
	health, _ := g.Get("/healthz")
	readiness, _ := g.Get("/readyz")
	if health != http.StatusOK || readiness != http.StatusServiceUnavailable {
		t.Fatalf("/healthz answers %d and /readyz %d", health, readiness)
	}
}

func TestMySQLIsAwaitedAndOutlived(t *testing.T) {
	needTestAll(t, "takes long")
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{NoGTID: true})
	l, g := newLedger(t, db, "shop"), gateway.New(t)
	l.configure(g, l.url(), rowByRow)
	requireNoError(t, db.Kill())
	g.Start()
	g.WaitLog("cannot reach MySQL")
	requireAliveButNotReady(t, g)
	requireNoError(t, db.Restart())
	g.WaitReady("")
	js := gateway.Connect(t, g.NATS)
	for _, end := range []func() error{db.Kill, db.Stop} {
		begun := l.rows + 10
		l.write(1, 8000, 1)
		l.awaitMessages(js, begun)
		requireNoError(t, end())
		requireNoError(t, db.Restart())
	}
	l.requireFrom(js, 1)
	requireNoSecret(t, g.Log())
}

func listenOnLoopback(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

const plenty = 1 << 40

// rationed passes on bytes while its allowance lasts, and then swallows them.
type rationed struct {
	to        io.Writer
	allowance *atomic.Int64
	silent    bool
}

func (r *rationed) Write(p []byte) (int, error) {
	if r.silent = r.silent || r.allowance.Add(-int64(len(p))) < 0; r.silent {
		return len(p), nil
	}
	return r.to.Write(p)
}

// rationedProxy is a network that goes silent, closing nothing, once the server has sent its allowance.
func rationedProxy(t *testing.T, server string, allowance *atomic.Int64) (address string) {
	listener := listenOnLoopback(t)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer client.Close()
				if upstream, err := net.Dial("tcp", server); err == nil {
					defer upstream.Close()
					go func() { _, _ = io.Copy(&rationed{to: client, allowance: allowance}, upstream) }()
					_, _ = io.Copy(upstream, client)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestSilentNetworkIsNoticedInsideATransaction(t *testing.T) {
	needTestAll(t, "takes long")
	t.Parallel()
	db, g := mysqld.New(t, mysqld.Options{}), gateway.New(t)
	var allowance atomic.Int64
	allowance.Store(plenty)
	l := newLedger(t, db, "shop")
	l.configure(g, strings.Replace(l.url(), db.Addr, rationedProxy(t, db.Addr, &allowance), 1)+", timeout: 2s")
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	allowance.Store(1 << 20)
	l.write(1, 60000, 1)
	g.WaitLog("the server sent nothing for 2s")
	g.WaitLog("did not answer within 2s")
	requireAliveButNotReady(t, g)
	allowance.Store(plenty)
	l.requireFrom(js, 1)
}

func TestSourceThatLostAHalfPublishedTransactionHalts(t *testing.T) {
	needTestAll(t, "takes long")
	eachGTIDMode(t, func(t *testing.T, db *mysqld.Server) {
		var allowance atomic.Int64
		allowance.Store(plenty)
		l, g := newLedger(t, db, "shop"), gateway.New(t)
		l.configure(g, strings.Replace(l.url(), db.Addr, rationedProxy(t, db.Addr, &allowance), 1))
		g.StartReady()
		file := filepath.Join(db.Dir, "binlog.000001")
		before, err := os.Stat(file)
		requireNoError(t, err)
		allowance.Store(1 << 20)
		l.write(60000)
		l.awaitMessages(gateway.Connect(t, g.NATS), 1)
		g.Kill()
		requireNoError(t, db.Kill())
		requireNoError(t, os.Truncate(file, before.Size()))
		requireNoError(t, db.Restart())
		allowance.Store(plenty)
		g.Start()
		requireHalt(t, g, "shop", "which the source no longer has", "sluice cursor set")
	})
}

func TestStoppedConsumerPausesReadingInFlatMemory(t *testing.T) {
	needTestAll(t, "takes long")
	t.Parallel()
	const limit, backlogMiB, allowedGrowthMiB = 32 << 20, 96, 48
	l, g := newLedger(t, mysqld.New(t, mysqld.Options{}), "shop"), gateway.New(t)
	l.note = strings.Repeat("n", 16<<10)
	l.published = l.note
	l.configure(g, l.url(), "stream: {max_bytes: 32MiB}")
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	consumer, err := js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "billing", FilterSubject: "cdc.shop.>", AckWait: gateway.Patience})
	requireNoError(t, err)
	writeMiB := func(count int) {
		for range count / 4 {
			l.write(256)
		}
	}
	writeMiB(56)
	g.WaitLog("consumer=billing")
	paused := peakMemoryKiB(t, g)
	writeMiB(backlogMiB)
	if grown := (peakMemoryKiB(t, g) - paused) >> 10; grown > allowedGrowthMiB {
		t.Errorf("memory grew by %d MiB while reading was paused", grown)
	}
	s, err := js.Stream(t.Context(), "SLUICE_shop")
	requireNoError(t, err)
	if stored := s.CachedInfo().State.Bytes; stored < limit*9/10 || stored > limit*11/10 {
		t.Errorf("the stream holds %d bytes", stored)
	}

	// A paused gateway still stops when asked, and pauses again when it is back.
	g.Stop()
	g.StartReady()
	g.Await("a second alarm", func() bool { return strings.Count(g.Log(), "consumer=billing") > 1 })
	consumer, err = gateway.Connect(t, g.NATS).Consumer(t.Context(), "SLUICE_shop", consumer.CachedInfo().Name)
	requireNoError(t, err)
	messages, err := consumer.Messages(jetstream.PullMaxMessages(8))
	requireNoError(t, err)
	defer messages.Stop()
	for check, more := l.checker(1), true; more; {
		msg, err := messages.Next(jetstream.NextMaxWait(gateway.Patience))
		requireNoError(t, err)
		more = check(gateway.Message{Header: msg.Headers(), Data: msg.Data()})
		requireNoError(t, msg.Ack())
	}
}
