package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

// binary is the program under test.
var binary string

// gateway is the program with a folder of its own.
type gateway struct {
	dir               string
	http, nats, canal string
	tls               string
	process           *exec.Cmd
}

// newGateway configures one with embedded NATS, unless it is given other servers.
func newGateway(servers *natsServers) (g *gateway, err error) {
	addresses, err := freeAddresses(3)
	if err != nil {
		return nil, err
	}
	g = &gateway{http: addresses[0], nats: addresses[1], canal: addresses[2]}
	if g.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return nil, err
	}
	key := "listen"
	if servers != nil {
		key, g.nats = "url", servers.urls()
	}
	config := fmt.Appendf(nil, "http: {listen: '%s'}\nnats: {%s: '%s'}\ncanal: {listen: '%s'}\n", g.http, key, g.nats, g.canal)
	return g, errors.Join(os.WriteFile(filepath.Join(g.dir, "sluice.yaml"), config, 0o600), os.Mkdir(filepath.Join(g.dir, "instances"), 0o700))
}

// startLive starts a gateway whose instance "bench" follows a server from now on. The caller removes it.
func startLive(ctx context.Context, db *mysqld.Server) (*gateway, error) {
	g, err := newGateway(nil)
	if err != nil {
		return nil, err
	}
	if err = g.define("bench", db, "now", ""); err == nil {
		err = g.start(ctx)
	}
	if err != nil {
		g.remove()
	}
	return g, err
}

// define adds an instance. Like the baseline, it reads without TLS unless told otherwise.
func (g *gateway) define(name string, db *mysqld.Server, start, settings string) error {
	text := fmt.Appendf(nil, "source: {url: '%s', tls: {mode: %s}, start: %s}\n%s\n", db.URL(), cmp.Or(g.tls, "disabled"), start, settings)
	return os.WriteFile(filepath.Join(g.dir, "instances", name+".yaml"), text, 0o600)
}

// start returns once the gateway is ready.
func (g *gateway) start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(g.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	g.process = exec.CommandContext(ctx, binary, "run", "--config", filepath.Join(g.dir, "sluice.yaml"))
	g.process.Stderr = log
	if err := g.process.Start(); err != nil {
		return err
	}
	return g.await(ctx, "readiness", 10*time.Millisecond, g.ready)
}

func (g *gateway) ready() bool {
	response, err := http.Get("http://" + g.http + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// connect opens the stream of the instance "bench". The caller closes js.Conn().
func (g *gateway) connect(ctx context.Context, options ...nats.Option) (js jetstream.JetStream, stream jetstream.Stream, err error) {
	nc, err := nats.Connect(g.nats, options...)
	if err != nil {
		return nil, nil, err
	}
	js, _ = jetstream.New(nc, jetstream.WithDefaultTimeout(time.Minute)) // only a bad option can make it fail
	if stream, err = js.Stream(ctx, "SLUICE_bench"); err != nil {
		nc.Close()
	}
	return js, stream, err
}

// asAdministrator is the option for reading Sluice's own records. An external server needs none, and has no token.
func (g *gateway) asAdministrator() nats.Option {
	token, _ := os.ReadFile(filepath.Join(g.dir, "data", "nats-token"))
	return nats.Token(strings.TrimSpace(string(token)))
}

// usage reads the CPU time so far and the peak resident memory. It needs Linux, and gives zeros elsewhere.
func (g *gateway) usage() (cpu time.Duration, peakBytes int64) {
	const tick = 10 * time.Millisecond
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.process.Process.Pid))
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &peakBytes)
	var user, system int64
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", g.process.Process.Pid))
	if fields := strings.Fields(string(stat)); len(fields) > 14 {
		_, _ = fmt.Sscan(fields[13]+" "+fields[14], &user, &system)
	}
	return time.Duration(user+system) * tick, peakBytes << 10
}

func (g *gateway) stop() {
	if g.process != nil && g.process.Process != nil {
		_ = g.process.Process.Signal(syscall.SIGTERM)
		_ = g.process.Wait()
	}
}

func (g *gateway) remove() {
	g.stop()
	_ = os.RemoveAll(g.dir)
}

func (g *gateway) await(ctx context.Context, what string, interval time.Duration, condition func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for !condition() {
		if !wait.For(ctx, interval) {
			log, _ := os.ReadFile(filepath.Join(g.dir, "log"))
			return fmt.Errorf("wait for %s: %w\n%s", what, ctx.Err(), log)
		}
	}
	return nil
}
