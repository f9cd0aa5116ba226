package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
)

// longestIndexed is the most characters of a column that go into an index of their own.
const longestIndexed = 190

// existing is a table as the server describes it.
type existing struct {
	columns []*column
	indexes []index
	// linked says that foreign keys or triggers may see the order of changes.
	linked  bool
	comment string
}

type index struct {
	columns         []string
	unique, primary bool
}

// column is a column of the target, and the one whose values it gets.
type column struct {
	storage
	name, quoted, sqlType string
	notNull, generated    bool
	// folding names the column's collation if that takes different texts for equal.
	folding string
	source  sink.Column
}

// table is a shape as it will stand in the target, and what must be done to get there.
type table struct {
	*sink.Table
	name   schema.Name
	quoted string
	// found is nil if the table is to be created.
	found *existing
	// key has all columns in a table without a key.
	columns, key []*column
	// unique says that a unique index covers the key. If a key is too long for that, its longest column has a plain index.
	unique bool
	// busy says that the open transaction has changed the table.
	busy, rebuild bool
	// foreign says that an Own table lacks the sink's mark, and seized that the sink takes the table from another.
	foreign, seized bool
	add             []*column
	change          []alteration
	drop            []*column
}

// alteration gives a column another type, or its name in another letter case.
type alteration struct{ from, to *column }

func (s *target) locate(t *sink.Table) *table {
	name := t.Target
	if t.Shadow {
		name.Table = "_sluice_new_" + digest(name.Table)
	}
	return &table{Table: t, name: name, quoted: s.db.quote(name.Schema) + "." + s.db.quote(name.Table), busy: s.written[name]}
}

// plan compares a shape with its table in the target.
func (s *target) plan(ctx context.Context, shape *sink.Table) (t *table, err error) {
	t = s.locate(shape)
	if t.found, err = s.db.look(ctx, t); err != nil {
		return nil, err
	}
	var types []string
	types, t.unique = s.db.types(shape)
	for i, c := range shape.Columns {
		name := s.db.fit(c.Name)
		t.columns = append(t.columns, &column{storage: s.db.describe(types[i]), name: name, quoted: s.db.quote(name), sqlType: types[i],
			notNull: t.unique && slices.Contains(shape.Key, i), source: c})
	}
	if t.found != nil {
		if err = s.matchOwner(t); err != nil || t.foreign {
			return t, err
		}
		err = t.matchColumns(s.db.fit)
	}
	for _, i := range shape.Key {
		t.key = append(t.key, t.columns[i])
	}
	if t.key == nil {
		t.key = t.columns
	}
	if t.found != nil && err == nil {
		err = t.matchKey()
	}
	if t.found != nil && err == nil && shape != markers {
		err = s.db.checkReferences(ctx, t)
	}
	return t, err
}

