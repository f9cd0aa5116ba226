// Redis keeps a copy of each table in a Redis hash. The row of shop.book with id 7 is HGET shop.book 7.
package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/nats-io/nats.go"
	"github.com/redis/go-redis/v9"

	"github.com/sluice-cdc/sluice/sdk/consumer"
)

var (
	natsURL  = flag.String("nats", nats.DefaultURL, "Sluice's NATS")
	instance = flag.String("instance", "default", "the instance to read")
	redisURL = flag.String("redis", "redis://127.0.0.1:6379", "the cache")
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
	options, err := redis.ParseURL(*redisURL)
	if err != nil {
		return err
	}
	cache := redis.NewClient(options)
	defer cache.Close()
	nc, err := nats.Connect(*natsURL, nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	defer nc.Close()
	c, err := consumer.Open(ctx, nc, consumer.Config{Instance: *instance, Name: "redis"})
	if err != nil {
		return err
	}
	defer c.Close()
	if c.Incomplete() {
		log.Print("the stream was trimmed before this consumer began: run `sluice snapshot start --all` once")
	}

	return c.Run(ctx, func(ctx context.Context, batch *consumer.Batch) error {
		_, err := cache.TxPipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, change := range batch.Changes {
				if err := apply(ctx, pipe, change); err != nil {
					return err
				}
			}
			return nil
		})
		return err
	})
}

// apply only sets and deletes, so a batch that comes twice does no harm.
func apply(ctx context.Context, pipe redis.Pipeliner, c consumer.Change) error {
	hash := c.Schema + "." + c.Table
	if c.Op == consumer.SnapshotBegin && !c.Partial || c.Effect != nil && (c.Effect.RowsChanged || c.Effect.Kind == "drop") {
		pipe.Unlink(ctx, hash)
	}
	if c.Effect != nil && c.Effect.RenamedFrom != nil {
		pipe.Unlink(ctx, hash, c.Effect.RenamedFrom.Schema+"."+c.Effect.RenamedFrom.Table)
	}
	if len(c.Key) == 0 {
		return nil
	}
	if c.Before != nil {
		field, err := keyOf(c, c.Before)
		if err != nil {
			return err
		}
		pipe.HDel(ctx, hash, field)
	}
	if c.After != nil {
		field, err := keyOf(c, c.After)
		if err != nil {
			return err
		}
		pipe.HSet(ctx, hash, field, []byte(c.After))
	}
	return nil
}

// keyOf joins the JSON of the key's values with commas.
func keyOf(c consumer.Change, row consumer.Row) (string, error) {
	var columns map[string]json.RawMessage
	if err := row.Scan(&columns); err != nil {
		return "", err
	}
	var values []string
	for _, name := range c.Key {
		if columns[name] == nil {
			return "", fmt.Errorf("a row of %s.%s lacks its key: set binlog_row_image=FULL", c.Schema, c.Table)
		}
		values = append(values, string(columns[name]))
	}
	return strings.Join(values, ","), nil
}
