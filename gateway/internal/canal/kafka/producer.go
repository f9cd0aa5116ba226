package kafka

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sluice-cdc/sluice/conf"
)

// stallWarning is how long Kafka may keep the relay waiting before it says so.
const stallWarning = 10 * time.Second

// record is a message with its place in Kafka.
type record struct {
	destination
	value []byte
}

type destination struct {
	topic     string
	partition int32
}

// producer stores records in Kafka, and waits out whatever keeps them from it.
type producer struct {
	settings conf.Kafka
	log      *slog.Logger
	client   *kgo.Client // nil until it is needed
	// groupBytes bounds what is sent at once. Kafka's size limit is on a batch, and may be below the client's.
	groupBytes int
}

func newProducer(settings conf.Kafka, log *slog.Logger) *producer {
	return &producer{settings: settings, log: log, groupBytes: math.MaxInt}
}

func (p *producer) disconnect() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
	}
}

// produce returns once Kafka has every record.
func (p *producer) produce(ctx context.Context, records []record) error {
	for len(records) > 0 {
		count, size := 1, len(records[0].value)+recordOverhead
		for ; count < len(records) && size+len(records[count].value)+recordOverhead <= p.groupBytes; count++ {
			size += len(records[count].value) + recordOverhead
		}
		refusals, err := p.send(ctx, records[:count])
		if err != nil {
			return err
		}
		again, refusal := unsent(records[:count], refusals), cmp.Or(refusals...)
		if records = records[count:]; refusal == nil {
			continue
		}
		records = append(again, records...)
		if count > 1 && errors.Is(refusal, kerr.MessageTooLarge) {
			p.groupBytes = size / 2
			continue
		}
		p.log.Warn("Kafka refused a record; the relay will send it again"+advice(refusal), "topic", again[0].topic, "partition", again[0].partition, "reason", refusal)
		// A client remembers a topic's partitions for minutes, and a refused producer ID for ever.
		p.disconnect()
		pause(ctx)
	}
	return nil
}

// unsent returns the refused records and all that follow them in their partitions, so that the newest stays last.
func unsent(records []record, refusals []error) (again []record) {
	broken := map[destination]bool{}
	for i, r := range records {
		if refusals[i] != nil || broken[r.destination] {
			again, broken[r.destination] = append(again, r), true
		}
	}
	return again
}

func advice(refusal error) string {
	switch {
	case errors.Is(refusal, kerr.MessageTooLarge):
		return ": raise the topic's max.message.bytes"
	case errors.Is(refusal, kerr.UnknownTopicOrPartition):
		return ": create the topic"
	case errors.Is(refusal, kerr.ClusterAuthorizationFailed):
		return ": allow the user Write on the topic, and before Kafka 2.8 IdempotentWrite on the cluster"
	case strings.HasPrefix(refusal.Error(), "invalid record partitioning choice"): // the client has no name for it
		return ": add partitions to the topic"
	}
	return ""
}

// send returns Kafka's answer to each record. All are queued before any is sent, so that a refusal takes the later ones with it.
func (p *producer) send(ctx context.Context, records []record) (refusals []error, err error) {
	if p.client == nil {
		if p.client, err = newClient(p.settings); err != nil {
			return nil, err
		}
	}
	answers := make([]error, len(records))
	var answered sync.WaitGroup
	answered.Add(len(records))
	for i, r := range records {
		p.client.Produce(ctx, &kgo.Record{Topic: r.topic, Partition: r.partition, Value: r.value}, func(_ *kgo.Record, err error) {
			answers[i] = err
			answered.Done()
		})
	}
	for within(ctx, stallWarning, p.client.Flush) != nil && ctx.Err() == nil {
		// The client retries in silence, whether the brokers are down or refuse its login.
		if err := within(ctx, retryPause, p.client.Ping); ctx.Err() == nil {
			p.log.Warn("Kafka is not taking records; the relay holds its place", "brokers", p.settings.Brokers, "reason", err)
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	answered.Wait()
	return answers, nil
}

func within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return do(ctx)
}
