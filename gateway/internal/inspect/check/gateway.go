package check

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/cascade"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// Validators check the settings of the parts that this package does not know, such as formats and relays.
type Validators struct {
	Gateway  func(*conf.Config) error
	Instance func(*conf.Instance) error
}

// Gateway checks all that a gateway with this configuration would use, and reports each part as it is done.
// fromFlag is the instance that --source gives, or nil.
func Gateway(ctx context.Context, config *conf.Config, fromFlag *conf.Instance, v Validators, report func(title string, findings []Finding)) {
	instances, findings := loadInstances(ctx, config, fromFlag)
	if err := v.Gateway(config); err != nil {
		findings = append(findings, Failed(err))
	}
	host, err := plugin.NewHost("")
	if err != nil {
		report("configuration", append(findings, Failed(err)))
		return
	}
	defer host.Close()
	for i, in := range instances {
		// Each chain stays open to the end, so that a module is compiled only once.
		chain, err := loadPlugins(ctx, host, in)
		if err == nil {
			defer chain.Close()
		}
		findings = append(findings, v.validate(in, instances[:i], err)...)
	}
	report("configuration", findings)
	connections := map[string]int{}
	for _, in := range instances {
		newTrial(Options{}, connections).all(ctx, config, host, in, report)
	}
	report("gateway", machine(ctx, config))
}

// Options says what a check assumes.
type Options struct {
	// Anew has the instance begin at its sources' starts, whatever its stream holds.
	Anew bool
	// Behind has the binlog checked from the stored cursors on. A running instance may have passed those.
	Behind bool
}

// Sources checks each source of an instance with its views and its standbys, then its plugins, sinks and relays, and reports them.
func Sources(ctx context.Context, config *conf.Config, host *plugin.Host, in *conf.Instance, o Options, report func(title string, findings []Finding)) {
	newTrial(o, map[string]int{}).all(ctx, config, host, in, report)
}

// Plugins offers an instance's plugins the tables and views of its sources, and checks nothing else.
func Plugins(ctx context.Context, config *conf.Config, host *plugin.Host, in *conf.Instance) (findings []Finding) {
	t, reached := newTrial(Options{}, nil), map[string]bool{}
	defer t.close()
	for name, src := range in.Sources {
		if err := t.tablesOf(ctx, name, src).err; err != nil {
			findings = append(findings, Unreached(fmt.Errorf("the tables of source %s cannot be read: %w", name, err)))
			continue
		}
		reached[name] = true
		t.views(ctx, host, in, name, func(string, []Finding) {})
	}
	return append(findings, OfDefinition(t.fit(ctx, config, host, in, reached)...)...)
}

func sourceTitle(in *conf.Instance, name string) string {
	if name == in.Name {
		return "source of " + in.Name
	}
	return "source " + name + " of " + in.Name
}

