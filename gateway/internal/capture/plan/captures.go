package plan

import (
	"context"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/schema"
	sdk "github.com/sluice-cdc/sluice/sdk/plugin"
)

// selects also leaves out the shadow copies of an excluded table, into which gh-ost and its like copy all its rows.
func selects(tables *conf.Matcher, name schema.Name) bool {
	return tables.Match(name.Schema, name.Table) &&
		!slices.ContainsFunc(sdk.Name(name).Originals(), func(original sdk.Name) bool { return tables.Excludes(original.Schema, original.Table) })
}

// RecallCaptures returns the Captures of a saved version, without loading its plugins.
func (b *Builder) RecallCaptures(ctx context.Context, version string) (func(schema.Name) bool, error) {
	p := &Plan{Definition: &Definition{}}
	err := b.Store.Get(ctx, b.key(version), p.Definition)
	if err == nil {
		p.tables, err = p.Tables.Matcher()
	}
	for i := 0; err == nil && i < len(p.Definition.Outputs); i++ {
		p.Outputs = append(p.Outputs, &Output{})
		p.Outputs[i].tables, err = p.Definition.Outputs[i].Tables.Matcher()
	}
	return p.Captures, err
}
