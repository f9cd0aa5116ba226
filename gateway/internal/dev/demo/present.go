package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/tail"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
)

const (
	patience     = 5 * time.Minute
	readingPause = 900 * time.Millisecond
)

// present writes to the shop, and shows what comes out of the stream as `sluice tail` does.
func (d *demo) present(ctx context.Context) error {
	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.gateway.startInstance(starting); err != nil {
		return err
	}
	fmt.Fprintln(d.out, "The console is at", d.gateway.signInLink())
	nc, err := broker.Connect(ctx, conf.NATS{Listen: d.gateway.nats})
	if err != nil {
		return err
	}
	defer nc.Close()
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	changes := make(chan string)
	group.Go(func() error { return d.follow(ctx, js, changes) })
	group.Go(func() error { return d.tell(ctx, changes) })
	return group.Wait()
}

func (d *demo) follow(ctx context.Context, js jetstream.JetStream, changes chan<- string) error {
	var text bytes.Buffer
	printer := tail.Printer{Out: &text, Zone: time.Local, Colour: d.interactive && os.Getenv("NO_COLOR") == ""}
	follower := tail.Follower{JetStream: js, FromStart: true, Notify: func(string) {}}
	return follower.Follow(ctx, func(m tail.Message) error {
		text.Reset()
		if err := printer.Print(m); err != nil {
			return err
		}
		for line := range strings.Lines(text.String()) {
			select {
			case changes <- "  " + line:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
}

func (d *demo) tell(ctx context.Context, changes <-chan string) error {
	for _, step := range steps {
		if err := d.perform(ctx, step, changes); err != nil {
			return fmt.Errorf("%s: %w", step.story, err)
		}
	}
	if !d.interactive {
		fmt.Fprintln(d.out, "\nThat is all. On a terminal, `make demo` stays up and says how to connect and try more.")
		return errFinished
	}
	d.invite()
	for {
		select {
		case line := <-changes:
			fmt.Fprint(d.out, line)
		case <-ctx.Done():
			return errFinished
		}
	}
}

func (d *demo) perform(ctx context.Context, s step, changes <-chan string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	fmt.Fprintf(d.out, "\n%s:\n", s.story)
	if err := d.act(ctx, s.text); err != nil {
		return err
	}
	for range s.lines {
		select {
		case line := <-changes:
			fmt.Fprint(d.out, line)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if d.interactive {
		time.Sleep(readingPause)
	}
	return nil
}

func (d *demo) act(ctx context.Context, text string) error {
	if text == shopView {
		for line := range strings.Lines(text) {
			fmt.Fprint(d.out, "  ", line)
		}
		return d.gateway.apply(ctx, text)
	}
	fmt.Fprintf(d.out, "  mysql> %s;\n", strings.ReplaceAll(text, "\n\t\t", "\n  mysql> "))
	_, err := d.source.DB().ExecContext(ctx, text)
	return err
}

func (d *demo) invite() {
	fmt.Fprintf(d.out, `
Watch, edit and pause the instance in the console:
  %s

Try more from another terminal:
  write     %s --no-defaults -h 127.0.0.1 -P %d -u root --default-character-set=utf8mb4 shop
  read      %s tail --config %s --from-start --json
  metrics   http://%s/metrics

Your changes appear below. Ctrl-C stops the demo and removes its files.
`, d.gateway.signInLink(), fault.ShellQuote(d.source.Client), d.source.Port, fault.ShellQuote(d.program), fault.ShellQuote(d.gateway.config), d.gateway.http)
}
