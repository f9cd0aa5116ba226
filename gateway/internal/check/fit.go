package check

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/format/jsonformat"
	"github.com/sluice-cdc/sluice/gateway/internal/mysqlconn"
	"github.com/sluice-cdc/sluice/gateway/internal/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/schema"
)

const catalogTimeout = 20 * time.Second

// fit offers a source's captured tables, as they are today, to the instance's plugins.
func fit(ctx context.Context, host *plugin.Host, in *conf.Instance, src conf.Source) []Finding {
	plugins := allPlugins(in)
	if len(plugins) == 0 || src.Dir != "" || len(in.Lookups) > 0 || slices.ContainsFunc(plugins, isPushed) {
		return nil // lookups and pushed plugins need a running instance
	}
	p, err := buildPlan(ctx, host, in)
	if err != nil {
		return nil // it is reported with the configuration
	}
	defer p.Release()
	tried, err := bindTables(ctx, p, src)
	switch {
	case errors.As(err, new(*plugin.Error)):
		return []Finding{{Error, err.Error(), "mend the plugin or its settings"}}
	case err != nil:
		return []Finding{{Level: Warning, What: fmt.Sprintf("the plugins were not tried on the tables: %v", err)}}
	case !tried:
		return nil
	}
	return []Finding{passed("the plugins accept every captured table")}
}

func allPlugins(in *conf.Instance) []conf.Plugin {
	all := slices.Clone(in.Plugins)
	for _, output := range in.Outputs {
		all = append(all, output.Plugins...)
	}
	return all
}

func isPushed(p conf.Plugin) bool { return strings.HasPrefix(p.Use, plan.StoredPrefix) }

func buildPlan(ctx context.Context, host *plugin.Host, in *conf.Instance) (*plan.Plan, error) {
	builder := &plan.Builder{
		Instance: in.Name, Host: host,
		Env:       func(*plan.Definition) plugin.Env { return plugin.Env{} },
		NewFormat: func(o conf.Output) (format.Format, error) { return jsonformat.New(o), nil },
	}
	definition, err := builder.Define(ctx, in)
	if err != nil {
		return nil, err
	}
	return builder.Build(ctx, definition)
}

func bindTables(ctx context.Context, p *plan.Plan, src conf.Source) (tried bool, err error) {
	catalog, err := loadCatalog(ctx, src)
	if err != nil {
		return false, err
	}
	for table := range p.Captured(catalog) {
		if _, err := p.Bind(ctx, table); err != nil {
			return false, err
		}
		tried = true
	}
	return tried, nil
}

func loadCatalog(ctx context.Context, src conf.Source) (*schema.Catalog, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, catalogTimeout, fmt.Errorf("reading them took over %v", catalogTimeout))
	defer cancel()
	conn, err := mysqlconn.Dial(ctx, src)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return baseline.Load(ctx, conn)
}
