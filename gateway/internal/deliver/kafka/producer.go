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
	// known holds the topics that the client has stored a record in.
	known    map[string]bool
	queueing answerGate
}

// answerGate holds Kafka's answers back while it is locked. The client may begin to send a group that is
// half queued, and a refusal fails only the records that it has by then.
type answerGate struct{ sync.RWMutex }

func (g *answerGate) OnBrokerRead(kgo.BrokerMetadata, int16, int, time.Duration, time.Duration, error) {
	g.RLock()
	defer g.RUnlock()
}

func newProducer(settings conf.Kafka, log *slog.Logger) *producer {
	return &producer{settings: settings, log: log, groupBytes: math.MaxInt, known: map[string]bool{}}
}

func (p *producer) disconnect() {
	if p.client != nil {
		p.client.Close()
		p.client = nil
		clear(p.known)
	}
}

// produce returns once Kafka has every record.
func (p *producer) produce(ctx context.Context, records []record) error {
	for len(records) > 0 {
		count, size := p.group(records)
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

// group measures the records that can be sent at once. It takes one record of a topic that is new to the
// client, which queues those later, by itself and past the gate.
func (p *producer) group(records []record) (count, size int) {
	introduced := map[string]bool{}
	for _, r := range records {
		grown := size + len(r.value) + recordOverhead
		if count > 0 && (grown > p.groupBytes || introduced[r.topic]) {
			break
		}
		count, size, introduced[r.topic] = count+1, grown, !p.known[r.topic]
	}
	return count, size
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

// send returns Kafka's answer to each record. A refusal takes the later ones of its partition with it.
func (p *producer) send(ctx context.Context, records []record) (refusals []error, err error) {
	if p.client == nil {
		if p.client, err = newClient(p.settings, &p.queueing); err != nil {
			return nil, err
		}
	}
	answers := make([]error, len(records))
	var answered sync.WaitGroup
	answered.Add(len(records))
	p.queueing.Lock()
	for i, r := range records {
		p.client.Produce(ctx, &kgo.Record{Topic: r.topic, Partition: r.partition, Value: r.value}, func(_ *kgo.Record, err error) {
			answers[i] = err
			answered.Done()
		})
	}
	p.queueing.Unlock()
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
	for i, r := range records {
		p.known[r.topic] = p.known[r.topic] || answers[i] == nil
	}
	return answers, nil
}

func within(ctx context.Context, limit time.Duration, do func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return do(ctx)
}
