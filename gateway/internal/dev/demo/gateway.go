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
	"slices"
	"strings"
	"syscall"
	"time"
)

// gateway is a `sluice run` process with its files.
type gateway struct {
	config, instance string
	nats, http       string
	log              string
}

func newGateway(dir, sourceURL string) (*gateway, error) {
	g := &gateway{
		config: filepath.Join(dir, "sluice.yaml"), instance: filepath.Join(dir, "instances", "demo.yaml"),
		log: filepath.Join(dir, "sluice.log"),
	}
	for _, address := range []*string{&g.nats, &g.http} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // not before the other is chosen, so that they differ
		*address = listener.Addr().String()
	}
	return g, errors.Join(
		os.Mkdir(filepath.Dir(g.instance), 0o700),
		os.WriteFile(g.config, fmt.Appendf(nil, "nats:\n  listen: %s\nhttp:\n  listen: %s\n", g.nats, g.http), 0o600),
		os.WriteFile(g.instance, fmt.Appendf(nil, shopInstance, sourceURL), 0o600),
	)
}

// run runs the gateway until the context ends. Any other end is an error.
func (g *gateway) run(ctx context.Context, program string) error {
	log, err := os.Create(g.log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, program, "run", "--config", g.config)
	// The user's own settings could point the demo at their servers.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SLUICE_") })
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own it does not see Ctrl-C, and so stops only when the demo says.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if err := cmd.Run(); ctx.Err() == nil {
		return fmt.Errorf("sluice stopped: %v", err)
	}
	return nil
}

func (g *gateway) awaitReady(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+g.http+"/readyz", nil)
	if err != nil {
		return err
	}
	for {
		if response, err := http.DefaultClient.Do(request); err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("sluice did not become ready: %w", ctx.Err())
		}
	}
}
