// Restock prints a line when a book that was sold out is in stock again.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/sdk/consumer"
)

var (
	natsURL  = flag.String("nats", nats.DefaultURL, "Sluice's NATS")
	instance = flag.String("instance", "default", "the instance to read")
)

type book struct {
	Title string
	Stock int
}

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	nc, err := nats.Connect(*natsURL, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer nc.Close()
	c, err := consumer.Open(ctx, nc, consumer.Config{Instance: *instance, Name: "restock", Subject: "cdc." + *instance + ".shop.book"})
	if err != nil {
		return err
	}
	defer c.Close()
	return c.Run(ctx, announce)
}

// announce may get a batch again after a crash. To act only once, store change.Txn together with the work.
func announce(_ context.Context, batch *consumer.Batch) error {
	for _, change := range batch.Changes {
		if change.Op != consumer.Update {
			continue
		}
		var before, after book
		if err := errors.Join(change.Before.Scan(&before), change.After.Scan(&after)); err != nil {
			return err
		}
		if before.Stock == 0 && after.Stock > 0 {
			fmt.Printf("%s is back: %d in stock\n", after.Title, after.Stock)
		}
	}
	return nil
}
