package api

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/check"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/schema"
)

const configurationPart = "configuration"

// Findings is the result of validating or checking a definition.
type Findings struct {
	OK       bool      `json:"ok"`
	Findings []Finding `json:"findings"`
}

// Finding is the result of one check of a part.
type Finding struct {
	Part string `json:"part"`
	check.Finding
}

// CheckRequest holds a definition. Without one, that in force is meant.
type CheckRequest struct {
	Text *string `json:"text,omitempty"`
}

// Add records the findings about one part.
func (f *Findings) Add(part string, findings []check.Finding) {
	f.OK = (f.OK || len(f.Findings) == 0) && check.Err(findings) == nil
	for _, found := range findings {
		f.Findings = append(f.Findings, Finding{part, found})
	}
}

// locate gives a line to the errors about a definition that have none.
func (f *Findings) locate(definition string) {
	for i := range f.Findings {
		if found := &f.Findings[i]; found.InDefinition && found.Line == 0 {
			found.Line = cmp.Or(conf.LineOf([]byte(definition), found.What), conf.LineOf([]byte(definition), found.Part))
		}
	}
}

// checkPrefixes refuses a prefix that another instance has, or the stream that a deleted one has left.
func (s *Server) checkPrefixes(ctx context.Context, config *conf.Instance) error {
	others := s.gather(ctx, "")
	for _, ours := range config.Outputs {
		for _, other := range others {
			for _, theirs := range other.Outputs {
				if other.Name != config.Name && ours.Overlaps(conf.Output{Prefix: theirs.Prefix}) {
					return fmt.Errorf("prefix %s of %s overlaps %s of %s: give each output a prefix of its own", ours.Prefix, config.Name, theirs.Prefix, other.Name)
				}
			}
		}
		for holder := range s.Gateway.JetStream.StreamNames(ctx, jetstream.WithStreamListSubject(ours.Prefix+".>")).Name() {
			if holder != stream.Name(config.Name) {
				return fmt.Errorf("the stream %s holds subjects under the prefix %s: give the output another prefix, or delete that stream", holder, ours.Prefix)
			}
		}
	}
	return nil
}

// validateConfig refuses what a gateway would: a prefix that is taken, and a plugin that is missing or refuses its settings.
func (s *Server) validateConfig(ctx context.Context, config *conf.Instance) error {
	if err := s.checkPrefixes(ctx, config); err != nil {
		return err
	}
	return s.build(ctx, config)
}

// build loads a configuration's plugins and formats.
func (s *Server) build(ctx context.Context, config *conf.Instance) error {
	builder := &plan.Builder{
		Instance: config.Name, Host: s.Gateway.Plugins, Store: s.Gateway.Store, NewFormat: s.Gateway.NewFormat, MaxPayload: stream.MaxPayload(s.nc),
		Env: func(*plan.Definition) plugin.Env { return plugin.Env{} },
	}
	built, err := builder.BuildInstance(ctx, config)
	if err == nil {
		built.Release()
	}
	return err
}

// findings validates a configuration, unless reading it gave an error.
func (s *Server) findings(ctx context.Context, config *conf.Instance, err error) (f Findings) {
	if err == nil {
		err = s.validateConfig(ctx, config)
	}
	if err != nil {
		f.Add(configurationPart, check.OfDefinition(check.Failed(err)))
	} else {
		f.Add(configurationPart, []check.Finding{{Level: check.OK, What: "instance " + config.Name + " is valid"}})
	}
	return f
}

func (s *Server) findingsWithSources(ctx context.Context, config *conf.Instance, err error) Findings {
	f := s.findings(ctx, config, err)
	if err == nil {
		check.Sources(ctx, s.Current(), s.Gateway.Plugins, s.atServersInUse(ctx, config), check.Options{Behind: s.isBehind(ctx, config.Name)}, f.Add)
	}
	return f
}

func (s *Server) validate(ctx context.Context, c *call, request struct{ Text string }) (any, error) {
	stored, err := s.stored(ctx, c.name)
	if err != nil {
		return nil, err
	}
	_, config, err := s.read(ctx, stored, request.Text)
	found := s.findings(ctx, config, err)
	found.locate(request.Text)
	return found, nil
}

func (s *Server) check(ctx context.Context, c *call, request CheckRequest) (any, error) {
	stored, err := s.inForce(ctx, c.name)
	switch {
	case err != nil:
		return nil, err
	case request.Text != nil:
		_, config, err := s.read(ctx, stored, *request.Text)
		found := s.findingsWithSources(ctx, config, err)
		found.locate(*request.Text)
		return found, nil
	case stored.Revision != 0:
		config, err := s.Parse(stored)
		found := s.findingsWithSources(ctx, config, err)
		found.locate(string(stored.Text))
		return found, nil
	}
	found, err := s.find(ctx, c.name)
	if err != nil {
		return nil, err
	}
	return askCheck.of(ctx, s, found.by, c.name)
}

func (s *Server) ownCheck(ctx context.Context, name string) (Findings, error) {
	config, err := s.ownConfig(name)
	return s.findingsWithSources(ctx, config, err), nil
}

// listSourceTables lists the tables that a definition could capture. It need not be stored.
func (s *Server) listSourceTables(ctx context.Context, c *call, request struct{ Text string }) (any, error) {
	stored, err := s.stored(ctx, c.name)
	if err != nil {
		return nil, err
	}
	_, config, err := s.read(ctx, stored, request.Text)
	if err != nil {
		return nil, fail(Invalid, "%v", err)
	}
	var tables []*schema.Table
	seen := map[schema.Name]bool{}
	for _, name := range slices.Sorted(maps.Keys(config.Sources)) {
		_, err := history.Tables(ctx, config.Sources[name], nil, binlog.Position{}, func(table *schema.Table) error {
			if !conf.IsSystemSchema(table.Schema) && !table.Sequence && !seen[table.Name] {
				tables, seen[table.Name] = append(tables, table), true
			}
			return nil
		})
		if err != nil {
			return nil, fail(Refused, "source %s: %v", name, err)
		}
	}
	return DescribeTables(tables), nil
}
