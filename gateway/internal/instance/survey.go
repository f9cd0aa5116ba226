package instance

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const (
	surveyInterval = 2 * time.Second
	// surveyDelay gathers the consumers that are created at about one time.
	surveyDelay = 200 * time.Millisecond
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
	// TrimmedSince is when changes were first removed. Some that were stored before UnreadBefore went unacknowledged.
	TrimmedSince time.Time `json:"trimmed_since,omitzero"`
	UnreadBefore time.Time `json:"unread_before,omitzero"`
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
	// Incomplete is set if it was created after changes had been trimmed.
	Incomplete bool `json:"incomplete,omitempty"`
	// LastActive is when it was last sent a message.
	LastActive time.Time `json:"last_active,omitzero"`
}

// survey is the part of a status that takes time or requests to NATS to learn.
type survey struct {
	rowsPerSecond float64
	stream        *StreamStatus
	consumers     []ConsumerStatus
	expiries      *expiries
}

// keepSurveyed renews the survey until ctx ends, so that asking for a status asks nothing of NATS.
func (s *session) keepSurveyed(ctx context.Context) {
	// A consumer could otherwise come and expire between two surveys.
	created, wake := new(atomic.Bool), make(chan struct{}, 1)
	advisories := "$JS.EVENT.ADVISORY.CONSUMER.CREATED." + stream.Name(s.name) + ".*"
	if sub, err := s.gateway.JetStream.Conn().Subscribe(advisories, func(*nats.Msg) {
		if !created.Swap(true) {
			time.AfterFunc(surveyDelay, func() { signal(wake) })
		}
	}); err == nil {
		defer func() { _ = sub.Unsubscribe() }() // both fail only when the connection is gone
	}
	var latest survey
	rows, counted := s.rowsRead(), time.Now()
	for beat := 0; ; beat++ {
		bytes, _ := s.writer.Usage()
		still := latest.stream != nil && latest.stream.Bytes == bytes && len(latest.consumers) == 0
		if created.Swap(false) || !still || beat%stillBeats == 0 {
			_ = s.surveyStream(ctx, &latest) // a failure keeps the older figures, and the writer reports it
			s.countLetters(ctx, false)
		}
		s.survey.Store(new(latest))
		if !awaitBeat(ctx, surveyInterval, wake) {
			return
		}
		if before, passed := rows, time.Since(counted); passed > surveyInterval/2 {
			rows, counted = s.rowsRead(), time.Now()
			latest.rowsPerSecond = float64(rows-before) / passed.Seconds()
		}
	}
}

func (s *session) rowsRead() (rows uint64) {
	for _, m := range s.members {
		rows += m.stats.RowsRead.Load()
	}
	return rows
}

func (s *session) surveyStream(ctx context.Context, latest *survey) error {
	ctx, cancel := context.WithTimeout(ctx, surveyInterval)
	defer cancel()
	info, err := s.writer.Inspect(ctx)
	if err != nil {
		return err
	}
	durable, err := s.durableConsumers(ctx, info)
	if err != nil {
		return err
	}
	expiries, err := s.noteExpiries(ctx, latest.expiries, info, durable)
	if err != nil {
		return err
	}
	bytes, limits := s.writer.Usage()
	trimmed := stream.TrimmedSince(info)
	var consumers []ConsumerStatus
	for _, name := range slices.Sorted(maps.Keys(durable)) {
		status := consumerStatus(durable[name])
		status.Incomplete = !trimmed.IsZero() && durable[name].Created.After(trimmed)
		consumers = append(consumers, status)
	}
	slices.SortStableFunc(consumers, func(a, b ConsumerStatus) int { return cmp.Compare(b.Backlog, a.Backlog) })
	consumers = consumers[:min(len(consumers), maxConsumers)]
	slices.SortFunc(consumers, func(a, b ConsumerStatus) int { return cmp.Compare(a.Name, b.Name) })
	latest.consumers, latest.expiries, latest.stream = consumers, expiries, &StreamStatus{
		Name: info.Config.Name, Messages: info.State.Msgs, Bytes: bytes, MaxBytes: int64(limits.MaxBytes), Oldest: info.State.FirstTime.UTC(),
		TrimmedSince: trimmed, UnreadBefore: s.writer.UnreadBefore().UTC(),
	}
	return nil
}

func (s *session) durableConsumers(ctx context.Context, info *jetstream.StreamInfo) (map[string]*jetstream.ConsumerInfo, error) {
	if info.State.Consumers == 0 {
		return nil, nil
	}
	found, err := s.gateway.JetStream.Stream(ctx, info.Config.Name)
	if err != nil {
		return nil, err
	}
	durable, list := map[string]*jetstream.ConsumerInfo{}, found.ListConsumers(ctx)
	for c := range list.Info() {
		if stream.IsDurable(c) && c.Name != "" {
			durable[c.Name] = c
		}
	}
	return durable, cmp.Or(list.Err(), ctx.Err())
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
