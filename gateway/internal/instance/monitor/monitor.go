// Package monitor watches an instance's stream and its consumers, so that asking for a status asks nothing of NATS.
package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const (
	pollInterval = 2 * time.Second
	// createdDelay gathers the consumers that are created at about one time.
	createdDelay = 200 * time.Millisecond
	// idleTicks spaces out the polls of a stream that nobody writes to or reads.
	idleTicks = 4
	// maxConsumers bounds a status and its time series. Those with the largest backlogs are kept.
	maxConsumers = 100
)

// Monitor polls one instance's stream, for one term of its leader.
type Monitor struct {
	Sources *runner.Group
	// AfterPoll lets other counts be renewed at the same pace.
	AfterPoll func(context.Context)

	latest atomic.Pointer[sample]
}

type sample struct {
	rowsPerSecond float64
	stream        *status.Stream
	consumers     []status.Consumer
	expiries      *expiries
}

// Fill adds what was last found to a status.
func (m *Monitor) Fill(s *status.Instance) {
	if found := m.latest.Load(); found != nil && found.stream != nil {
		s.RowsPerSecond, s.Stream, s.Consumers = found.rowsPerSecond, new(*found.stream), append(s.Consumers, found.consumers...)
		for _, c := range found.expiries.Expired {
			s.Expired = append(s.Expired, status.ExpiredConsumer(c))
		}
	}
}

// AwaitTick waits for the clock's next multiple of period, or for sooner, and reports false if ctx ends first.
// Every instance then does its regular work at the same moment, and an idle process wakes once for all.
func AwaitTick(ctx context.Context, period time.Duration, sooner <-chan struct{}) bool {
	return wait.AtMost(ctx, period-time.Duration(time.Now().UnixNano())%period, sooner)
}

// Run polls until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	// A consumer could otherwise come and expire between two polls.
	created, wake := new(atomic.Bool), make(chan struct{}, 1)
	advisories := "$JS.EVENT.ADVISORY.CONSUMER.CREATED." + stream.Name(m.Sources.Instance) + ".*"
	if sub, err := m.Sources.JetStream.Conn().Subscribe(advisories, func(*nats.Msg) {
		if !created.Swap(true) {
			time.AfterFunc(createdDelay, func() { wait.Wake(wake) })
		}
	}); err == nil {
		defer func() { _ = sub.Unsubscribe() }() // both fail only when the connection is gone
	}
	var latest sample
	rows, counted := m.rowsRead(), time.Now()
	for tick := 0; ; tick++ {
		bytes, _ := m.Sources.Writer.Usage()
		idle := latest.stream != nil && latest.stream.Bytes == bytes && len(latest.consumers) == 0
		if created.Swap(false) || !idle || tick%idleTicks == 0 {
			_ = m.poll(ctx, &latest) // a failure keeps the older numbers, and the writer reports it
			m.AfterPoll(ctx)
		}
		m.latest.Store(new(latest))
		if !AwaitTick(ctx, pollInterval, wake) {
			return
		}
		if before, passed := rows, time.Since(counted); passed > pollInterval/2 {
			rows, counted = m.rowsRead(), time.Now()
			latest.rowsPerSecond = float64(rows-before) / passed.Seconds()
		}
	}
}

func (m *Monitor) rowsRead() (rows uint64) {
	for _, r := range m.Sources.Runners {
		rows += r.Stats.RowsRead.Load()
	}
	return rows
}

func (m *Monitor) poll(ctx context.Context, latest *sample) error {
	ctx, cancel := context.WithTimeout(ctx, pollInterval)
	defer cancel()
	info, err := m.Sources.Writer.Inspect(ctx)
	if err != nil {
		return err
	}
	durable, err := m.durableConsumers(ctx, info)
	if err != nil {
		return err
	}
	expiries, err := m.noteExpiries(ctx, latest.expiries, info, durable)
	if err != nil {
		return err
	}
	bytes, limits := m.Sources.Writer.Usage()
	trimmed := stream.TrimmedSince(info)
	var consumers []status.Consumer
	for _, name := range slices.Sorted(maps.Keys(durable)) {
		c := durable[name]
		consumers = append(consumers, status.Consumer{
			Name: name, Output: outputOf(c.Config, m.Sources.Config().Outputs), Backlog: c.NumPending + uint64(c.NumAckPending),
			Unacknowledged: c.NumAckPending, Incomplete: !trimmed.IsZero() && c.Created.After(trimmed),
		})
	}
	slices.SortStableFunc(consumers, func(a, b status.Consumer) int { return cmp.Compare(b.Backlog, a.Backlog) })
	consumers = consumers[:min(len(consumers), maxConsumers)]
	slices.SortFunc(consumers, func(a, b status.Consumer) int { return cmp.Compare(a.Name, b.Name) })
	latest.consumers, latest.expiries, latest.stream = consumers, expiries, &status.Stream{
		Name: info.Config.Name, Messages: info.State.Msgs, Bytes: bytes, MaxBytes: int64(limits.MaxBytes),
		TrimmedSince: trimmed, UnreadBefore: m.Sources.Writer.UnreadBefore().UTC(),
	}
	return nil
}

func (m *Monitor) durableConsumers(ctx context.Context, info *jetstream.StreamInfo) (map[string]*jetstream.ConsumerInfo, error) {
	if info.State.Consumers == 0 {
		return nil, nil
	}
	found, err := m.Sources.JetStream.Stream(ctx, info.Config.Name)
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

// outputOf returns the prefix of the one output that holds all of a consumer's subjects, or "".
func outputOf(c jetstream.ConsumerConfig, outputs []conf.Output) string {
	subjects := c.FilterSubjects
	if c.FilterSubject != "" {
		subjects = []string{c.FilterSubject}
	}
	for _, o := range outputs {
		outside := func(subject string) bool { return !strings.HasPrefix(subject, o.Prefix+".") }
		if len(subjects) > 0 && !slices.ContainsFunc(subjects, outside) || len(subjects) == 0 && len(outputs) == 1 {
			return o.Prefix
		}
	}
	return ""
}
