package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

const (
	// pluginKeys cannot meet an instance's keys, since its name begins with a letter or a digit.
	pluginKeys = "_plugins."
	// maxVersions keeps a plugin's record small enough to stand inline.
	maxVersions = 100
)

var validPluginName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// Plugin is the modules that were pushed under one name.
type Plugin struct {
	Name string `json:"name"`
	// Current is the digest of the version in use.
	Current string `json:"current,omitempty"`
	// Candidate is stored apart, and is set by Plugins and PluginWithCandidate.
	Candidate *Version `json:"candidate,omitempty"`
	// Versions are in the order of their latest push.
	Versions []Version `json:"versions"`
}

// Version is one pushed module.
type Version struct {
	SHA256 string    `json:"sha256"`
	Size   int       `json:"size"`
	Pushed time.Time `json:"pushed"`
}

// CheckPluginName refuses a name under which no plugin can be stored.
func CheckPluginName(name string) error {
	if !validPluginName.MatchString(name) {
		return fmt.Errorf("%.70q cannot name a plugin: use up to 64 letters, digits, - and _", name)
	}
	return nil
}

// Plugin returns a pushed plugin.
func (s *Store) Plugin(ctx context.Context, name string) (p Plugin, err error) {
	if err := CheckPluginName(name); err != nil {
		return p, err
	}
	if err = s.Get(ctx, pluginKeys+name, &p); errors.Is(err, ErrNotFound) {
		err = notPushed(name)
	}
	return p, err
}

func notPushed(name string) error {
	return fault.Wrap(ErrNotFound, fault.PushPlugin(), "no plugin was pushed as "+name+": see `sluice plugin list` and `sluice plugin push`")
}

// Plugins returns every plugin that was pushed or has a candidate, by name.
func (s *Store) Plugins(ctx context.Context) ([]Plugin, error) {
	var names []string
	// Candidates come first, so that one which is promoted meanwhile is not missed.
	for _, prefix := range []string{candidateKeys, pluginKeys} {
		keys, err := s.Keys(ctx, prefix+"*")
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			names = append(names, strings.TrimPrefix(key, prefix))
		}
	}
	slices.Sort(names)
	plugins := []Plugin{}
	for _, name := range slices.Compact(names) {
		p, err := s.PluginWithCandidate(ctx, name)
		if err != nil {
			return nil, err
		}
		plugins = append(plugins, p)
	}
	return plugins, nil
}

// WatchPlugins reports each push and rollback from now on.
func (s *Store) WatchPlugins(ctx context.Context) (jetstream.KeyWatcher, error) {
	watcher, err := s.KV.Watch(ctx, pluginKeys+"*", jetstream.MetaOnly())
	return watcher, ExplainLimit(err)
}

// Trial returns why a stored module must not take the place of a plugin's current version, which is "" for a new plugin.
type Trial func(current, next string) error

// PushPlugin makes a module the current version of a plugin.
func (s *Store) PushPlugin(ctx context.Context, name string, module []byte, try Trial) error {
	if err := s.PutModule(ctx, module); err != nil {
		return err
	}
	pushed := Version{SHA256: Digest(module), Size: len(module), Pushed: time.Now().UTC()}
	return s.editPlugin(ctx, name, try, func(p *Plugin) error {
		p.Versions = append(slices.DeleteFunc(p.Versions, func(v Version) bool { return v.SHA256 == pushed.SHA256 }), pushed)
		p.Versions, p.Current = p.Versions[max(0, len(p.Versions)-maxVersions):], pushed.SHA256
		return nil
	})
}

// RollBackPlugin makes current the version whose digest begins with to, or if that is empty the one before the current.
func (s *Store) RollBackPlugin(ctx context.Context, name, to string, try Trial) error {
	return s.editPlugin(ctx, name, try, func(p *Plugin) (err error) {
		if len(p.Versions) == 0 {
			return notPushed(name)
		}
		if to != "" {
			p.Current, err = p.find(strings.ToLower(to))
			return err
		}
		current := slices.IndexFunc(p.Versions, func(v Version) bool { return v.SHA256 == p.Current })
		if current < 1 {
			return fmt.Errorf("%s is at its oldest version", name)
		}
		p.Current = p.Versions[current-1].SHA256
		return nil
	})
}

func (p *Plugin) find(prefix string) (string, error) {
	matching := slices.DeleteFunc(slices.Clone(p.Versions), func(v Version) bool { return !strings.HasPrefix(v.SHA256, prefix) })
	if len(matching) != 1 {
		return "", fmt.Errorf("%d versions of %s begin with %.64q: take a digest from `sluice plugin list %[2]s`", len(matching), p.Name, prefix)
	}
	return matching[0].SHA256, nil
}

// editPlugin starts over when someone else has edited the plugin meanwhile.
func (s *Store) editPlugin(ctx context.Context, name string, try Trial, edit func(*Plugin) error) error {
	if err := CheckPluginName(name); err != nil {
		return err
	}
	for {
		p, revision := Plugin{Name: name}, uint64(0)
		entry, err := s.KV.Get(ctx, pluginKeys+name)
		if err == nil {
			revision = entry.Revision()
			p, err = s.Plugin(ctx, name)
		}
		if err != nil && !errors.Is(err, jetstream.ErrKeyNotFound) {
			return err
		}
		current := p.Current
		if err := edit(&p); err != nil {
			return err
		}
		if err := try(current, p.Current); err != nil {
			return err
		}
		data, err := s.seal(ctx, pluginKeys+name, p)
		if err == nil {
			_, err = ReplaceRecord(ctx, s.KV, pluginKeys+name, json.RawMessage(data), revision)
		}
		if !Raced(err) {
			return err
		}
	}
}