// named finds a column, in another letter case if need be.
func named(columns []*column, name string) int {
	if i := slices.IndexFunc(columns, func(c *column) bool { return c.name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(columns, func(c *column) bool { return strings.EqualFold(c.name, name) })
}

func (t *table) matchColumns(fit func(string) string) error {
	rest := slices.Clone(t.found.columns)
	for i, wanted := range t.columns {
		at := named(rest, wanted.name)
		if at < 0 {
			t.add = append(t.add, wanted)
			continue
		}
		found := rest[at]
		rest, found.source = slices.Delete(rest, at, at+1), wanted.source
		indexed := slices.ContainsFunc(t.found.indexes, func(x index) bool { return !x.primary && slices.Contains(x.columns, found.name) })
		switch {
		case !t.Own && !found.holds(wanted.source):
			return fault.Haltf("column %s of %s is %s, which would not keep each %s exactly: change it to %s, or leave the column out",
				found.name, t.name, found.sqlType, wanted.source.Type, wanted.sqlType)
		case !t.Own || wanted.equal(found.storage) && wanted.name == found.name:
			t.columns[i] = found
		case wanted.equal(found.storage) || wanted.widens(found.storage) && (!indexed || wanted.size <= longestIndexed*4):
			t.change = append(t.change, alteration{found, wanted})
		default:
			t.rebuild = true
		}
	}
	for _, name := range t.Dropped {
		if at := named(rest, fit(name)); at >= 0 && t.Own {
			t.drop, rest = append(t.drop, rest[at]), slices.Delete(rest, at, at+1)
		}
	}
	return nil
}

func (t *table) matchKey() error {
	covers := func(x index) bool {
		return x.unique && len(x.columns) == len(t.Key) && !slices.ContainsFunc(x.columns, func(name string) bool { return named(t.key, name) < 0 })
	}
	covered := slices.ContainsFunc(t.found.indexes, covers)
	if !t.Own {
		if t.unique = covered; len(t.Key) > 0 && !covered {
			return fault.Haltf("%s has no unique index on the key of its rows: run ALTER TABLE %s ADD UNIQUE (%s)", t.name, t.quoted, names(t.key))
		}
		return nil
	}
	// MySQL may give a table without a key the hidden key my_row_id.
	former := slices.ContainsFunc(t.found.indexes, func(x index) bool {
		return x.primary && x.columns[0] != "my_row_id" && (!t.unique || !covers(x))
	})
	findable := len(t.Key) == 0 || slices.ContainsFunc(t.found.indexes, func(x index) bool { return named(t.key, x.columns[0]) >= 0 })
	t.rebuild = t.rebuild || former || t.unique && !covered || !findable
	return nil
}

// longest returns the column by which rows are found if the key is too long for an index.
func (t *table) longest() *column {
	return slices.MaxFunc(t.key, func(a, b *column) int { return a.size - b.size })
}

func names(columns []*column) string {
	return list(columns, ", ", func(c *column) string { return c.quoted })
}

func (t *table) summary() string {
	typed := func(c *column) string { return c.name + " " + c.sqlType }
	switch {
	case t.found == nil:
		return fmt.Sprintf("create table %s (%s)", t.name, list(t.columns, ", ", typed))
	case t.rebuild:
		return fmt.Sprintf("rebuild table %s as (%s)", t.name, list(t.columns, ", ", typed))
	}
	return strings.Join(slices.DeleteFunc([]string{
		list(t.add, ", ", func(c *column) string { return "add column " + typed(c) }),
		list(t.change, ", ", func(a alteration) string { return "change column " + typed(a.to) }),
		list(t.drop, ", ", func(c *column) string { return "drop column " + c.name }),
	}, func(part string) bool { return part == "" }), ", ")
}

func (s *target) Inspect(ctx context.Context, shape *sink.Table) (sink.Layout, error) {
	t, err := s.plan(ctx, shape)
	if err != nil {
		return sink.Layout{}, err
	}
	layout := sink.Layout{Exists: t.found != nil, Rebuild: t.rebuild, Foreign: t.foreign, Plan: t.summary()}
	if layout.Plan == "" && !t.foreign && s.tables[shape] != nil {
		s.tables[shape] = t // the user may have changed the table
	}
	return layout, nil
}

func (s *target) Prepare(ctx context.Context, shape *sink.Table) error {
	t, err := s.plan(ctx, shape)
	switch {
	case err != nil:
		return err
	case t.rebuild:
		return fmt.Errorf("%s must be rebuilt before it is written", t.name)
	case t.foreign:
		return fmt.Errorf("%s is no longer the table that the sink made", t.name)
	case t.found == nil:
		err = s.db.create(ctx, t, s.mark(t))
	case t.summary() != "":
		err = s.db.alter(ctx, t)
	case !t.seized:
		s.tables[shape] = t
		return nil
	}
	if err == nil && t.seized {
		err = s.db.comment(ctx, t, markSyntax.ReplaceAllLiteralString(t.found.comment, s.mark(t)))
	}
	if err != nil {
		return fmt.Errorf("prepare %s: %w", t.name, err)
	}
	s.tables[shape], err = s.plan(ctx, shape)
	return err
}

func (s *target) Permitted(ctx context.Context, shapes []*sink.Table) error {
	for _, shape := range append([]*sink.Table{markers}, shapes...) {
		t, err := s.plan(ctx, shape)
		if t == nil {
			return err // Inspect reports a table that does not suit
		}
		if err := s.db.permitted(ctx, t); err != nil {
			return err
		}
	}
	return nil
}

func (s *target) Occupied(ctx context.Context, shapes []*sink.Table) ([]bool, error) {
	occupied := make([]bool, len(shapes))
	for i, shape := range shapes {
		t := s.locate(shape)
		found, err := s.db.look(ctx, t)
		if found != nil {
			err = s.db.query(ctx, "SELECT 1 FROM "+t.quoted+" LIMIT 1", func(sink.Row) error { occupied[i] = true; return nil })
		}
		if err != nil {
			return nil, s.db.explain(t, err)
		}
	}
	return occupied, nil
}
