package instance

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/lease"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

var errReconfigured = errors.New("the sources changed")

// session is one spell of leading, with one writer. Any failure of the writer ends it.
type session struct {
	*Instance
	writer  *stream.Writer
	shapes  *history.Shapes
	members map[string]*member
	stop    context.CancelCauseFunc

	taps    pipeline.Taps
	letters letters
	// verifying counts the verifications, which outlast the commands that start them.
	verifying sync.WaitGroup

	blockedBy      atomic.Value
	outputsChanged chan struct{}

	began  time.Time
	full   pipeline.Stopwatch
	survey atomic.Pointer[survey]

	settingsMu sync.Mutex
	settings   stream.Settings
}

func (i *Instance) currentSession() *session {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.session
}

func (i *Instance) setSession(s *session) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.session = s
}

func (i *Instance) lead(ctx context.Context, epoch uint64) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s, err := i.openSession(ctx, epoch, stop)
	if err != nil {
		return err
	}
	defer i.setSession(nil)
	i.gateway.Roster.Set(i.name, lease.Leader)

	// The writer outlives the sources, to store their last checkpoint.
	writing, stopWriting := context.WithCancel(context.WithoutCancel(ctx))
	var writer, others sync.WaitGroup
	writer.Go(func() {
		err := s.writer.Run(writing)
		if err != nil && ctx.Err() != nil { // or else it ends the session, which reports it
			s.log.Warn("the last checkpoint was not stored, so the next start reads more of the binlog again", "reason", err)
		}
		stop(err)
	})
	others.Go(func() { s.keepSurveyed(ctx) })
	accompanied := make(chan struct{})
	others.Go(func() { stop(s.keepAccompanied(ctx, sync.OnceFunc(func() { close(accompanied) }))) })
	select {
	case <-accompanied:
		for _, m := range s.members {
			others.Go(func() { m.run(ctx) })
		}
		others.Go(func() { stop(control.Serve(ctx, i.gateway.JetStream.Conn(), i.name, s.commands())) })
	case <-ctx.Done():
	}
	if <-ctx.Done(); errors.Is(context.Cause(ctx), lease.ErrLost) {
		// The writer may yet wait seconds for an answer, and meanwhile must not pass for the leader.
		i.setSession(nil)
		i.gateway.Roster.Set(i.name, "")
	}
	others.Wait()
	s.verifying.Wait()
	stopWriting()
	writer.Wait()
	return context.Cause(ctx)
}

func (i *Instance) openSession(ctx context.Context, epoch uint64, stop context.CancelCauseFunc) (*session, error) {
	i.applying.Lock()
	defer i.applying.Unlock()
	config, current := i.Config(), i.plans.Peek()
	s := &session{
		Instance: i, began: time.Now(), stop: stop, members: map[string]*member{}, outputsChanged: make(chan struct{}, 1),
		shapes:   &history.Shapes{Store: i.gateway.Store, Instance: i.name},
		settings: stream.Settings{Prefixes: current.Prefixes(), Limits: config.Stream},
	}
	if err := i.builder.Save(ctx, current); err != nil {
		return nil, err
	}
	if err := deadletter.StopExpiry(ctx, i.gateway.JetStream, i.name); err != nil {
		return nil, err
	}
	var err error
	s.writer, err = stream.Open(ctx, stream.Options{
		Instance: i.name, Sources: slices.Collect(maps.Keys(config.Sources)), Settings: s.settings, Epoch: epoch, Replicas: i.gateway.Replicas,
		JetStream: i.gateway.JetStream, Connect: i.gateway.Connect, OnFull: s.onFull, BeforeTrim: s.shelveLetters, Log: i.log,
		OnRemoved: func(text string) { s.alarm(alarm.Trimmed, text) }, CanRewind: s.canRewind, HighWater: &i.highWater,
	})
	if err != nil {
		return nil, err
	}
	for name := range config.Sources {
		s.members[name] = newMember(s, name, config)
	}
	i.condition.set(Starting)
	i.setSession(s)
	return s, nil
}

func (s *session) onFull(consumer string) {
	s.blockedBy.Store(consumer)
	if consumer == "" {
		s.full.Stop()
		s.log.Info("the stream has room again")
		return
	}
	s.full.Start()
	s.log.Warn("the stream is full, so reading is paused: start or delete the consumer, raise stream.max_bytes, or set stream.when_full: drop", "consumer", consumer)
}

// keepAccompanied runs the leader's companions, and starts them afresh when the outputs change.
func (s *session) keepAccompanied(ctx context.Context, started func()) error {
	for ctx.Err() == nil {
		spell, end := context.WithCancel(ctx)
		wait := func() {}
		if s.gateway.Accompany != nil {
			var err error
			if wait, err = s.gateway.Accompany(spell, s.Config()); err != nil {
				end()
				return err
			}
		}
		started()
		select {
		case <-s.outputsChanged:
		case <-ctx.Done():
		}
		end()
		wait()
	}
	return nil
}

// prepare checks a configuration against the running session, and readies the stream for it.
func (s *session) prepare(ctx context.Context, c *conf.Instance, next *plan.Plan, sameSources bool) error {
	var prefixes []string
	if next != nil {
		for _, m := range s.members {
			if catalog := m.catalog(); catalog != nil && sameSources {
				if err := m.verifyLogged(c, catalog); err != nil {
					return err
				}
				if err := m.verify(ctx, next, catalog); err != nil {
					return err
				}
			}
		}
		if err := s.builder.Save(ctx, next); err != nil {
			return err
		}
		prefixes = next.Prefixes()
	}
	return s.widen(ctx, prefixes, &c.Stream)
}

// widen adds prefixes to the stream, and sets its limits if given. The old prefixes stay
// until the session ends, since a transaction in flight may use them.
func (s *session) widen(ctx context.Context, prefixes []string, limits *conf.Stream) error {
	s.settingsMu.Lock()
	defer s.settingsMu.Unlock()
	settings := s.settings
	settings.Prefixes = slices.Concat(settings.Prefixes, prefixes)
	slices.Sort(settings.Prefixes)
	settings.Prefixes = slices.Compact(settings.Prefixes)
	if limits != nil {
		settings.Limits = *limits
	}
	if err := s.writer.Reconfigure(ctx, settings); err != nil {
		return err
	}
	s.settings = settings
	return nil
}

// reconfigured lets halted sources try again.
func (s *session) reconfigured(outputsChanged bool) {
	if outputsChanged {
		signal(s.outputsChanged)
	}
	for _, m := range s.members {
		signal(m.tryAgain)
	}
}
