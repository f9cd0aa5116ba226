// Package kafka forwards an output from the stream to Kafka: in order within a partition, at least once.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/follow"
)

const (
	batchBytes = 4 << 20
	feedBudget = 8 << 20
	retryPause = 2 * time.Second
)

var notInNames = regexp.MustCompile(`[^\w-]`)

// ConsumerName names the durable consumer that holds the place of an output's relay.
func ConsumerName(prefix string) string {
	return fmt.Sprintf("kafka_%s_%08x", notInNames.ReplaceAllString(prefix, "_"), crc32.ChecksumIEEE([]byte(prefix)))
}

type relay struct {
	js       jetstream.JetStream
	source   follow.Output
	settings conf.Output
	log      *slog.Logger
}

// Run relays an output until ctx ends. It outlasts every failure, and holds its place meanwhile.
func Run(ctx context.Context, js jetstream.JetStream, instance string, output conf.Output, log *slog.Logger) {
	r := relay{js, follow.Output{Instance: instance, Prefix: output.Prefix}, output, log.With("output", output.Prefix)}
	for ctx.Err() == nil {
		if err := r.attempt(ctx); ctx.Err() == nil {
			r.log.Warn("the Kafka relay starts over from its stored place", "reason", err)
		}
		pause(ctx)
	}
}

func pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(retryPause):
	}
}

func (r *relay) attempt(ctx context.Context) error {
	bookmark, err := follow.Open(ctx, r.js, r.source, ConsumerName(r.source.Prefix))
	if err == nil {
		err = bookmark.Hold(ctx, "")
	}
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return bookmark.Keep(ctx) })
	group.Go(func() error { return r.forward(ctx, bookmark) })
	return group.Wait()
}

func (r *relay) forward(ctx context.Context, bookmark *follow.Bookmark) error {
	position, _, _ := bookmark.State()
	budget := follow.NewBudget(feedBudget)
	feed, err := follow.Start(ctx, r.js, r.source, position, budget)
	if err != nil {
		return err
	}
	defer feed.Stop()
	kafka := newProducer(r.settings.Kafka, r.log)
	defer kafka.disconnect()
	var records []record
	size := 0
	for message, ok := feed.Next(); ok; message, ok = feed.Next() {
		budget.Release(message.Weight) // batchBytes bounds what is held from here on
		// The client would fail this record alone, and let later ones overtake it.
		if message.Size+recordOverhead > int(maxRecordBytes(r.settings.Kafka)) {
			if err := kafka.produce(ctx, records); err != nil {
				return err
			}
			bookmark.Move(position)
			return fmt.Errorf("message %d has %d bytes: raise kafka.max_message_bytes, and the topic's max.message.bytes", message.Sequence, message.Size)
		}
		if position = message.After(); message.Header.Get(format.RepeatHeader) == "" {
			next, err := r.record(ctx, message)
			if err != nil {
				return err
			}
			records, size = append(records, next), size+len(next.value)+recordOverhead
		}
		if size < batchBytes && len(feed.Messages) > 0 {
			continue
		}
		if err := kafka.produce(ctx, records); err != nil {
			return err
		}
		bookmark.Move(position)
		if records = nil; size >= change.LargeRow {
			runtime.GC() // the client's pool of buffers outlasts one collection
			debug.FreeOSMemory()
		}
		size = 0
	}
	return feed.Err
}

// record addresses a message by its headers, or else by the settings and its subject.
func (r *relay) record(ctx context.Context, message follow.Message) (record, error) {
	if message.Oversized() {
		if err := message.Fetch(ctx, r.js, r.source); err != nil {
			return record{}, err
		}
	}
	number := message.Header.Get(format.PartitionHeader)
	if number == "" && r.settings.Partition.Count > 0 {
		number = message.Subject[strings.LastIndexByte(message.Subject, '.')+1:]
	}
	partition, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		partition = 0
	}
	topic := cmp.Or(message.Header.Get(format.TopicHeader), r.settings.Kafka.Topic, r.settings.Canal.Topic, r.source.Instance)
	return record{destination{topic, int32(partition)}, message.Data}, nil
}
