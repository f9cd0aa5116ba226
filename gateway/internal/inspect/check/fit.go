package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/format/jsonformat"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	catalogTimeout = 20 * time.Second
	fixPlugin      = "fix the plugin or its settings"
)

func isPushed(p conf.Plugin) bool { return strings.HasPrefix(p.Use, plan.StoredPrefix) }

// trial is one instance's plugins, tried on its sources' tables as they are today.
type trial struct {
	Options
	plan    *plan.Plan
	sources []trialSource
	// read has the tables of each source that were asked for, by its name.
	read map[string]*sourceTables
	// cursors has the sources whose binlog reaches back far enough, each with its cursor or nil.
	cursors map[string]*cursor.Cursor
	// unread says why a source is missing from sources, or a view from its tables.
	unread error
	// matched is what the rules have matched before, and forgotten says why that is not known.
	matched   plan.Matched
	forgotten error
	// state is nil unless NATS has one.
	state *store.Store
	// published has the shapes of each output by its prefix. They are complete if every captured table was bound.
	published map[string][]*abi.Table
	complete  bool
	// hidden says which columns of views the plugins hide.
	hidden  []Finding
	closers []func()
	// connections is what the instances tried so far need of each account.
	connections map[string]int
}

type trialSource struct {
	*sourceTables
	lookups *lookup.Pool
}

type sourceTables struct {
	tables  []*schema.Table
	catalog *schema.Catalog
	err     error
}

func newTrial(o Options, connections map[string]int) *trial {
	return &trial{Options: o, connections: connections, cursors: map[string]*cursor.Cursor{}, published: map[string][]*abi.Table{}, read: map[string]*sourceTables{}}
}

func newBuilder(host *plugin.Host, in *conf.Instance) *plan.Builder {
	return &plan.Builder{
		Instance: in.Name, Host: host,
		Env:       func(d *plan.Definition) plugin.Env { return plugin.Env{Lookup: lookup.Declared(d.Lookups).Run} },
		NewFormat: func(o conf.Output) (format.Format, error) { return jsonformat.New(o), nil },
	}
}

// barePlan tells what is captured. Plugins do not decide that, and some cannot be loaded here.
func barePlan(ctx context.Context, host *plugin.Host, in *conf.Instance) (*plan.Plan, error) {
	bare := &conf.Instance{Tables: in.Tables, Views: in.Views}
	for _, o := range in.Outputs {
		bare.Outputs = append(bare.Outputs, conf.Output{Tables: o.Tables})
	}
	return newBuilder(host, in).Build(ctx, plan.DefinitionOf(bare))
}

// fit offers an instance's plugins the tables of its sources, of which only some may have been reached.
func (t *trial) fit(ctx context.Context, config *conf.Config, host *plugin.Host, in *conf.Instance, reached map[string]bool) []Finding {
	unpinned := plan.DefinitionOf(in)
	if len(in.Sinks) == 0 && (!unpinned.HasRules() || len(reached) == 0) {
		return nil
	}
	builder := newBuilder(host, in)
	js, err := connectIfUsed(ctx, config)
	if js != nil {
		t.closers = append(t.closers, js.Conn().Close)
		if builder.Store, err = store.OpenExisting(ctx, js); err == nil {
			t.state = builder.Store
			if !t.Anew {
				t.matched, err = builder.RecallMatched(ctx)
			}
		}
	} else if err == nil {
		err = store.ErrNotFound
	}
	if neverRun := errors.Is(err, store.ErrNotFound); !neverRun {
		t.forgotten = err
	} else {
		err = errors.New("no gateway has run yet")
	}
	if len(reached) == 0 {
		return nil
	}
	plugins := unpinned.AllPlugins()
	pushed := slices.IndexFunc(plugins, isPushed)
	if pushed >= 0 && err != nil {
		return []Finding{warning(fmt.Sprintf("the plugins were not tried, since %s could not be read from NATS: %v", plugins[pushed].Use, err), natsMustRun)}
	}
	if t.plan, err = builder.BuildInstance(ctx, in); err != nil && pushed >= 0 {
		return []Finding{failure(err.Error(), fixPlugin)}
	} else if err != nil {
		return nil // it is reported with the configuration
	}
	t.closers = append(t.closers, t.plan.Release)
	for _, name := range slices.Sorted(maps.Keys(in.Sources)) {
		if !reached[name] {
			t.unread = fmt.Errorf("source %s has failed its checks", name)
		} else if tables := t.tablesOf(ctx, name, in.Sources[name]); tables.err != nil {
			t.unread = fmt.Errorf("source %s: %w", name, tables.err)
		} else {
			lookups := lookup.NewPool(func() conf.Source { return in.Sources[name] })
			t.sources, t.closers = append(t.sources, trialSource{tables, lookups}), append(t.closers, lookups.Close)
		}
	}
	findings := t.run(ctx)
	return append(findings, t.hidden...)
}

