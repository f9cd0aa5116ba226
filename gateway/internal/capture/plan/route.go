package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/schema"
)

// Route is the way that one version of a source table takes through a plan.
type Route struct {
	Shape  *change.Table
	Shared *plugin.Binding
	Legs   []Leg
	// Fragile is set if DDL on another table, which a lookup reads, may make the route unfit.
	Fragile bool

	plan *Plan
}

// Leg is the end of a route in one output.
type Leg struct {
	// Output indexes the plan's Outputs.
	Output  int
	Binding *plugin.Binding
	// Version and Encoder are set once the route is opened.
	Version int
	Encoder format.TableEncoder
}

// Versioner gives a published shape its version in an output.
type Versioner func(ctx context.Context, prefix string, shape *change.Table) (int, error)

// Bind asks the plugins what they make of a captured table.
func (p *Plan) Bind(ctx context.Context, table *schema.Table) (*Route, error) {
	r := &Route{Shape: decode.Shape(table), plan: p}
	var err error
	if r.Shared, err = p.Chain.Bind(ctx, r.Shape); err != nil {
		return nil, err
	}
	for i, o := range p.Outputs {
		if !o.Wants(table.Name) {
			continue
		}
		binding, err := o.Chain.BindAfter(ctx, r.Shared)
		fragile := false
		if err == nil {
			fragile, err = binding.CheckLookups(ctx)
		}
		if err == nil && table.View != nil {
			err = o.checkPartition(binding.Output())
		}
		if err != nil {
			return nil, fmt.Errorf("output %s: %w", o.Prefix, err)
		}
		r.Legs, r.Fragile = append(r.Legs, Leg{Output: i, Binding: binding}), r.Fragile || fragile
	}
	return r, nil
}

// Refuser returns a function that says why a plugin would refuse a table, or "". It returns nil if there are no plugins.
func (p *Plan) Refuser(ctx context.Context) func(*schema.Table) string {
	if !p.HasPlugins() {
		return nil
	}
	return func(table *schema.Table) string {
		if !p.Binds(table) {
			return ""
		}
		if _, err := p.Bind(ctx, table); errors.As(err, new(*plugin.Error)) {
			return err.Error()
		}
		return ""
	}
}

// Open binds a captured table and prepares to encode it.
func (p *Plan) Open(ctx context.Context, table *schema.Table, versionOf Versioner) (*Route, error) {
	r, err := p.Bind(ctx, table)
	if err != nil {
		return nil, Blame(ctx, err)
	}
	for i := range r.Legs {
		leg := &r.Legs[i]
		o, shape := p.Outputs[leg.Output], leg.Binding.Output()
		if leg.Version, err = versionOf(ctx, o.Prefix, shape); err != nil {
			return nil, err
		}
		if leg.Encoder, err = o.Format.Table(shape, leg.Version); err != nil {
			return nil, fault.Haltf("output %s: %w", o.Prefix, err)
		}
	}
	return r, nil
}

// To returns the part of the route that ends in one output, or with "" all of it.
func (r *Route) To(prefix string) *Route {
	if prefix == "" {
		return r
	}
	part := *r
	part.Legs = slices.DeleteFunc(slices.Clone(r.Legs), func(leg Leg) bool { return r.plan.Outputs[leg.Output].Prefix != prefix })
	return &part
}

// Blame turns an error from a plugin chain into a halt, unless it may pass by itself.
func Blame(ctx context.Context, err error) error {
	if ctx.Err() != nil || !errors.As(err, new(*plugin.Error)) {
		return err
	}
	return fault.Haltf("%w; fix the plugin or its settings, and the instance goes on by itself", err)
}
