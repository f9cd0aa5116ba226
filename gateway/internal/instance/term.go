package instance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/consumers"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/letters"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/monitor"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/lease"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

var errReconfigured = errors.New("the sources changed")

// term is the time from taking the lease to losing it, with one writer. Any failure of the writer ends it.
type term struct {
	*Instance
	writer    *stream.Writer
	sources   *runner.Group
	letters   *letters.Keeper
	monitor   *monitor.Monitor
	consumers *consumers.Keeper
	sinks     *mirror.Set
	relays    atomic.Pointer[deliver.Relays]
	stop      context.CancelCauseFunc

	// verifying counts the verifications, which outlast the commands that start them.
	verifying sync.WaitGroup

	blockedBy      atomic.Value
	outputsChanged chan struct{}

	began time.Time
	full  pipeline.Stopwatch

	settingsMu sync.Mutex
	settings   stream.Settings
}

func (i *Instance) lead(ctx context.Context, epoch uint64) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	t, err := i.openTerm(ctx, epoch, stop)
	if err != nil {
		return err
	}
	defer i.term.Store(nil)
	i.gateway.Roster.Set(i.name, lease.Leader)

	// The writer outlives the sources, to store their last checkpoint.
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	var writer, others sync.WaitGroup
	writer.Go(func() {
		err := t.writer.Run(writing)
		if err != nil && ctx.Err() != nil { // or else it ends the term, which reports it
			t.log.Warn("the last checkpoint was not stored, so the next start reads more of the binlog again", "reason", err)
		}
		stop(err)
	})
	others.Go(func() { t.monitor.Run(ctx) })
	started := make(chan struct{})
	others.Go(func() { stop(t.runServices(ctx, sync.OnceFunc(func() { close(started) }))) })
	if wait.On(ctx, started) {
		for _, r := range t.sources.Runners {
			others.Go(func() { r.Run(ctx) })
		}
		others.Go(func() { t.sinks.Run(ctx) })
		others.Go(func() { t.consumers.Run(ctx) })
		others.Go(func() { stop(control.Serve(ctx, i.gateway.JetStream.Conn(), i.name, t.commands())) })
	}
	if <-ctx.Done(); errors.Is(context.Cause(ctx), lease.ErrLost) {
		// The writer may yet wait seconds for an answer, and meanwhile must not pass for the leader.
		i.term.Store(nil)
		i.gateway.Roster.Set(i.name, "")
	}
	others.Wait()
	t.verifying.Wait()
	stopWriting()
	writer.Wait()
	return context.Cause(ctx)
}

func (i *Instance) openTerm(ctx context.Context, epoch uint64, stop context.CancelCauseFunc) (*term, error) {
	i.applying.Lock()
	defer i.applying.Unlock()
	g, config, current := i.gateway, i.Config(), i.plans.Peek()
	t := &term{
		Instance: i, began: time.Now(), stop: stop, outputsChanged: make(chan struct{}, 1),
		settings: stream.Settings{Prefixes: current.Prefixes(), Limits: config.Stream},
	}
	if err := i.builder.Save(ctx, current); err != nil {
		return nil, err
	}
	if err := deadletter.StopExpiry(ctx, g.JetStream, i.name); err != nil {
		return nil, err
	}
	var err error
	t.writer, err = stream.Open(ctx, stream.Options{
		Instance: i.name, Sources: slices.Collect(maps.Keys(config.Sources)), Settings: t.settings, Epoch: epoch, Replicas: g.Replicas,
		JetStream: g.JetStream, Connect: g.Connect, OnFull: t.onFull, Log: i.log, HighWater: &i.highWater,
		OnRemoved: func(text string) { g.Alarms.Event(alarm.Trimmed, i.name, "", text) },
		// The dead letters that still wait must outlast the trimming.
		BeforeTrim: func(ctx context.Context, before uint64) (uint64, error) {
			return deadletter.Archive(ctx, g.JetStream, i.name, before)
		},
		CanRewind: func(ctx context.Context, source string, from, to *cursor.Cursor) (bool, error) {
			if settings, known := i.Config().Sources[source]; known {
				return runner.CanRewind(ctx, settings, from, to)
			}
			return false, nil
		},
	})
	if err != nil {
		return nil, err
	}
	t.sources = runner.NewGroup(runner.Env{
		Instance: t.name, Config: t.Config, JetStream: g.JetStream, Writer: t.writer, Shapes: &history.Shapes{Store: g.Store, Instance: t.name},
		Builder: t.builder, Plans: &t.plans, Taps: &t.taps, SpoolDir: g.SpoolDir, Alarms: g.Alarms, Log: t.log,
		CascadeDir:  g.cascadeDir(t.name),
		AddPrefixes: func(ctx context.Context, prefixes []string) error { return t.widen(ctx, prefixes, nil) },
		WaitingFor:  t.waitingFor, OnStreaming: func() { t.streamed.Store(true) }, OnHalt: t.onHalt,
	}, i.stats)
	t.sinks = t.newSinks(epoch)
	t.letters = &letters.Keeper{Sources: t.sources, Sinks: t.sinks}
	t.monitor = &monitor.Monitor{Sources: t.sources, AfterPoll: t.letters.Count}
	t.consumers = &consumers.Keeper{Sources: t.sources, Monitor: t.monitor, Teams: g.Teams, Relays: func() []deliver.RelayStatus { return t.relays.Load().Statuses() }}
	i.state.Set(status.Starting)
	i.term.Store(t)
	return t, nil
}

func (t *term) waitingFor() (consumer, lookup string) {
	consumer, _ = t.blockedBy.Load().(string)
	return consumer, t.plugins.slowLookup()
}

func (t *term) onFull(consumer string) {
	t.blockedBy.Store(consumer)
	if consumer == "" {
		t.full.Stop()
		t.log.Info("the stream has room again")
		return
	}
	t.full.Start()
	t.log.Warn("the stream is full, so reading is paused: start or delete the consumer, raise stream.max_bytes, or set stream.when_full: drop", "consumer", consumer)
}

// runServices runs what goes with the leader, and starts it afresh when the outputs change.
func (t *term) runServices(ctx context.Context, started func()) error {
	for ctx.Err() == nil {
		serving, end := context.WithCancel(ctx)
		config := t.Config()
		awaitEnd, err := t.gateway.WhileLeading(serving, config)
		if err != nil {
			end()
			return err
		}
		relays := deliver.StartRelays(serving, t.gateway.JetStream, config, t.log)
		t.relays.Store(relays)
		started()
		wait.On(ctx, t.outputsChanged)
		end()
		relays.Wait()
		awaitEnd()
	}
	return nil
}
