package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/registry"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

// Definition is an instance's definition, without its secrets.
type Definition struct {
	Name      string   `json:"name"`
	DefinedIn string   `json:"defined_in"`
	File      string   `json:"file,omitempty"`
	Text      string   `json:"text"`
	Paused    bool     `json:"paused"`
	Revision  uint64   `json:"revision,omitempty"`
	Revisions []uint64 `json:"revisions"`
	// Findings has the warnings of a definition that has just been stored, and the errors that were forced.
	Findings []Finding `json:"findings,omitempty"`
}

func (s *Server) registry() registry.Registry {
	return registry.Registry{JetStream: s.Gateway.JetStream, Replicas: s.Gateway.Replicas}
}

// stored returns an instance's newest definition in NATS, or one of revision 0 if it has none.
func (s *Server) stored(ctx context.Context, name string) (d registry.Definition, err error) {
	if s.Config.StoresDefinitions() {
		d, err = s.registry().Get(ctx, name, 0)
	}
	if d.Name = name; errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return d, err
}

// inForce is stored, but gives revision 0 for a definition that a file or a flag of this gateway overrules.
func (s *Server) inForce(ctx context.Context, name string) (registry.Definition, error) {
	onHost := func(i *instance.Instance) bool { return i.Name() == name && i.DefinedIn() != instance.InNATS }
	if !s.Config.PrefersStored() && slices.ContainsFunc(s.Instances(), onHost) {
		return registry.Definition{Name: name}, nil
	}
	return s.stored(ctx, name)
}

func (s *Server) showDefinition(ctx context.Context, c *call) (any, error) {
	var revision uint64
	if err := c.number("revision", &revision, 0, math.MaxInt64); err != nil {
		return nil, err
	}
	if revision != 0 {
		if _, err := s.editableStored(ctx, c.name); err != nil {
			return nil, err
		}
		return s.readStored(ctx, c, revision)
	}
	if d, err := s.inForce(ctx, c.name); err != nil {
		return nil, err
	} else if d.Revision != 0 {
		return s.readStored(ctx, c, d.Revision)
	}
	found, err := s.find(ctx, c.name)
	if err != nil {
		return nil, err
	}
	return askDefinition.of(ctx, s, found.by, c.name)
}

// isPublic asks a definition's plugins which settings may be shown. path is its file, if it has one.
func (s *Server) isPublic(ctx context.Context, path string) conf.IsPublic {
	dir, _ := filepath.Split(path)
	return (&plan.Builder{Host: s.Gateway.Plugins, Store: s.Gateway.Store}).IsPublic(ctx, dir)
}

// readStored shows the comments only to a token that may edit them, since a secret in one cannot always be recognised.
func (s *Server) readStored(ctx context.Context, c *call, revision uint64) (Definition, error) {
	d, err := s.registry().Get(ctx, c.name, revision)
	if err != nil {
		return Definition{}, err
	}
	revisions, err := s.registry().Revisions(ctx, c.name)
	if err != nil {
		return Definition{}, err
	}
	redact := conf.RedactForEdit
	if c.readOnly {
		redact = conf.Redact
	}
	text, err := redact(d.Text, s.isPublic(ctx, ""))
	return Definition{Name: c.name, DefinedIn: instance.InNATS, Text: string(text), Paused: d.Paused, Revision: d.Revision, Revisions: list(revisions)}, err
}

// ownConfig reads an instance's file as it is now, or returns what --source has put in force on this gateway.
func (s *Server) ownConfig(name string) (*conf.Instance, error) {
	if files, err := s.Config.InstanceFiles(); err != nil {
		return nil, err
	} else if path, ok := files[name]; ok {
		return s.Config.LoadInstance(name, path)
	}
	for _, i := range s.Instances() {
		if config := i.Config(); config != nil && config.Name == name && i.DefinedIn() == instance.InFlag {
			return config, nil
		}
	}
	return nil, fail(Unavailable, "%s is starting or stopping: try again", name)
}

// ownDefinition shows only a file that loads, since a typo can put a secret anywhere.
func (s *Server) ownDefinition(ctx context.Context, name string) (Definition, error) {
	config, err := s.ownConfig(name)
	if err != nil {
		return Definition{}, err
	}
	d := Definition{Name: name, DefinedIn: instance.InFlag, File: config.Path, Paused: config.Paused, Revisions: []uint64{}}
	text := fmt.Appendf(nil, "source:\n  url: %q\n", sourceURL(config.Sources[name]))
	if len(config.Sinks) > 0 {
		text = append(text, "sinks:\n"...)
	}
	for _, name := range slices.Sorted(maps.Keys(config.Sinks)) {
		text = fmt.Appendf(text, "  %q:\n    url: %q\n", name, string(config.Sinks[name].URL))
	}
	if config.Path != "" {
		d.DefinedIn = instance.InFile
		if text, err = os.ReadFile(config.Path); err != nil {
			return d, err
		}
	}
	text, err = conf.Redact(text, s.isPublic(ctx, config.Path))
	d.Text = string(text)
	return d, err
}

func sourceURL(source conf.Source) string {
	if source.Dir != "" {
		return "file://" + source.Dir
	}
	return "mysql://" + url.PathEscape(source.User) + ":" + source.Password.String() + "@" + source.Address
}
