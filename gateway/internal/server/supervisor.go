package server

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// supervisor starts, reconfigures and stops instances as their files and stored definitions change.
type supervisor struct {
	Options
	gateway *instance.Gateway
	secrets *secrets

	// reconciling is held until the instances that were removed have stopped.
	reconciling sync.Mutex

	mu      sync.Mutex
	running map[string]*running
	// definitions is nil until they have been read.
	definitions map[string]definition
	share       diskShare

	// stored is nil until a definition has been read from NATS.
	stored atomic.Pointer[[]registry.Entry]
	// overruled has the names that are defined twice.
	overruled map[string]bool
}

type running struct {
	*instance.Instance
	stop    context.CancelFunc
	stopped chan struct{}
}

// definition is an instance's configuration, or why it cannot be read.
type definition struct {
	instance.Offer
	// files are those that it was read from, and those that its plugins read or failed to find.
	files []string
}

func (s *supervisor) get(name string) *instance.Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.running[name]; r != nil {
		return r.Instance
	}
	return nil
}

// all returns the instances by name, and whether their files have been read yet.
func (s *supervisor) all() (instances []*instance.Instance, loaded bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.running)) {
		instances = append(instances, s.running[name].Instance)
	}
	return instances, s.definitions != nil
}

func (s *supervisor) run(ctx context.Context, started func()) error {
	pushes, err := s.gateway.Store.WatchPlugins(ctx)
	if err != nil {
		return fmt.Errorf("watch the pushed plugins: %w", err)
	}
	w, err := newWatcher(s.Config, s.Log)
	if err != nil {
		return err
	}
	defer w.close()
	w.pushes = pushes.Updates()
	ctx, fail := context.WithCancelCause(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer s.reconcile(ctx, nil)
	defer fail(nil)
	if s.Config.StoresDefinitions() {
		known, changed := make(chan struct{}), make(chan struct{}, 1)
		following.Go(func() { s.followStored(ctx, sync.OnceFunc(func() { close(known) }), changed) })
		if w.stored = changed; !wait.On(ctx, known) {
			return nil
		}
	}
	if s.Config.Path == "" {
		// With no file to correct, a gateway that cannot start is better ended.
		s.gateway.OnFailedStart = fail
	}
	definitions, err := s.read()
	if err != nil {
		return err
	}
	if err := firstError(definitions); err != nil && !s.Config.PrefersStored() {
		return err
	}
	w.readFiles(definitions)
	started()
	for first := true; ; first = false {
		if removed := s.reconcile(ctx, definitions); removed || first {
			s.warnOfOrphans(ctx, definitions)
		}
		if definitions, err = s.awaitChange(ctx, w); err != nil {
			return context.Cause(ctx)
		}
	}
}

func (s *supervisor) awaitChange(ctx context.Context, w *watcher) (map[string]definition, error) {
	for again := false; w.wait(ctx); again = true {
		definitions, err := s.read()
		if err != nil {
			s.Log.Error("cannot list the instance files; the instances keep running", "reason", err)
			continue
		}
		// A write in a folder that was not watched shows only from now on, so those files are read once more.
		if w.readFiles(definitions); !w.unseen || again {
			return definitions, nil
		}
	}
	return nil, ctx.Err()
}

// firstError refuses a start at which no instance can be read. One that can is not held up by the others,
// and a stored one can be mended only while the gateway runs.
func firstError(definitions map[string]definition) (err error) {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(definitions))) {
		if err = definitions[name].Err; err == nil || definitions[name].DefinedIn == instance.InNATS {
			return nil
		}
	}
	return err
}

func (s *supervisor) read() (map[string]definition, error) {
	files, err := s.Config.InstanceFiles()
	if err != nil {
		return nil, err
	}
	definitions := map[string]definition{}
	for name, path := range files {
		config, err := s.Config.LoadInstance(name, path)
		if err == nil {
			err = CheckInstance(config)
		}
		definitions[name] = definition{Offer: instance.Offer{Config: config, Err: err, DefinedIn: instance.InFile}}
	}
	if s.Instance != nil {
		if path, taken := files[conf.DefaultInstance]; taken {
			return nil, fmt.Errorf("--source runs the instance %s, and so does %s: drop the flag or rename the file", conf.DefaultInstance, path)
		}
		config, err := s.Instance()
		definitions[conf.DefaultInstance] = definition{Offer: instance.Offer{Config: config, Err: err, DefinedIn: instance.InFlag}}
	}
	s.addStored(definitions)
	return definitions, nil
}

// reconcile makes the running instances match the definitions, and reports whether it stopped any.
func (s *supervisor) reconcile(ctx context.Context, definitions map[string]definition) (removed bool) {
	s.reconciling.Lock()
	defer s.reconciling.Unlock()
	s.mu.Lock()
	var stopping []*running
	for name, r := range s.running {
		if _, defined := definitions[name]; !defined {
			r.stop()
			stopping = append(stopping, r)
			delete(s.running, name)
		}
	}
	for name := range definitions {
		if s.running[name] == nil {
			s.running[name] = s.start(ctx, name)
		}
	}
	s.definitions = definitions
	s.share.update(definitions)
	s.configure()
	s.mu.Unlock()
	for _, r := range stopping {
		<-r.stopped
	}
	return len(stopping) > 0
}

func (s *supervisor) whileStopped(name string, do func() error) error {
	s.reconciling.Lock()
	defer s.reconciling.Unlock()
	if s.get(name) != nil {
		return fault.Unavailable.Errorf("%s still runs", name)
	}
	return do()
}

// configure offers each instance its definition. It needs s.mu.
func (s *supervisor) configure() {
	for name, d := range s.definitions {
		d.Config = s.share.apply(d.Config)
		s.running[name].Configure(d.Offer)
	}
}

func (s *supervisor) start(ctx context.Context, name string) *running {
	r := &running{Instance: instance.New(name, s.gateway), stopped: make(chan struct{})}
	ctx, r.stop = context.WithCancel(ctx)
	go func() {
		defer close(r.stopped)
		r.Run(ctx)
	}()
	return r
}

func (s *supervisor) warnOfOrphans(ctx context.Context, definitions map[string]definition) {
	if len(definitions) == 0 {
		s.Log.Warn("there are no instances: " + check.HowToAdd(s.Config))
	}
	for name := range s.gateway.JetStream.StreamNames(ctx).Name() {
		if owner, ours := stream.Instance(name); ours {
			if _, defined := definitions[owner]; !defined {
				s.Log.Warn("a stream has no instance, and is kept: define the instance again to go on, or delete the stream", "stream", name, "instance", owner)
			}
		}
	}
}
