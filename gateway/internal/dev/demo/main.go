// Demo runs Sluice against a throwaway server and shows a small bookshop's changes.
// On a terminal it then stays up for experiments; otherwise it ends by itself.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: demo PATH-OF-SLUICE")
		os.Exit(2)
	}
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	d := demo{program: os.Args[1], out: os.Stdout, interactive: term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))}
	if err := d.run(ctx); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

type demo struct {
	program     string
	out         io.Writer
	interactive bool

	source  *mysqld.Server
	gateway *gateway
}

var errFinished = errors.New("the demo is over")

func (d *demo) run(ctx context.Context) (err error) {
	fmt.Fprintln(d.out, "Starting a throwaway database server...")
	if d.source, err = mysqld.Start(ctx, mysqld.Options{Version: mysqld.Any}); err != nil {
		return err
	}
	defer d.source.Close()
	if _, err := d.source.DB().ExecContext(ctx, shopSchema); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if d.gateway, err = newGateway(d.program, dir, d.source.URL()); err != nil {
		return err
	}

	fmt.Fprintln(d.out, "Starting Sluice with the mask plugin...")
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.gateway.run(ctx) })
	group.Go(func() error { return d.present(ctx) })
	if err := group.Wait(); !errors.Is(err, errFinished) {
		log, _ := os.ReadFile(d.gateway.log)
		return fmt.Errorf("%w\n%s", err, log)
	}
	return nil
}
