package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
)

// settleTime is how long files must stay untouched before they are read, so that a save is seen whole.
const settleTime = 200 * time.Millisecond

// anyInstance stands among a watcher's paths for every instance file in a folder.
const anyInstance = "*"

// watcher notices changes to instance files and to the files of their plugins and secrets. It watches their folders,
// because editors and Kubernetes replace a file rather than write to it.
type watcher struct {
	events  *fsnotify.Watcher
	writers *writers
	config  *conf.Config
	log     *slog.Logger
	// paths are the files that matter and the folders above them.
	paths map[string]bool
	// pushes reports the plugins that are pushed or rolled back.
	pushes <-chan jetstream.KeyValueEntry
	// stored reports a change to the definitions in NATS.
	stored <-chan struct{}
	// unseen is set when a folder was added since its files were read.
	unseen bool
	// unfinished holds the files that were refused for being written.
	unfinished []string
	// settled tells when the files are to be read again. It is nil while there is no reason to.
	settled <-chan time.Time
}

func newWatcher(c *conf.Config, log *slog.Logger) (*watcher, error) {
	events, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("watch the configuration: %w", err)
	}
	writers, err := newWriters()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("watch the configuration: %w", err), events.Close())
	}
	return &watcher{events: events, writers: writers, config: c, log: log, paths: map[string]bool{}}, nil
}

func (w *watcher) close() {
	_ = w.events.Close()
	w.writers.close()
}

// readFiles gives the definitions their scripts and keys, and watches all their files from now on.
func (w *watcher) readFiles(definitions map[string]definition) {
	for name, d := range definitions {
		if d.Config == nil {
			if d.files = faultyFile(d.Err); d.files != nil {
				definitions[name] = d
				w.retry()
			}
			continue
		}
		config, files, err := plan.ReadFiles(d.Config)
		d.Config, d.Err, d.files = config, cmp.Or(d.Err, err), slices.Concat(files, config.SecretFiles, []string{config.Path})
		definitions[name] = d
		if err != nil {
			w.retry()
		}
	}
	w.refuseUnfinished(definitions)
	w.follow(definitions)
}

// retry has the files read again later, since what mends one may give no event, as on a network's disk.
func (w *watcher) retry() {
	if w.settled == nil {
		w.settled = time.After(runner.HaltRetryDelay)
	}
}

// faultyFile returns the file of a secret, if that is why a configuration could not be loaded.
func faultyFile(err error) []string {
	if failure, ok := errors.AsType[*conf.SecretFileError](err); ok {
		return []string{failure.Path}
	}
	return nil
}

// refuseUnfinished spoils the definitions whose files were being written while they were read.
// Half a file can be valid YAML or a valid script, and lack its mask.
func (w *watcher) refuseUnfinished(definitions map[string]definition) {
	active := w.writers.active()
	w.unfinished = nil
	for name, d := range definitions {
		for _, file := range d.files {
			if path, _ := filepath.EvalSymlinks(file); active[path] {
				w.unfinished = append(w.unfinished, path)
				d.Err = fmt.Errorf("%s is still open for writing: close it, or touch it if nothing has it open", file)
				definitions[name] = d
			}
		}
	}
}

// follow watches the definitions' files, and what those link to.
func (w *watcher) follow(definitions map[string]definition) {
	w.paths = map[string]bool{}
	if w.config.Path != "" {
		w.add(filepath.Join(w.config.InstanceDir(), anyInstance))
		w.add(w.config.InstanceDir())
	}
	for _, d := range definitions {
		for _, file := range d.files {
			w.add(file)
		}
	}
}

func (w *watcher) add(path string) {
	if !filepath.IsAbs(path) { // an instance that has no file
		return
	}
	if target, err := filepath.EvalSymlinks(path); err == nil && target != path {
		w.add(target)
	}
	// A folder on the way may be a link that is pointed elsewhere, while the watch stays on its old target.
	for above := filepath.Dir(path); above != filepath.Dir(above); above = filepath.Dir(above) {
		if _, err := os.Readlink(above); err == nil {
			w.add(above)
		}
	}
	folder := filepath.Dir(path)
	if real, err := filepath.EvalSymlinks(folder); err == nil {
		folder = real
	}
	w.paths[filepath.Join(folder, filepath.Base(path))] = true
	if slices.Contains(w.events.WatchList(), folder) {
		w.paths[folder] = true
		return
	}
	err := cmp.Or(w.events.Add(folder), w.writers.add(folder))
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		w.add(folder)
	case err != nil:
		w.log.Warn("cannot watch a folder, so changes in it need a restart", "folder", folder, "reason", err)
	default:
		w.paths[folder], w.unseen = true, true
	}
}

// wait returns true once something has changed and settled, and false when ctx ends. The next call then goes on from there.
func (w *watcher) wait(ctx context.Context) bool {
	if w.unseen {
		w.unseen, w.settled = false, time.After(settleTime)
	}
	var poll <-chan time.Time // closing a file is no event
	if len(w.unfinished) > 0 {
		poll = time.Tick(settleTime)
	}
	for {
		select {
		case <-poll:
			if active := w.writers.active(); slices.ContainsFunc(w.unfinished, func(path string) bool { return !active[path] }) {
				poll, w.settled = nil, time.After(settleTime)
			}
		case event := <-w.events.Events:
			w.writers.active() // keeps its queue short
			if w.matters(event.Name) {
				w.settled = time.After(settleTime)
			}
		case <-w.events.Errors: // events were lost
			w.settled = time.After(settleTime)
		case _, open := <-w.pushes:
			if w.settled = time.After(settleTime); !open {
				w.pushes = nil
			}
		case <-w.stored:
			w.settled = time.After(settleTime)
		case <-w.settled:
			w.settled = nil
			w.writers.active() // forgets the writes that have ended
			return true
		case <-ctx.Done():
			return false
		}
	}
}

func (w *watcher) matters(path string) bool {
	const kubernetesSwap = "..data"
	isYAML := slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(path)))
	return w.paths[path] || isYAML && w.paths[filepath.Join(filepath.Dir(path), anyInstance)] || filepath.Base(path) == kubernetesSwap
}
