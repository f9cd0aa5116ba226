// Package server is the gateway process: it opens the data directory, NATS and the listeners, and runs the instances.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/admin/metrics"
	"github.com/sluice-cdc/sluice/gateway/internal/canal"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/broker"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/lease"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

const natsRetryDelay = 500 * time.Millisecond

// Options says what to run.
type Options struct {
	Config *conf.Config
	// Reload loads Config anew, with the same flags.
	Reload func() (*conf.Config, error)
	// Instance, if set, loads the default instance, which runs beside those in the configuration's files.
	Instance func() (*conf.Instance, error)
	Log      *slog.Logger
	// OnConsole is given the console's address and the token that may do everything, once the gateway has read its instances.
	OnConsole func(url string, token conf.Secret)
}

// Run runs a gateway until ctx ends, and returns nil once it has drained.
func Run(ctx context.Context, o Options) error {
	err := run(ctx, o)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func run(ctx context.Context, o Options) error {
	data, err := openDataDir(o.Config.DataDir)
	if err != nil {
		return err
	}
	defer data.close()
	if err := check.StoredFiles(o.Config); err != nil {
		return err
	}
	tokens, err := api.OpenTokens(o.Config)
	if err != nil {
		return err
	}
	logbook := new(api.Logbook)
	o.Log = slog.New(slog.NewMultiHandler(o.Log.Handler(), logbook.Handler()))
	front, err := openFront(ctx, o.Config, o.Log)
	if err != nil {
		return err
	}
	defer front.close()

	gateway := &instance.Gateway{ID: data.gateway, DataDir: data.path, SpoolDir: data.spool(), NewFormat: Formats.New, Log: o.Log}
	if gateway.Plugins, err = plugin.NewHost(filepath.Join(data.path, "cache")); err != nil {
		return err
	}
	defer gateway.Plugins.Close()
	s := &supervisor{Options: o, gateway: gateway, secrets: newSecrets(o.Config), running: map[string]*running{}}
	var embedded *broker.Embedded
	var natsAddress string
	if o.Config.NATS.URL == "" {
		if embedded, err = broker.Serve(o.Config.NATS, filepath.Join(data.path, broker.Folder), o.Log); err != nil {
			return err
		}
		defer embedded.Close()
		natsAddress, s.share.measure, gateway.Teams = embedded.Address(), embedded.Disk, embedded.Teams
	}
	nc, err := openNATS(ctx, s.secrets.nats, embedded, gateway)
	if err != nil {
		return err
	}
	defer nc.Close()
	natsAddress = cmp.Or(natsAddress, nc.ConnectedAddr())
	if err := data.noteNATS(natsAddress); err != nil {
		return err
	}
	o.Log.Info("listening", "http", front.address, "nats", natsAddress)

	gateway.Alarms = alarm.NewSender(gateway.ID, nc, s.secrets.alarmWebhook, o.Log)
	gateway.MaxLag = o.Config.Alarms.Lag
	if !gateway.Alone {
		gateway.Roster = lease.NewRoster(nc, gateway.ID)
	}
	prometheus.MustRegister(&metrics.Collector{Gateway: gateway.ID, NATS: nc, Instances: s.instances})
	canalService, err := openCanal(ctx, s)
	if err != nil {
		return err
	}
	defer canalService.Close()
	gateway.WhileLeading = whileLeading(canalService)
	operations := api.New(api.Options{Gateway: gateway, Config: o.Config, Current: s.secrets.forClients, Tokens: tokens, Logbook: logbook, Parse: s.parse, Instances: s.instances, WhileStopped: s.whileStopped})
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { canalService.Serve(ctx); return nil })
	group.Go(func() error { return gateway.Roster.Run(ctx) })
	group.Go(func() error { gateway.Alarms.Run(ctx); return nil })
	group.Go(func() error { return operations.AnswerPeers(ctx) })
	group.Go(func() error { return followEdits(ctx, o, embedded, s.secrets) })
	started := func() { o.OnConsole(api.LocalURL(front.address, o.Config.HTTP.TLS)+"/", tokens.Full()) }
	group.Go(func() error { return s.run(ctx, started) })
	group.Go(func() error { s.followDisk(ctx); return nil })
	group.Go(func() error { return front.serve(ctx, routes(s, operations)) })
	return group.Wait()
}

// whileLeading returns what an instance's leader starts, and starts again after each reload.
func whileLeading(canalService *canal.Service) func(context.Context, *conf.Instance) (await func(), err error) {
	return func(ctx context.Context, c *conf.Instance) (func(), error) {
		if err := canalService.Reserve(ctx, c); err != nil {
			return nil, err
		}
		var running sync.WaitGroup
		running.Go(func() { canalService.Announce(ctx, c) })
		return running.Wait, nil
	}
}

// openNATS fills in the gateway's ways to reach NATS, which is the embedded server unless that is nil.
// It waits for a server that is down, or a cluster that has no leader yet.
func openNATS(ctx context.Context, settings func() conf.NATS, embedded *broker.Embedded, g *instance.Gateway) (*nats.Conn, error) {
	always := []nats.Option{broker.FollowLogin(settings), broker.LogErrors(g.Log)}
	if embedded != nil {
		g.Alone, g.StorageFault, always = true, embedded.Fault, append(always, embedded.InProcess())
	}
	g.Connect = func(ctx context.Context, options ...nats.Option) (*nats.Conn, error) {
		return broker.Connect(ctx, settings(), append(options, always...)...)
	}
	var logged string
	for {
		nc, err := joinNATS(ctx, settings(), g)
		if err == nil || fault.IsHalt(err) {
			return nc, err
		}
		if err.Error() != logged && ctx.Err() == nil {
			logged = err.Error()
			g.Log.Warn("waiting for NATS", "reason", err)
		}
		if !wait.For(ctx, natsRetryDelay) {
			return nil, errors.Join(ctx.Err(), err)
		}
	}
}

func joinNATS(ctx context.Context, c conf.NATS, g *instance.Gateway) (*nats.Conn, error) {
	nc, err := g.Connect(ctx)
	if err != nil {
		return nil, err
	}
	g.JetStream, err = broker.JetStream(nc, c.Domain)
	if g.Replicas = broker.Replicas(nc, c); err == nil && g.Replicas == 0 {
		g.Replicas, err = store.Replicas(ctx, g.JetStream, broker.ClusterReplicas)
	}
	if err == nil {
		g.Store, err = store.Open(ctx, g.JetStream, g.Replicas)
	}
	if err != nil {
		nc.Close()
		return nil, err
	}
	return nc, nil
}
