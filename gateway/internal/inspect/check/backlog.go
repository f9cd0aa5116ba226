package check

import (
	"cmp"
	"context"
	"fmt"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin/lookup"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// backlog finds where a server's binlog would halt the instance, because a table was different then. c is nil before the first run.
func (t *trial) backlog(ctx context.Context, host *plugin.Host, in *conf.Instance, name string, c *cursor.Cursor) (findings []Finding) {
	settings := in.Sources[name]
	if at := settings.Start.At; settings.Dir != "" || c == nil && (at == "now" || at == "snapshot") || c != nil && !t.Behind {
		return nil
	}
	ctx, cancel := history.LimitForecast(ctx)
	defer cancel()
	found, err := t.forecast(ctx, host, in, name, c)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		findings = append(findings, warning("the binlog that is still to be read was not checked to its end: "+err.Error(), ""))
	}
	for _, u := range found {
		f := failure(fmt.Sprintf("the instance would halt at %s, where the definition of %s is not known", u.From, u.Table),
			"start at "+u.Until+" or later. Or let it halt, and then give the old definition with `sluice schema resync`. An instance's file can also give it with source.schema_file")
		if u.Refusal != "" {
			f = failure(fmt.Sprintf("the instance would halt at %s, where %s was different: %s", u.From, u.Table, u.Refusal),
				"until reading has passed "+u.Until+", the plugins must fit the older table too. A rule with a wildcard, such as DATABASE.*.COLUMN, passes over a table without the column")
		} else if in.OnTableError == "skip" {
			f = warning(fmt.Sprintf("the rows of %s from %s until %s will be skipped, since its definition is not known there", u.Table, u.From, u.Until), f.Fix)
		}
		findings = append(findings, f)
	}
	return findings
}

func (t *trial) forecast(ctx context.Context, host *plugin.Host, in *conf.Instance, name string, c *cursor.Cursor) ([]history.Undecodable, error) {
	settings, p := in.Sources[name], t.plan
	src, err := source.Open(ctx, settings)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	if p == nil {
		if p, err = barePlan(ctx, host, in); err != nil {
			return nil, err
		}
		defer p.Release()
	}
	lookups := lookup.NewPool(func() conf.Source { return settings })
	defer lookups.Close()
	f := history.Forecast{Source: src, Captures: p.Captures, Refuses: p.Refuser(lookup.On(ctx, lookups))}
	if c == nil {
		if f.From, err = source.Locate(ctx, src, settings.Start); err != nil {
			return nil, err
		}
		return f.AfterRebase(ctx, settings)
	}
	if f.From = c.Position; t.state == nil || c.Position.Server != src.Info().Identity {
		return nil, nil
	}
	return f.AfterRewind(ctx, history.Archive{Store: t.state, Instance: in.Name, Source: name}, c.Schema)
}
