package main

import (
	"context"
	"crypto/rand"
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

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

// gateway is a `sluice run` process with its files.
type gateway struct {
	program          string
	config, instance string
	nats, http       string
	log, token       string
	// definition is the text of the instance's file.
	definition string
}

const gatewayConfig = `nats:
  listen: %s
http:
  listen: %s
  token: %s
`

func newGateway(program, dir, sourceURL string) (*gateway, error) {
	g := &gateway{
		program: program, config: filepath.Join(dir, "sluice.yaml"), instance: filepath.Join(dir, "demo.yaml"),
		log: filepath.Join(dir, "sluice.log"), token: rand.Text(), definition: fmt.Sprintf(shopInstance, sourceURL),
	}
	for _, address := range []*string{&g.nats, &g.http} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close() // not before the other is chosen, so that they differ
		*address = listener.Addr().String()
	}
	return g, os.WriteFile(g.config, fmt.Appendf(nil, gatewayConfig, g.nats, g.http, g.token), 0o600)
}

func (g *gateway) signInLink() string { return "http://" + g.http + "/#token=" + g.token }

func (g *gateway) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, g.program, append(args, "--config", g.config)...)
	// The user's own settings could point the demo at their servers.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "SLUICE_") })
	return cmd
}

// run runs the gateway until the context ends. Any other end is an error.
func (g *gateway) run(ctx context.Context) error {
	log, err := os.Create(g.log)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := g.command(ctx, "run")
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own it does not see Ctrl-C, and so stops only when the demo says.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 10*time.Second
	if err := cmd.Run(); ctx.Err() == nil {
		return fmt.Errorf("sluice stopped: %v", err)
	}
	return nil
}

func (g *gateway) startInstance(ctx context.Context) error {
	if err := g.awaitReady(ctx, "/readyz"); err != nil {
		return err
	}
	return g.apply(ctx, "")
}

// apply defines the instance with some further keys, and waits until it streams.
func (g *gateway) apply(ctx context.Context, more string) error {
	if err := os.WriteFile(g.instance, []byte(g.definition+more), 0o600); err != nil {
		return err
	}
	if output, err := g.command(ctx, "instance", "apply", g.instance).CombinedOutput(); err != nil {
		return fmt.Errorf("sluice instance apply: %w\n%s", err, output)
	}
	return g.awaitReady(ctx, "/readyz/demo")
}

func (g *gateway) awaitReady(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+g.http+path, nil)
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
		if !wait.For(ctx, 50*time.Millisecond) {
			return fmt.Errorf("sluice did not become ready: %w", ctx.Err())
		}
	}
}
