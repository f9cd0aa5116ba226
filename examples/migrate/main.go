// Migrate copies a database to another MySQL server and keeps it in step, DDL included.
// Each transaction's id is committed together with its rows, so it is applied exactly once.
package main

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-sql-driver/mysql"
	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/sdk/consumer"
)

var (
	natsURL  = flag.String("nats", nats.DefaultURL, "Sluice's NATS")
	instance = flag.String("instance", "default", "the instance to read")
	database = flag.String("database", "shop", "the database to copy")
	from     = flag.String("from", "root@tcp(127.0.0.1:3306)/", "the source, which is asked only for table definitions")
	to       = flag.String("to", "root@tcp(127.0.0.1:3307)/", "the target")
)

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := run(ctx); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	nc, err := nats.Connect(*natsURL, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer nc.Close()
	c, err := consumer.Open(ctx, nc, consumer.Config{Instance: *instance, Name: "migrate", Transactions: true})
	if err != nil {
		return err
	}
	defer c.Close()
	if c.Incomplete() {
		log.Print("the stream was trimmed before this consumer began: run `sluice snapshot start --all` once")
	}
	t, err := openTarget(ctx)
	if err != nil {
		return err
	}

	return c.Run(ctx, func(ctx context.Context, batch *consumer.Batch) error {
		for _, changes := range batch.Transactions() {
			if err := t.applyOnce(ctx, changes); err != nil {
				return fmt.Errorf("transaction %s: %w", changes[0].Txn, err)
			}
		}
		return t.exec(ctx, "DELETE FROM sluice_migrate.applied WHERE ts < ? - INTERVAL 1 DAY; COMMIT", batch.Changes[0].Time)
	})
}

func connect(ctx context.Context, dsn string) (*sql.Conn, error) {
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		return nil, err
	}
	config.MultiStatements, config.InterpolateParams, config.ParseTime = true, true, true
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector).Conn(ctx)
}
