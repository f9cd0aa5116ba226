package plugin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
)

// Binding is a chain's plan for one version of one table. It needs no closing.
type Binding struct {
	output       *change.Table
	steps        []*step // of the plugins that do something
	withholdsSQL bool

	// These also cover an earlier chain.
	all     []*step
	lineage []lineage // of each column of output
	// exposed holds the lookups' columns that are already in subjects or emitted messages.
	exposed []lookupUse
	// exposedInView does the same for a view's columns.
	exposedInView []viewColumn
}

func newBinding(table *change.Table) *Binding {
	return &Binding{output: table, lineage: sourceLineage(table)}
}

// step is one plugin's plan for the table.
type step struct {
	plan
	stage *stage
	// digest is that of the plan as the plugin wrote it, which each copy must repeat.
	digest [sha256.Size]byte
	// asked names the lookups that the plugin ran in bind, and refusals those that it must not run.
	asked    []string
	refusals map[string]*Error
	// hiddenReads is what the plugin was told of a view.
	hiddenReads []hiddenRead
}

// Bind asks each plugin what it will do with a table. A refusal is an *Error.
func (c *Chain) Bind(ctx context.Context, table *change.Table) (*Binding, error) {
	return c.BindAfter(ctx, newBinding(table))
}

// BindAfter binds the output of an earlier chain. Knowing that chain's plans, it can refuse to mask what they exposed.
func (c *Chain) BindAfter(ctx context.Context, earlier *Binding) (*Binding, error) {
	b := &Binding{output: earlier.output, all: slices.Clip(earlier.all), lineage: earlier.lineage, exposed: earlier.exposed, exposedInView: earlier.exposedInView}
	for _, s := range c.stages {
		if err := b.extend(ctx, s); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// Output is the shape of every row that comes out. It is the bound table itself if no plugin changes that.
func (b *Binding) Output() *change.Table { return b.output }

// Work describes the plugins that work on the table, with their settings, which may be secret.
// While it stays the same, so does what they make of a row, unless they use lookups or the time.
func (b *Binding) Work() (plugins []string) {
	for _, st := range b.steps {
		plugins = append(plugins, st.stage.identity)
	}
	return plugins
}

// Router names a stock plugin, also of an earlier chain, that takes the table's rows off its subject.
// A user's own plugin may do so unannounced, so stays is set only if no plugin can.
func (b *Binding) Router() (name string, stays bool) {
	stays = true
	for _, st := range b.all {
		if st.process && st.stage.routes {
			return st.stage.name, false
		}
		stays = stays && (!st.process || st.stage.stock)
	}
	return "", stays
}

// Idle tells that Process would change nothing: no plugin wants the table, and none withholds SQL.
func (b *Binding) Idle() bool { return len(b.steps) == 0 && !b.withholdsSQL }

func (b *Binding) extend(ctx context.Context, s *stage) error {
	rules := s.rulesFor(b.output)
	view, err := b.checkView(ctx, s, rules)
	if err != nil {
		return err
	}
	st, err := s.plan(ctx, b.output, view.hiddenReads(b))
	if err == nil {
		err = cmp.Or(requireColumns(rules, b.output), b.refuseLeaks(st, rules), view.refuseLeaks(b, st), st.describeLookups(ctx))
	}
	if err != nil {
		return s.wrapError(originOf(b.output).String(), err)
	}
	if st.process || st.out != st.in || st.outputs != nil {
		b.steps = append(b.steps, st)
	}
	st.logHidden(rules)
	b.advance(st)
	b.all = append(b.all, st)
	b.withholdsSQL = b.withholdsSQL || s.withholdsSQL
	return nil
}

// plan asks what the plugin would do with a table. The guest keeps no binding for it.
func (s *stage) plan(ctx context.Context, table *change.Table, hiddenReads []hiddenRead) (*step, error) {
	g, err := s.take(ctx)
	if err != nil {
		return nil, err
	}
	defer s.giveBack(g)
	st := &step{plan: plan{in: table}, stage: s, refusals: map[string]*Error{}, hiddenReads: hiddenReads}
	g.planning = st
	reply, err := g.ask(ctx, entryBind, st.bindRequest(0), 0)
	g.planning = nil
	if err != nil {
		return nil, err
	}
	st.digest = sha256.Sum256(reply.Rest)
	st.plan, err = readPlan(&reply, table)
	return st, err
}

// binding returns the number under which this copy knows a step, binding it first if need be.
func (g *guest) binding(ctx context.Context, st *step) (int, error) {
	if number, ok := g.bindings[st]; ok {
		return number, nil
	}
	number := len(g.bindings) + 1
	request := st.bindRequest(number)
	reply, err := g.ask(ctx, entryBind, request, 0)
	if err == nil && sha256.Sum256(reply.Rest) != st.digest {
		err = guestErrorf("it made two different plans for the same table: bind must be deterministic")
	}
	if err != nil {
		g.broken = true
		return 0, err
	}
	const overhead = 256
	g.bindings[st] = number
	g.boundBytes += len(request) + overhead
	return number, nil
}

func (st *step) bindRequest(number int) []byte {
	var w codec.Writer
	origin := originOf(st.in)
	w.U32(number)
	w.Name(origin.Schema, origin.Table)
	w.Table(st.in.Table)
	st.stage.writeComputed(&w, st.in)
	writeHiddenReads(&w, st.hiddenReads)
	return w
}