func (t *trial) all(ctx context.Context, config *conf.Config, host *plugin.Host, in *conf.Instance, report func(title string, findings []Finding)) {
	reached := map[string]bool{}
	defer t.close()
	for _, name := range slices.Sorted(maps.Keys(in.Sources)) {
		title := sourceTitle(in, name)
		server, selected := reach(ctx, in.Sources[name], in)
		findings := server.Findings
		if Err(findings) == nil {
			reached[name] = true
			findings = slices.Concat(findings, selected, t.tables(ctx, host, in, name, server), t.position(ctx, config, in, name, server))
		}
		if report(title, findings); reached[name] {
			t.views(ctx, host, in, name, report)
		}
		for _, address := range in.Sources[name].Standby {
			report("standby "+address+" for the "+title, standby(ctx, in.Sources[name], address))
		}
	}
	if findings := t.fit(ctx, config, host, in, reached); len(findings) > 0 {
		report("tables and plugins of "+in.Name, OfDefinition(findings...))
	}
	for _, name := range slices.Sorted(maps.Keys(t.cursors)) {
		if findings := t.backlog(ctx, host, in, name, t.cursors[name]); len(findings) > 0 {
			report(sourceTitle(in, name), findings)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(in.Sinks)) {
		report("sink "+name+" of "+in.Name, t.survey(ctx, in, name))
	}
	relays(ctx, in, report)
}

func (v Validators) validate(in *conf.Instance, earlier []*conf.Instance, pluginErr error) []Finding {
	problems := overlaps(in, earlier)
	if err := v.Instance(in); err != nil {
		problems = append(problems, Failed(err))
	}
	if pluginErr != nil {
		problems = append(problems, Failed(fmt.Errorf("instance %s: %w", in.Name, pluginErr)))
	}
	if len(problems) == 0 {
		return []Finding{passed("instance %s is valid", in.Name)}
	}
	return problems
}

// loadPlugins lets each plugin check its settings. Pushed plugins live in NATS, and are left for fit.
func loadPlugins(ctx context.Context, host *plugin.Host, in *conf.Instance) (*plugin.Chain, error) {
	in, _, err := plan.ReadFiles(in)
	if err != nil {
		return nil, err
	}
	var specs []plugin.Spec
	for _, p := range slices.DeleteFunc(plan.DefinitionOf(in).AllPlugins(), isPushed) {
		spec := plugin.Spec{Plugin: p, Wasm: in.Scripts[p.Use]}
		if filepath.IsAbs(p.Use) && spec.Wasm == nil {
			if spec.Wasm, err = plan.ReadModule(p.Use); err != nil {
				return nil, fmt.Errorf("plugin %s: %w", plugin.Name(p.Use), err)
			}
		}
		specs = append(specs, spec)
	}
	return host.Load(ctx, specs, plugin.Env{})
}

func overlaps(in *conf.Instance, others []*conf.Instance) (findings []Finding) {
	for _, other := range others {
		for _, output := range in.Outputs {
			if i := slices.IndexFunc(other.Outputs, output.Overlaps); i >= 0 {
				what := fmt.Sprintf("prefix %s of %s overlaps %s of %s", output.Prefix, in.Name, other.Outputs[i].Prefix, other.Name)
				findings = append(findings, failure(what, "give each output a prefix of its own"))
			}
		}
	}
	return findings
}

// standby gives warnings for errors, since a gateway runs without it.
func standby(ctx context.Context, src conf.Source, address string) []Finding {
	src.Address, src.SchemaFile = address, ""
	server, _ := reach(ctx, src, nil)
	findings := server.Findings
	for i := range findings {
		if findings[i].Level == Error {
			findings[i].Level = Warning
		}
	}
	return findings
}

// reach checks a source, and over the same connection the tables that in selects of it, unless in is nil.
func reach(ctx context.Context, src conf.Source, in *conf.Instance) (server Server, selected []Finding) {
	only := func(f Finding) (Server, []Finding) { return Server{Findings: []Finding{f}}, nil }
	if _, err := os.Stat(src.SchemaFile); src.SchemaFile != "" && err != nil {
		return only(Failed(fmt.Errorf("schema_file: %w", err)))
	}
	if src.Dir != "" {
		if _, err := os.ReadDir(src.Dir); err != nil {
			return only(Failed(err))
		}
		return only(passed("%s can be read", src.Dir))
	}
	ctx, weaknesses := noteWeakness(ctx)
	conn, err := mysqlconn.Dial(ctx, src)
	if err != nil {
		return only(Unreached(err))
	}
	defer conn.Close()
	server = ReadServer(ctx, conn, src)
	server.Findings = slices.Concat(server.Findings, made(server.Replica.Stopped()), *weaknesses)
	if in == nil || Err(server.Findings) != nil || server.facts == nil {
		return server, nil
	}
	server.taken = (&querier{conn: conn}).takenByOthers()
	return server, append(server.facts.wholeRows(in.Outputs), selection(ctx, conn, server.facts, in, src)...)
}

// tables checks what depends on which of a server's tables an instance follows.
func (t *trial) tables(ctx context.Context, host *plugin.Host, in *conf.Instance, name string, server Server) []Finding {
	if server.facts == nil {
		return nil
	}
	p, err := barePlan(ctx, host, in)
	if err != nil {
		return nil // it is reported with the configuration
	}
	defer p.Release()
	src := in.Sources[name]
	var findings []Finding
	var keys []cascade.Key
	tables := t.tablesOf(ctx, name, src)
	if err = tables.err; err == nil {
		keys = cascade.Keys(tables.catalog, p.Follows)
		findings, err = judgeKeys(ctx, in, src, tables.catalog, keys)
		findings = append(findings, made(server.Replica.LeftOut(in, tables.catalog, p.Follows))...)
		findings = append(findings, unreadable(tables.catalog, p.Captures)...)
	}
	if err != nil {
		findings = append(findings, warning("the foreign keys were not checked: "+err.Error(), ""))
	}
	d, account := demandOf(in, src, len(keys) > 0 && in.Cascades != "ignore"), src.User+"@"+src.Address
	findings = append(findings, server.facts.limits(d, t.connections[account], server.taken)...)
	t.connections[account] += d.connections
	return findings
}

// noteWeakness returns a context in which a connection with old encryption, or none, leaves a warning.
func noteWeakness(ctx context.Context) (context.Context, *[]Finding) {
	var found []Finding
	return mysqlconn.OnWeakness(ctx, func(w mysqlconn.Weakness) { found = []Finding{warning(w.What, w.Fix)} }), &found
}
