package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// gateway is the sluice binary with a folder of its own and one instance, "bench".
type gateway struct {
	binary, dir string
	http, nats  string
	process     *exec.Cmd
}

func newGateway(binary, instance string) (g *gateway, err error) {
	g = &gateway{binary: binary}
	if g.dir, err = os.MkdirTemp("", "sluice-bench-"); err != nil {
		return nil, err
	}
	for _, address := range []*string{&g.http, &g.nats} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		*address = listener.Addr().String()
	}
	return g, errors.Join(
		os.WriteFile(filepath.Join(g.dir, "sluice.yaml"), fmt.Appendf(nil, "http: {listen: '%s'}\nnats: {listen: '%s'}\n", g.http, g.nats), 0o600),
		os.Mkdir(filepath.Join(g.dir, "instances"), 0o700),
		os.WriteFile(filepath.Join(g.dir, "instances", "bench.yaml"), []byte(instance), 0o600),
	)
}

// start returns once the gateway is ready.
func (g *gateway) start(ctx context.Context) error {
	log, err := os.Create(filepath.Join(g.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	g.process = exec.CommandContext(ctx, g.binary, "run", "--config", filepath.Join(g.dir, "sluice.yaml"))
	g.process.Stderr = log
	if err := g.process.Start(); err != nil {
		return err
	}
	if err := await(ctx, "readiness", 10*time.Millisecond, g.ready); err != nil {
		g.stop()
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("%w\n%s", err, text)
	}
	return nil
}

func (g *gateway) ready() bool {
	response, err := http.Get("http://" + g.http + "/readyz")
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

// stop ends the process and returns its peak resident memory.
func (g *gateway) stop() (peakBytes int64) {
	// On Linux the figure from wait would count the memory of this process too, which it was forked from.
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.process.Process.Pid))
	_ = g.process.Process.Signal(syscall.SIGTERM)
	_ = g.process.Wait()
	if _, rest, found := strings.Cut(string(status), "VmHWM:"); found {
		_, _ = fmt.Sscan(rest, &peakBytes)
		return peakBytes << 10
	}
	return g.process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
}

func await(ctx context.Context, what string, interval time.Duration, condition func() bool) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for !condition() {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w", what, ctx.Err())
		}
	}
	return nil
}
