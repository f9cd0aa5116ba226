// Package instance leads one instance. It takes the lease, and for each term as leader opens the stream,
// starts a runner for each source and answers commands. It also reloads the configuration and raises alarms.
package instance

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/pipeline"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/lease"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// Gateway is what a process lends to its instances.
type Gateway struct {
	ID string
	// Alone is set when NATS is embedded, so that there can be no other gateway.
	Alone     bool
	JetStream jetstream.JetStream
	Connect   func(context.Context, ...nats.Option) (*nats.Conn, error)
	Replicas  int
	Store     *store.Store
	Plugins   *plugin.Host
	NewFormat func(conf.Output) (format.Format, error)
	DataDir   string
	SpoolDir  string
	Log       *slog.Logger
	// MaxLag is the lag that raises an alarm.
	MaxLag time.Duration
	// Roster is nil when Alone is set.
	Roster *lease.Roster
	Alarms *alarm.Sender
	// WhileLeading starts what runs beside a leader, once its stream exists and before it publishes.
	// That ends with ctx, which also ends when the configuration changes, and wait returns once it has.
	WhileLeading func(ctx context.Context, c *conf.Instance) (wait func(), err error)
	// Teams is set when NATS is embedded, and returns the logins of nats.consumers that are in force.
	Teams func() map[string]conf.Team
	// StorageFault is set when NATS is embedded, and says why that can store nothing just now.
	StorageFault func() error
	// OnFailedStart, if set, is told of a halt before the instance of --source has ever streamed, in place of the log.
	OnFailedStart func(error)
}

// Fault returns why no instance can publish, or nil.
func (g *Gateway) Fault() error {
	if g.StorageFault == nil {
		return nil
	}
	return g.StorageFault()
}

// Instance is one instance on one gateway.
type Instance struct {
	name    string
	gateway *Gateway
	log     *slog.Logger
	builder *plan.Builder
	plans   plan.Slot
	plugins pluginStats
	// taps outlast a term, so that a preview misses nothing when the instance resumes.
	taps   pipeline.Taps
	config atomic.Pointer[conf.Instance]
	// term is nil while this gateway does not lead.
	term      atomic.Pointer[term]
	highWater stream.HighWater
	// state is shown while this gateway does not lead. During a term, the sources tell the state.
	state *status.Tracker
	// streamed is set once any source has connected.
	streamed atomic.Bool
	// begun is set once the stream has a cursor for each source, from which on no write is missed.
	begun atomic.Bool
	// wrongSource is set while the stream is of other sources than this gateway's, and says so.
	wrongSource atomic.Pointer[error]

	// newest is the last offer. offered is signalled at each.
	newest  atomic.Pointer[Offer]
	offered chan struct{}
	// changed is signalled when a configuration has been taken up.
	changed chan struct{}

	// applying is held while a plan is checked and swapped in, and while a term starts.
	applying sync.Mutex
	// stats holds the counts of each source through every term. It needs applying.
	stats map[string]*pipeline.Stats

	mu      sync.Mutex
	leader  string
	refused string
}

// New returns an instance that waits for Configure.
func New(name string, g *Gateway) *Instance {
	i := &Instance{
		name: name, gateway: g, log: g.Log.With("instance", name),
		offered: make(chan struct{}, 1), changed: make(chan struct{}, 1), stats: map[string]*pipeline.Stats{},
		plugins: pluginStats{counters: map[string]map[string]uint64{}, lookups: map[string]*lookupTime{}},
	}
	i.newest.Store(new(Offer))
	i.highWater.Path = g.highWaterFile(name)
	i.state = status.NewTracker(i.log, i.onHalt)
	i.builder = &plan.Builder{
		Instance: name, Host: g.Plugins, Store: g.Store, NewFormat: g.NewFormat,
		Env: i.pluginEnv, MaxPayload: stream.MaxPayload(g.JetStream.Conn()),
	}
	return i
}

func (i *Instance) onHalt(log *slog.Logger, err error) {
	if i.gateway.OnFailedStart != nil && !i.streamed.Load() && i.DefinedIn() == InFlag {
		i.gateway.OnFailedStart(err)
		return
	}
	log.Error("halted", "reason", err)
}

// Config returns the configuration in force, or nil if none has loaded.
func (i *Instance) Config() *conf.Instance { return i.config.Load() }

// Name returns the instance's name.
func (i *Instance) Name() string { return i.name }

// DefinedIn says where the newest configuration came from.
func (i *Instance) DefinedIn() string { return i.newest.Load().DefinedIn }

// Run runs the instance until ctx ends. No failure ends it: each is retried or shown in Status.
func (i *Instance) Run(ctx context.Context) {
	var background sync.WaitGroup
	background.Go(func() { i.keepConfigured(ctx) })
	background.Go(func() { i.keepAlarmed(ctx) })
	defer i.plans.Swap(nil)
	defer background.Wait()
	if wait.On(ctx, i.changed) && !i.gateway.Alone {
		last := &sourceCheck{}
		i.checkSources(ctx, last)
		background.Go(func() { i.keepPlaced(ctx, last) })
	}
	defer i.gateway.Roster.Set(i.name, "")
	candidate := &lease.Candidate{KV: i.gateway.Store.KV, Instance: i.name, Gateway: i.gateway.ID, Alone: i.gateway.Alone, CanLead: i.canLead, OnStandby: i.standBy}
	var backoff runner.Backoff
	var minEpoch uint64
	for ctx.Err() == nil {
		err := candidate.Lead(ctx, minEpoch, i.lead)
		if superseded, ok := errors.AsType[stream.SupersededError](err); ok {
			minEpoch = superseded.Epoch
		}
		if errors.As(err, new(lease.Handover)) || errors.Is(err, lease.ErrLost) {
			i.log.Info("no longer leading", "reason", err)
			continue
		}
		if ctx.Err() != nil || errors.Is(err, errReconfigured) {
			continue
		}
		i.gateway.Roster.Set(i.name, "")
		i.state.Fail(err)
		wait.AtMost(ctx, backoff.After(err), i.changed)
	}
}
