package e2e

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sys/unix"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// onSmallDisk gives a gateway's data directory 64 MiB of its own.
func onSmallDisk(t *testing.T, g *gateway.Gateway) {
	data := filepath.Join(g.Dir, "data")
	requireNoError(t, os.Mkdir(data, 0o700))
	if err := unix.Mount("tmpfs", data, "tmpfs", 0, "size=64m"); err != nil {
		t.Skipf("cannot mount a small disk: %v", err)
	}
	t.Cleanup(func() { requireNoError(t, unix.Unmount(data, unix.MNT_DETACH)) })
}

func lowerLimit(t *testing.T, g *gateway.Gateway, resource int, to uint64) (restore func()) {
	var was unix.Rlimit
	requireNoError(t, unix.Prlimit(g.Process().Pid, resource, nil, &was))
	requireNoError(t, unix.Prlimit(g.Process().Pid, resource, &unix.Rlimit{Cur: to, Max: was.Max}, nil))
	return func() { requireNoError(t, unix.Prlimit(g.Process().Pid, resource, &was, nil)) }
}

func fillDisk(t *testing.T, g *gateway.Gateway) (empty func()) {
	filler := filepath.Join(g.Dir, "data", "filler")
	if err := os.WriteFile(filler, make([]byte, 64<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	requireNoError(t, os.Truncate(filler, sizeOf(t, filler)-100<<10)) // so that it fills within a transaction
	return func() { requireNoError(t, os.Remove(filler)) }
}

func sizeOf(t *testing.T, path string) int64 {
	info, err := os.Stat(path)
	requireNoError(t, err)
	return info.Size()
}

func TestGatewayGoesOnOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	db := mysqld.New(t, mysqld.Options{})
	for name, cause := range map[string]func(*testing.T, *gateway.Gateway) (repair func()){
		"disk":        fillDisk,
		"file_size":   func(t *testing.T, g *gateway.Gateway) func() { return lowerLimit(t, g, unix.RLIMIT_FSIZE, 200<<10) },
		"descriptors": func(t *testing.T, g *gateway.Gateway) func() { return lowerLimit(t, g, unix.RLIMIT_NOFILE, 3) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l, g := newLedger(t, db, name), gateway.New(t)
			if name == "disk" {
				onSmallDisk(t, g)
			}
			l.configure(g, l.url(), rowByRow)
			g.StartReady()
			js := gateway.Connect(t, g.NATS)
			durable, err := js.CreateConsumer(t.Context(), "SLUICE_"+name, jetstream.ConsumerConfig{Durable: "reader"})
			requireNoError(t, err)
			read := func(check func(gateway.Message) bool) {
				for more := true; more; {
					m, err := durable.Next(jetstream.FetchMaxWait(gateway.Patience))
					requireNoError(t, err)
					more = check(gateway.Message{Header: m.Headers(), Data: m.Data()})
					requireNoError(t, m.DoubleAck(t.Context()))
				}
			}
			check := l.checker(1)
			l.write(1, 10)
			read(check)

			repair := cause(t, g)
			l.write(1, 1000, 1)
			g.WaitLog("[SLUICE_" + name + "] Critical write error")
			if name != "descriptors" { // without one, no probe is accepted
				g.Await("ill health", func() bool { code, _ := g.Get("/healthz"); return code == http.StatusServiceUnavailable })
				if code, body := g.Get("/readyz"); code != http.StatusServiceUnavailable {
					t.Errorf("/readyz says %d %s", code, body)
				}
				if status, err := g.Run("status"); err == nil || !strings.Contains(status, "retrying") || !strings.Contains(status, "cannot write") {
					t.Errorf("status says %s, %v", status, err)
				}
			}
			repair()
			g.WaitLog("was restarted") // a request that it cut off would get no answer
			l.awaitMessages(js, l.rows)
			g.WaitReady("")
			if code, body := g.Get("/healthz"); code != http.StatusOK {
				t.Errorf("/healthz says %d %s", code, body)
			}
			l.requireFrom(js, 1)
			read(check)
			g.Stop()
		})
	}
}

func TestDefaultLimitFitsASmallDisk(t *testing.T) {
	needTestAll(t, "takes long")
	t.Parallel()
	g := gateway.New(t)
	onSmallDisk(t, g)
	db := mysqld.New(t, mysqld.Options{})
	ledgers := []*ledger{newLedger(t, db, "shop"), newLedger(t, db, "crm")}
	for _, l := range ledgers {
		l.note = strings.Repeat("n", 50_000)
		l.configure(g, l.url(), rowByRow)
	}
	limitOf := func(instance string) int64 {
		s, err := g.Admin().Stream(t.Context(), "SLUICE_"+instance)
		requireNoError(t, err)
		return s.CachedInfo().Config.MaxBytes
	}
	g.StartReady()
	first := limitOf("shop")

	// Together they write more than the disk holds.
	js := gateway.Connect(t, g.NATS)
	for _, l := range ledgers {
		l.write(slices.Repeat([]int{50}, 15)...)
	}
	for _, l := range ledgers {
		s, err := js.Stream(t.Context(), "SLUICE_"+l.name)
		requireNoError(t, err)
		g.Await("the last row", func() bool {
			var m ledgerMessage
			last, err := s.GetLastMsgForSubject(t.Context(), "cdc."+l.name+".>")
			return err == nil && json.Unmarshal(last.Data, &m) == nil && m.Rows[0].After.ID == l.rows || strings.Contains(g.Log(), "no space")
		})
	}
	if g.Stop(); strings.Contains(g.Log(), "no space") {
		t.Fatal("the disk became full")
	}
	g.StartReady()
	if again := limitOf("shop"); again < first-1<<20 { // it is a whole number of MiB
		t.Errorf("a restart lowered the limit from %d to %d", first, again)
	}
}
