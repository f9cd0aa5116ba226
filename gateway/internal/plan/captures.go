package plan

import (
	"context"

	"github.com/sluice-cdc/sluice/schema"
)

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
