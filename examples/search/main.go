// Search keeps an OpenSearch or Elasticsearch index of the bookshop's books, each with its author's name.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/sdk/consumer"
)

var (
	natsURL  = flag.String("nats", nats.DefaultURL, "Sluice's NATS")
	indexURL = flag.String("index", "http://127.0.0.1:9200/books", "the index")
)

type book struct {
	ID       int64   `json:"id"`
	Title    string  `json:"title"`
	Price    float64 `json:"price"`
	AuthorID *int64  `json:"author_id"`
	// The enrich plugin adds this column.
	AuthorName *string `json:"author_name"`
}

type author struct {
	ID   int64
	Name *string
}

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
	c, err := consumer.Open(ctx, nc, consumer.Config{Instance: "shop", Name: "search"})
	if err != nil {
		return err
	}
	defer c.Close()
	if c.Incomplete() {
		log.Print("the stream was trimmed before this consumer began: run `sluice snapshot start --all` once")
	}
	books := &index{url: *indexURL}
	if err := books.create(ctx); err != nil {
		return err
	}

	return c.Run(ctx, func(ctx context.Context, batch *consumer.Batch) error {
		for _, change := range batch.Changes {
			var err error
			switch change.Table {
			case "book":
				err = applyBook(ctx, books, change)
			case "author":
				err = applyAuthor(ctx, books, change)
			}
			if err != nil {
				return err
			}
		}
		return books.flush(ctx)
	})
}

// applyBook writes whole documents by id, so a batch that comes twice does no harm.
func applyBook(ctx context.Context, books *index, c consumer.Change) error {
	if c.Op == consumer.SnapshotBegin && !c.Partial || c.Effect != nil && (c.Effect.Kind == "truncate" || c.Effect.Kind == "drop") {
		return books.byQuery(ctx, "_delete_by_query", object{"query": object{"match_all": object{}}})
	}
	var before, after book
	if c.After != nil {
		if err := c.After.Scan(&after); err != nil {
			return err
		}
		books.queue(object{"index": object{"_id": after.ID}}, after)
	}
	if c.Before != nil {
		if err := c.Before.Scan(&before); err != nil {
			return err
		}
		if c.After == nil || before.ID != after.ID {
			books.queue(object{"delete": object{"_id": before.ID}})
		}
	}
	return nil
}

// applyAuthor keeps the joined column in step: a change to an author publishes nothing about their books.
func applyAuthor(ctx context.Context, books *index, c consumer.Change) error {
	if c.Op == consumer.Snapshot {
		return nil
	}
	names := map[int64]*string{}
	var a author
	if c.Before != nil {
		if err := c.Before.Scan(&a); err != nil {
			return err
		}
		names[a.ID] = nil
	}
	if c.After != nil {
		if err := c.After.Scan(&a); err != nil {
			return err
		}
		names[a.ID] = a.Name
	}
	for id, name := range names {
		err := books.byQuery(ctx, "_update_by_query", object{
			"query":  object{"term": object{"author_id": id}},
			"script": object{"source": "ctx._source.author_name = params.name", "params": object{"name": name}},
		})
		if err != nil {
			return err
		}
	}
	return nil
}