// tablesOf reads a source's tables only once.
func (t *trial) tablesOf(ctx context.Context, name string, src conf.Source) *sourceTables {
	if known := t.read[name]; known != nil {
		return known
	}
	ctx, cancel := context.WithTimeoutCause(ctx, catalogTimeout, fmt.Errorf("reading its tables took over %v", catalogTimeout))
	defer cancel()
	s := new(sourceTables)
	s.catalog, s.err = history.Tables(ctx, src, nil, binlog.Position{}, func(table *schema.Table) error {
		s.tables = append(s.tables, table)
		return nil
	})
	t.read[name] = s
	return s
}

func (t *trial) close() {
	for _, closer := range slices.Backward(t.closers) {
		closer()
	}
}

func (t *trial) each(ctx context.Context, visit func(context.Context, *schema.Table) error) error {
	for _, s := range t.sources {
		for _, table := range s.tables {
			if err := visit(lookup.On(ctx, s.lookups), table); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *trial) run(ctx context.Context) (findings []Finding) {
	rules, tried := t.plan.CheckRules(t.matched), false
	for _, s := range t.sources {
		rules.OfferDatabases(s.catalog)
	}
	err := t.each(ctx, rules.Offer)
	if err == nil {
		findings, err = t.checkRules(rules)
	}
	if err == nil {
		err = t.each(ctx, func(ctx context.Context, table *schema.Table) (err error) {
			if t.plan.Binds(table) {
				err = t.bind(ctx, table)
				tried = t.plan.HasPlugins()
			}
			return err
		})
	}
	t.complete = err == nil && t.unread == nil
	switch {
	case errors.As(err, new(*plugin.Error)):
		return []Finding{failure(err.Error(), fixPlugin)}
	case errors.Is(err, plan.ErrMisspelt):
		return []Finding{Failed(err)}
	case err != nil: // only a lookup can fail in another way, and it would hold the instance back
		return []Finding{failure(err.Error(), "fix the lookup's sql, or let the source's account read its tables")}
	case t.unread != nil && t.plan.HasRules():
		return append(findings, Finding{Level: Warning, What: fmt.Sprintf("the plugins were not tried on all tables: %v", t.unread)})
	case tried:
		return append(findings, passed("the plugins accept every captured table"))
	}
	return findings
}

func (t *trial) bind(ctx context.Context, table *schema.Table) error {
	route, err := t.plan.Bind(ctx, table)
	if err != nil {
		return err
	}
	for _, leg := range route.Legs {
		prefix := t.plan.Outputs[leg.Output].Prefix
		t.published[prefix] = append(t.published[prefix], &leg.Binding.Output().Table)
		if table.View == nil {
			continue
		}
		names := leg.Binding.Hidden()
		if f := passed("in the view %s, the output %s hides %s", table.Name, prefix, strings.Join(names, ", ")); len(names) > 0 && !slices.Contains(t.hidden, f) {
			t.hidden = append(t.hidden, f)
		}
	}
	return nil
}

// checkRules refuses the rules that the instance would refuse, and warns of those about which it cannot be sure.
func (t *trial) checkRules(rules plan.RuleCheck) ([]Finding, error) {
	rules.AssumeDropped(func(rule string) bool {
		return t.forgotten != nil || slices.ContainsFunc(t.matched.Matches, func(m plugin.Match) bool { return m.Rule == rule && m.Column != "" })
	})
	switch err := rules.Err(); {
	case err == nil:
		return nil, nil
	case t.unread != nil:
		return []Finding{warning(err.Error(), "it may match in the source or the view that was not read")}, nil
	case t.forgotten != nil:
		return []Finding{warning(err.Error(), "that is no error if it has matched before, which only NATS can tell: "+natsMustRun)}, rules.Misspelt()
	default:
		return nil, err
	}
}
