package mirror

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// ownSchema holds the markers of sinks, which a source has if it is another sink's target.
const ownSchema = "_sluice"

// rules applies a sink's settings to tables. It does no I/O.
type rules struct {
	settings conf.Sink
	matcher  *conf.Matcher
	target   sink.Target
}

func newRules(o sink.Options, newTarget sink.Kind) (r rules, err error) {
	r.settings = o.Sink
	if r.matcher, err = o.Tables.Matcher(); err == nil {
		r.target, err = newTarget(o)
	}
	return r, err
}

func (r *rules) wants(name schema.Name) bool {
	matched, err := r.matcher.MatchName(name.String())
	return name.Schema != ownSchema && (matched || err != nil)
}

func (r *rules) mapping(name schema.Name) conf.Mapping {
	for _, m := range r.settings.Mappings {
		if strings.EqualFold(m.Table, name.String()) {
			return m
		}
	}
	return conf.Mapping{}
}

func (r *rules) targetOf(name schema.Name) (schema.Name, error) {
	return r.target.Name(name, cmp.Or(r.mapping(name).Target, r.settings.Target))
}

// recipe changes whenever rows that are in the target may have become wrong without a change in the stream.
func (r *rules) recipe(l *layout, parts []*part) string {
	recipe := []any{r.settings.Output, r.settings.Redis.As, r.settings.Redis.Expire, l.names, l.Key}
	for _, c := range l.Columns {
		recipe = append(recipe, c.Name)
	}
	for _, p := range parts {
		recipe = append(recipe, p.recipe)
	}
	return digest(recipe...)
}

// layout is a table in the target.
type layout struct {
	sink.Table
	// names has the published name of each column.
	names []string
}

// layOut returns the table that takes rows of all the shapes, or why the sink must leave them out.
func (r *rules) layOut(target schema.Name, shapes []abi.Table) (*layout, error) {
	l := &layout{Table: sink.Table{Name: nameOf(&shapes[0]), Target: target}}
	m := r.mapping(l.Name)
	key, err := r.keyOf(m, shapes)
	if err != nil {
		return nil, err
	}
	for _, c := range unite(shapes) {
		isKey := indexFold(key, c.Name) >= 0
		if len(m.Columns) > 0 && indexFold(m.Columns, c.Name) < 0 && !isKey {
			continue
		}
		published := c.Name
		for from, to := range m.Rename {
			if strings.EqualFold(from, published) {
				c.Name = cmp.Or(to, published)
			}
		}
		if slices.ContainsFunc(l.Columns, func(other sink.Column) bool { return strings.EqualFold(other.Name, c.Name) }) {
			return nil, fmt.Errorf("two columns would be named %s: change the mapping's rename", c.Name)
		}
		c.Nullable = c.Nullable && !isKey
		l.names, l.Columns = append(l.names, published), append(l.Columns, sink.NewColumn(c))
	}
	if len(l.Columns) == 0 {
		return nil, errors.New("it has none of the mapping's columns")
	}
	for _, name := range key {
		l.Key = append(l.Key, indexFold(l.names, name))
	}
	return l, nil
}

// keyOf returns the published names of the columns that identify a row.
func (r *rules) keyOf(m conf.Mapping, shapes []abi.Table) ([]string, error) {
	allHave := func(names []string) bool {
		return !slices.ContainsFunc(shapes, func(shape abi.Table) bool {
			return slices.ContainsFunc(names, func(name string) bool { return columnIndex(shape.Columns, name) < 0 })
		})
	}
	own := keyNames(shapes[0])
	if slices.ContainsFunc(shapes, func(shape abi.Table) bool { return !slices.EqualFunc(keyNames(shape), own, strings.EqualFold) }) {
		own = nil // shards that disagree have no key in common
	}
	_, takesKeyless := r.target.(sink.Transactional)
	switch {
	case !allHave(m.Key):
		return nil, fmt.Errorf("it lacks a column of the mapping's key, %s", strings.Join(m.Key, ", "))
	case len(m.Key) > 0:
		return m.Key, nil
	case len(own) > 0:
		return own, nil
	case len(r.settings.Key) > 0 && allHave(r.settings.Key):
		return r.settings.Key, nil
	case takesKeyless:
		return nil, nil
	}
	return nil, errors.New("it has no key: add a primary key, or name columns that identify its rows under the sink's key")
}

func keyNames(shape abi.Table) (names []string) {
	for _, i := range shape.Key {
		names = append(names, shape.Columns[i].Name)
	}
	return names
}

// unite returns the columns of all the shapes. Where those disagree, a column takes the values of each.
func unite(shapes []abi.Table) []abi.Column {
	columns := slices.Clone(shapes[0].Columns)
	for _, shape := range shapes[1:] {
		for i := range columns {
			columns[i].Nullable = columns[i].Nullable || columnIndex(shape.Columns, columns[i].Name) < 0
		}
		for _, c := range shape.Columns {
			if i := columnIndex(columns, c.Name); i >= 0 {
				columns[i] = widen(columns[i], c)
			} else {
				c.Nullable = true
				columns = append(columns, c)
			}
		}
	}
	return columns
}

func widen(a, b abi.Column) abi.Column {
	switch a.Nullable = a.Nullable || b.Nullable; {
	case a.Type == b.Type:
	case a.Kind == abi.Int && b.Kind == abi.Int:
		a.Type = "bigint"
	case a.Kind == abi.Uint && b.Kind == abi.Uint:
		a.Type = "bigint unsigned"
	case a.Kind == abi.Bytes || b.Kind == abi.Bytes:
		a.Type, a.Kind = "longblob", abi.Bytes
	default:
		a.Type, a.Kind = "longtext", abi.Text
	}
	return a
}

func columnIndex(columns []abi.Column, name string) int {
	return slices.IndexFunc(columns, func(c abi.Column) bool { return strings.EqualFold(c.Name, name) })
}

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// hasKey reports whether a row has a value for each column that identifies it.
func (l *layout) hasKey(row sink.Row) bool {
	if len(l.Key) == 0 {
		return row.Whole()
	}
	return !slices.ContainsFunc(l.Key, func(i int) bool { return row[i].State != abi.Present })
}

// keyRow returns the row that has the values of a sink.JoinKey and no others, or nil if they do not fit.
func (l *layout) keyRow(key string) sink.Row {
	values := sink.SplitKey(key)
	if len(values) != len(l.KeyColumns()) {
		return nil
	} else if len(l.Key) == 0 {
		return values
	}
	row := sink.NewRow(len(l.Columns))
	for n, i := range l.Key {
		row[i] = values[n]
	}
	return row
}

// describe names a row for an operator, as in {"id":7}. Without the row, it reads the ID if it can.
func (l *layout) describe(id string, row sink.Row) string {
	const shownBytes = 200
	if row == nil {
		row = l.keyRow(id)
	}
	if row != nil {
		var text []byte
		for i, c := range l.Columns {
			if len(l.Key) == 0 || slices.Contains(l.Key, i) {
				text = sink.Value{Text: l.names[i]}.AppendJSON(append(text, ','), abi.Text)
				text = row[i].AppendJSON(append(text, ':'), c.Kind)
			}
		}
		id = "{" + string(text[1:]) + "}"
	}
	if len(id) > shownBytes {
		id = id[:shownBytes] + "…"
	}
	return strings.ToValidUTF8(id, "")
}
