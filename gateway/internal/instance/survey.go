package instance

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const (
	surveyInterval = 2 * time.Second
	// stillBeats spaces out the surveys of a stream that nobody writes to or reads.
	stillBeats = 4
	// maxConsumers bounds a status and its time series. Those with the largest backlogs are kept.
	maxConsumers = 100
)

// StreamStatus is an instance's stream.
type StreamStatus struct {
	Name     string `json:"name"`
	Messages uint64 `json:"messages"`
	// Bytes includes oversized payloads, as MaxBytes does.
	Bytes    int64 `json:"bytes"`
	MaxBytes int64 `json:"max_bytes"`
	// Oldest is when the first message was stored.
	Oldest time.Time `json:"oldest,omitzero"`
	// FullSeconds is how long the stream has refused changes, since this gateway began to lead.
	FullSeconds float64 `json:"full_seconds"`
}

// ConsumerStatus is a durable consumer of an instance's stream.
type ConsumerStatus struct {
	Name     string   `json:"name"`
	Subjects []string `json:"subjects,omitempty"`
	// Backlog counts the messages that it has not acknowledged, and Unacknowledged those of them that it was sent.
	Backlog        uint64 `json:"backlog"`
	Unacknowledged int    `json:"unacknowledged"`
	Redelivered    int    `json:"redelivered"`
	// LastActive is when it was last sent a message.
	LastActive time.Time `json:"last_active,omitzero"`
}

// survey is the part of a status that takes time or requests to NATS to learn.
type survey struct {
	rowsPerSecond float64
	stream        *StreamStatus
	consumers     []ConsumerStatus
}

// keepSurveyed renews the survey until ctx ends, so that asking for a status asks nothing of NATS.
func (s *session) keepSurveyed(ctx context.Context) {
	var latest survey
	rows, counted := s.rowsRead(), time.Now()
	for beat := 0; ; beat++ {
		bytes, _ := s.writer.Usage()
		if still := latest.stream != nil && latest.stream.Bytes == bytes && len(latest.consumers) == 0; !still || beat%stillBeats == 0 {
			// A failure keeps the older figures. The writer reports it.
			if stream, consumers, err := s.surveyStream(ctx); err == nil {
				latest.stream, latest.consumers = stream, consumers
			}
		}
		s.survey.Store(new(latest))
		if !awaitBeat(ctx, surveyInterval) {
			return
		}
		before, then := rows, counted
		rows, counted = s.rowsRead(), time.Now()
		latest.rowsPerSecond = float64(rows-before) / counted.Sub(then).Seconds()
	}
}

func (s *session) rowsRead() (rows uint64) {
	for _, m := range s.members {
		rows += m.stats.RowsRead.Load()
	}
	return rows
}

func (s *session) surveyStream(ctx context.Context) (*StreamStatus, []ConsumerStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyInterval)
	defer cancel()
	found, err := s.gateway.JetStream.Stream(ctx, stream.Name(s.name))
	if err != nil {
		return nil, nil, err
	}
	info := found.CachedInfo()
	bytes, limits := s.writer.Usage()
	status := &StreamStatus{Name: info.Config.Name, Messages: info.State.Msgs, Bytes: bytes, MaxBytes: int64(limits.MaxBytes), Oldest: info.State.FirstTime.UTC()}
	if info.State.Consumers == 0 {
		return status, nil, nil
	}
	var consumers []ConsumerStatus
	list := found.ListConsumers(ctx)
	for c := range list.Info() {
		if c.Config.Durable != "" || c.Config.InactiveThreshold == 0 {
			consumers = append(consumers, consumerStatus(c))
		}
	}
	slices.SortStableFunc(consumers, func(a, b ConsumerStatus) int { return cmp.Compare(b.Backlog, a.Backlog) })
	consumers = consumers[:min(len(consumers), maxConsumers)]
	slices.SortFunc(consumers, func(a, b ConsumerStatus) int { return cmp.Compare(a.Name, b.Name) })
	return status, consumers, cmp.Or(list.Err(), ctx.Err())
}

func consumerStatus(c *jetstream.ConsumerInfo) ConsumerStatus {
	status := ConsumerStatus{
		Name: c.Name, Subjects: c.Config.FilterSubjects,
		Backlog: c.NumPending + uint64(c.NumAckPending), Unacknowledged: c.NumAckPending, Redelivered: c.NumRedelivered,
	}
	if c.Config.FilterSubject != "" {
		status.Subjects = []string{c.Config.FilterSubject}
	}
	if c.Delivered.Last != nil {
		status.LastActive = c.Delivered.Last.UTC()
	}
	return status
}
