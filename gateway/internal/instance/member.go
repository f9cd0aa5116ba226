package instance

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/schema"
)

// member keeps one source flowing into a session's stream.
type member struct {
	session *session
	writer  *stream.Writer
	name    string
	config  conf.Source
	archive history.Archive
	stats   *pipeline.Stats
	log     *slog.Logger

	condition condition
	activity  activity
	tryAgain  chan struct{}
	errands   chan errand
	history   atomic.Pointer[history.History]
	// address is the one in use, once any has answered.
	address atomic.Pointer[string]
	probes  probes
	// retention is how long the source keeps its binlog, or 0 if for ever or unknown.
	retention atomic.Int64
	filter    atomic.Pointer[check.BinlogFilter]
	created   time.Time
	paused    bool

	lookups, previewLookups *lookup.Pool

	// abandoned holds the chains that failed to finish their cut transaction.
	abandoned map[string]bool
	// verified is the chain that was last checked against every table.
	verified string
	// warned holds the warnings of the source's checks that have been logged.
	warned map[string]bool
}

// errand is work that needs the source to be at rest.
type errand struct {
	do   func(context.Context) error
	done chan error
}

func newMember(s *session, name string, c *conf.Instance) *member {
	m := &member{
		session: s, writer: s.writer, name: name, config: c.Sources[name], stats: s.statsOf(name), log: s.log,
		archive:  history.Archive{Store: s.gateway.Store, Instance: s.name, Source: name, Settings: c.History},
		tryAgain: make(chan struct{}, 1), errands: make(chan errand),
		created: time.Now(), paused: c.Paused,
		abandoned: map[string]bool{}, warned: map[string]bool{},
	}
	m.lookups, m.previewLookups = lookup.NewPool(m.source), lookup.NewPool(m.source)
	m.lookups.Follow(m.catalog)
	m.previewLookups.Follow(m.catalog)
	m.stats.Reached.Store(0) // another gateway may have led since
	if name != s.name {
		m.log = m.log.With("source", name)
	}
	m.condition = condition{log: m.log, onHalt: s.onHalt, state: Starting}
	return m
}

func (i *Instance) statsOf(source string) *pipeline.Stats {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.stats[source] == nil {
		i.stats[source] = pipeline.NewStats()
	}
	return i.stats[source]
}

// catalog returns the newest definitions that were read, or nil.
func (m *member) catalog() *schema.Catalog {
	if h := m.history.Load(); h != nil {
		return h.Catalog()
	}
	return nil
}

// interrupt stops reading, runs do, and goes on from the cursor that do leaves.
func (m *member) interrupt(ctx context.Context, do func(context.Context) error) error {
	e := errand{do, make(chan error, 1)}
	select {
	case m.errands <- e:
		return <-e.done
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *member) run(ctx context.Context) {
	defer m.lookups.Close()
	defer m.previewLookups.Close()
	ctx = lookup.On(ctx, m.lookups)
	retry := newRetry()
	for ctx.Err() == nil {
		spell, end := context.WithCancel(ctx)
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			m.keepStreaming(spell, retry)
		}()
		var e errand
		select {
		case e = <-m.errands:
		case <-ctx.Done():
		}
		end()
		<-ended
		if e.do != nil {
			err := fault.Contain(func() error { return e.do(ctx) })
			if err == nil {
				m.condition.set(Starting)
			}
			e.done <- err
		}
	}
}

func (m *member) keepStreaming(ctx context.Context, retry *retry) {
	for {
		// A source that is paused from the start takes a cursor first, so that it misses nothing meanwhile.
		if m.paused && m.writer.Cursor(m.name) != nil {
			m.condition.set(Paused)
			m.learnRetention(ctx)
			return
		}
		select {
		case <-m.tryAgain:
		default:
		}
		var connected bool
		err := fault.Contain(func() error { return m.streamOnce(ctx, &connected) })
		if ctx.Err() != nil {
			return
		}
		if errors.Is(err, errStartOver) {
			continue
		}
		if m.writer.Sync() != nil {
			<-ctx.Done() // the session ends, and reports why
			return
		}
		m.condition.fail(err)
		var again <-chan time.Time
		if !fault.IsHalt(err) {
			again = time.After(retry.next())
		} else if !connected {
			again = time.After(haltRetryDelay)
		}
		select {
		case <-again:
		case <-m.tryAgain:
		case <-ctx.Done():
			return
		}
	}
}

// streamOnce connects and publishes until something fails. It sets connected once the binlog flows.
func (m *member) streamOnce(ctx context.Context, connected *bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	src, err := m.connect(ctx)
	if err != nil {
		return err
	}
	defer src.Close()
	c, h, err := m.resume(ctx, src)
	if err != nil {
		return err
	}
	if m.paused {
		return errStartOver
	}
	if err := m.verifyLogged(m.session.Config(), h.Catalog()); err != nil {
		return err
	}
	if err := m.verifyCurrent(ctx, h.Catalog()); err != nil {
		return err
	}
	earlier, err := m.recallPlans(ctx, c)
	defer earlier.release()
	if err != nil {
		return err
	}
	s := m.session
	err = pipeline.Run(ctx, pipeline.Options{
		Instance: s.name, Name: m.name, Source: src, Cursor: c, History: h, Shapes: s.shapes, Writer: m.writer,
		Plans: &s.plans, Earlier: earlier, SpoolDir: s.gateway.SpoolDir, Stats: m.stats, Log: m.log,
		SourceConfig: m.source(), SnapshotSettings: m.snapshotSettings, Taps: &s.taps,
		OnConnected: func() {
			*connected = true
			s.streamed.Store(true)
			m.activity.restart()
			m.condition.set(Streaming, "position", c.Position.String())
		},
	})
	if fault.IsHalt(err) && m.abandon(earlier) {
		return errStartOver
	}
	return err
}
