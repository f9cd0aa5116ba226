package main

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// tally checks that each of a backlog's rows arrives once, and in order within its subject.
type tally struct {
	seen    []bool
	missing int
	newest  map[string]int
}

func newTally(b *backlog) *tally {
	return &tally{seen: make([]bool, b.rows+1), missing: b.rows, newest: map[string]int{}}
}

func (t *tally) add(subject string, digits []byte) error {
	id, err := strconv.Atoi(string(digits))
	if err == nil && id == 0 {
		return nil // the row of `done`
	}
	if err != nil || id <= t.newest[subject] || id >= len(t.seen) || t.seen[id] {
		return fmt.Errorf("row %q of %s is unknown, repeated or out of order", digits, subject)
	}
	t.seen[id], t.newest[subject] = true, id
	t.missing--
	return nil
}

// consumeJSON reads the stream as a plain NATS consumer, until it has every row.
func consumeJSON(ctx context.Context, g *gateway, b *backlog) (finished time.Time, err error) {
	js, changes, err := g.connect(ctx)
	if err != nil {
		return finished, err
	}
	defer js.Conn().Close()
	consumer, err := changes.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{FilterSubjects: []string{"cdc.bench.>"}})
	if err != nil {
		return finished, err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(8 << 20))
	if err != nil {
		return finished, err
	}
	defer messages.Stop()
	for t := newTally(b); t.missing > 0; {
		msg, err := messages.Next(jetstream.NextMaxWait(time.Minute))
		if err != nil {
			return finished, fmt.Errorf("with %d of %d rows missing: %w", t.missing, b.rows, err)
		}
		data, err := payload(ctx, js, msg)
		for id := range ids(data) {
			if err == nil {
				err = t.add(msg.Subject(), id)
			}
		}
		if err != nil {
			return finished, err
		}
	}
	return time.Now(), nil
}

func ids(documents []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for {
			_, rest, found := bytes.Cut(documents, []byte(`"after":{"id":`))
			if !found || !yield(rest[:bytes.IndexAny(rest, ",}")]) {
				return
			}
			documents = rest
		}
	}
}

func payload(ctx context.Context, js jetstream.JetStream, msg jetstream.Msg) ([]byte, error) {
	name := msg.Headers().Get(stream.ObjectHeader)
	if name == "" {
		return msg.Data(), nil
	}
	objects, err := js.ObjectStore(ctx, "SLUICE_bench_rows")
	if err != nil {
		return nil, err
	}
	return objects.GetBytes(ctx, name)
}
