// Package kafka forwards an output from the stream to Kafka: in order within a partition, at least once.
package kafka

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/follow"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
)

const (
	batchBytes = 4 << 20
	retryPause = 2 * time.Second
	// stallWarning is how long Kafka may keep the relay waiting before it says so.
	stallWarning = 10 * time.Second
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
			r.log.Warn("the Kafka relay starts over from its stored place", "error", err)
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
	client, err := newClient(r.settings.Kafka)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return bookmark.Keep(ctx) })
	group.Go(func() error { return r.forward(ctx, client, bookmark) })
	<-ctx.Done()
	client.Close() // a record in flight does not heed its context
	return group.Wait()
}

func (r *relay) forward(ctx context.Context, client *kgo.Client, bookmark *follow.Bookmark) error {
	position, _, _ := bookmark.State()
	feed, err := follow.Start(ctx, r.js, r.source, position.Sequence)
	if err != nil {
		return err
	}
	defer feed.Stop()
	var records []*kgo.Record
	size := 0
	for message := range feed.Messages {
		feed.Took(message)
		// The client would fail this record alone, and let later ones overtake it.
		if len(message.Data)+recordOverhead > int(maxRecordBytes(r.settings.Kafka)) {
			if err := r.produce(ctx, client, records); err != nil {
				return err
			}
			bookmark.Move(follow.Position{Sequence: message.Sequence})
			return fmt.Errorf("message %d has %d bytes: raise kafka.max_message_bytes, and the topic's max.message.bytes", message.Sequence, len(message.Data))
		}
		if message.Header.Get(wire.RepeatHeader) == "" {
			records, size = append(records, r.record(message)), size+len(message.Data)+recordOverhead
		}
		if size < batchBytes && len(feed.Messages) > 0 {
			continue
		}
		if err := r.produce(ctx, client, records); err != nil {
			return err
		}
		bookmark.Move(follow.Position{Sequence: message.Sequence + 1})
		records, size = nil, 0
	}
	return feed.Err
}

// record addresses a message by its headers, or else by the settings and its subject.
func (r *relay) record(message follow.Message) *kgo.Record {
	number := message.Header.Get(wire.PartitionHeader)
	if number == "" && r.settings.Partition.Count > 0 {
		number = message.Subject[strings.LastIndexByte(message.Subject, '.')+1:]
	}
	partition, err := strconv.ParseUint(number, 10, 31)
	if err != nil {
		partition = 0
	}
	topic := cmp.Or(message.Header.Get(wire.TopicHeader), r.settings.Kafka.Topic, r.settings.Canal.Topic, r.source.Instance)
	return &kgo.Record{Topic: topic, Partition: int32(partition), Value: message.Data}
}

// produce returns once Kafka has every record. When one fails, the client fails all that follow it
// in its partition, so sending the failed ones again keeps their order.
func (r *relay) produce(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	stalled := time.AfterFunc(stallWarning, func() {
		r.log.Warn("Kafka is not answering; the relay holds its place", "brokers", r.settings.Kafka.Brokers)
	})
	defer stalled.Stop()
	for len(records) > 0 && ctx.Err() == nil {
		failures := map[*kgo.Record]error{}
		for _, result := range client.ProduceSync(ctx, records...) {
			if result.Err != nil {
				failures[result.Record] = result.Err
			}
		}
		var again []*kgo.Record
		for _, record := range records {
			if failures[record] == nil {
				continue
			}
			if len(again) == 0 && ctx.Err() == nil {
				r.log.Warn("Kafka refused a record; the relay will send it again", "topic", record.Topic, "partition", record.Partition, "error", failures[record])
			}
			again = append(again, &kgo.Record{Topic: record.Topic, Partition: record.Partition, Value: record.Value})
		}
		if records = again; len(records) > 0 {
			pause(ctx)
		}
	}
	if len(records) > 0 {
		return ctx.Err()
	}
	return nil
}
