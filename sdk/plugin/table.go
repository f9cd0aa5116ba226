package plugin

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Table is one version of a table, as earlier plugins left it. Its methods may be called only during Bind.
// They find columns in any letter case, by the names that the columns had when Bind began.
// Its fields and its columns' are for reading: assigning one fails Bind.
type Table struct {
	Name Name
	// Origin is the table's name at the source.
	Origin Name

	columns  []*Column
	arrived  []abi.Column // each of columns as it came or was added
	key      []*Column
	computed map[*Column][]*Column
	hidden   map[*Column][]HiddenRead
	reads    []int
	spare    []int
	flags    uint8
	onChange func(*Change) error
	split    func(*Row) error
	prefetch func(iter.Seq[*Change]) error
	err      error
}

// Column is a handle for reading and setting a column in the rows of its Table.
type Column struct {
	abi.Column

	published abi.Column
	source    uint8
	constant  Value
	lookup    *lookedUp
	// Its place in the input, in the rows sent and in the output; -1 where it has none.
	in, read, out int
}

type lookedUp struct {
	name       string
	column     int
	parameters []int
}

func newTable(origin Name, in abi.Table) *Table {
	t := &Table{Name: Name{in.Schema, in.Name}, Origin: origin, arrived: in.Columns, columns: make([]*Column, len(in.Columns))}
	for i, c := range in.Columns {
		t.columns[i] = &Column{Column: c, published: c, in: i, read: -1}
	}
	for _, i := range in.Key {
		t.key = append(t.key, t.columns[i])
	}
	return t
}

func (t *Table) readComputed(r *codec.Reader) {
	t.computed = map[*Column][]*Column{}
	for range r.Count() {
		c := t.columns[r.Index(len(t.columns))]
		for _, i := range r.Indexes(len(t.columns)) {
			t.computed[c] = append(t.computed[c], t.columns[i])
		}
	}
}

// show gives the table to a plugin's Bind.
func (t *Table) show(bind func(*Table) error) error {
	name, origin := t.Name, t.Origin
	if err := cmp.Or(bind(t), t.err); err != nil {
		return err
	}
	if t.Name != name || t.Origin != origin {
		return errors.New("it assigned to the table's name, which renames nothing: use Plugin.Rename")
	}
	for i, c := range t.columns {
		if c.Column != t.arrived[i] {
			return errors.New("it assigned to a field of column " + t.arrived[i].Name + ", which changes nothing: call Rename or Replace")
		}
	}
	return nil
}

// Names lists the columns without asking for their values.
func (t *Table) Names() []string { return names(t.columns) }

// Key lists the columns of the key, if there is one.
func (t *Table) Key() []string { return names(t.key) }

// ComputedFrom lists the columns from which the source or an earlier plugin may compute a column, also by way of others.
// It lists none for a column that a rule of the kind abi.Reveal matches.
func (t *Table) ComputedFrom(name string) []string { return names(t.computed[t.find(name)]) }

func names(columns []*Column) []string {
	list := make([]string, len(columns))
	for i, c := range columns {
		list[i] = c.Name
	}
	return list
}

// Column returns the named column, or nil if there is none. Only columns asked for are sent to the plugin.
func (t *Table) Column(name string) *Column {
	c := t.find(name)
	if c != nil && c.in >= 0 && c.read < 0 {
		c.read = len(t.reads)
		t.reads = append(t.reads, c.in)
	}
	t.spare = slices.DeleteFunc(t.spare, func(i int) bool { return c != nil && i == c.in })
	return c
}

// Spare declares that the plugin can do without these columns: it does the right thing where one is absent, and never makes
// an insert of an update because one changed. Sluice then need not store them for cascades. Asking for a column again takes that back.
func (t *Table) Spare(columns ...*Column) {
	for _, c := range columns {
		if c.read >= 0 {
			t.spare = append(t.spare, c.in)
		}
	}
}

func (t *Table) find(name string) *Column {
	for _, c := range t.columns {
		if strings.EqualFold(c.Name, name) {
			return c
		}
	}
	return nil
}

// reshape finds a column that must exist. If it does not, Bind fails when it returns.
func (t *Table) reshape(name string) *Column {
	t.flags |= codec.PlanShape
	if c := t.find(name); c != nil {
		return c
	}
	t.err = errors.New("there is no column " + name)
	return &Column{in: -1, read: -1, out: -1}
}

// OnChange asks for the table's changes. An error fails that change alone, as on_error says.
func (t *Table) OnChange(handle func(*Change) error) {
	t.flags |= codec.PlanProcess
	t.onChange = handle
}

// Prefetch shows each batch to prepare before OnChange is given its changes, so that one Lookup can
// serve them all. Edits made here are ignored.
func (t *Table) Prefetch(prepare func(changes iter.Seq[*Change]) error) { t.prefetch = prepare }

// Exposes declares that the values read go into subjects or emitted messages, where no later plugin
// can hide them. Sluice then refuses a chain that masks them afterwards.
func (t *Table) Exposes() { t.flags |= codec.PlanExposes }

// Drop leaves a column out. Dropping part of the key leaves the table with none.
func (t *Table) Drop(name string) { t.reshape(name).out = -1 }

// Rename publishes a column under another name.
func (t *Table) Rename(name, to string) { t.reshape(name).published.Name = to }

// Replace publishes a column as the type, kind and nullability of as. NULL stays NULL, and a change
// fails unless every other value is set, so an original value cannot slip through.
func (t *Table) Replace(name string, as abi.Column) *Column {
	c := t.reshape(name)
	if c.in >= 0 {
		c.source = codec.SourceReplaced
	}
	c.published = abi.Column{Name: c.published.Name, Type: as.Type, Kind: as.Kind, Nullable: as.Nullable || c.Nullable}
	return t.Column(name)
}

// Add appends a column, which holds initial wherever it is not set.
func (t *Table) Add(column abi.Column, initial Value) *Column {
	t.flags |= codec.PlanShape
	c := &Column{Column: column, published: column, source: codec.SourceAdded, constant: initial, in: -1, read: -1}
	t.columns, t.arrived = append(t.columns, c), append(t.arrived, column)
	return c
}

// AddLookedUp appends a column that OnChange sets from column number index of a lookup, and that is absent wherever it does not.
// parameters fill the query's ? marks. This is a promise that the lookup's values go only into columns added in this way,
// so that Sluice can follow them. It lets a later plugin mask what would otherwise be refused.
func (t *Table) AddLookedUp(column abi.Column, lookup string, index int, parameters ...*Column) *Column {
	c := t.Add(column, Value{State: abi.Absent})
	c.source, c.lookup = codec.SourceLookedUp, &lookedUp{name: lookup, column: index}
	for _, p := range parameters {
		c.lookup.parameters = append(c.lookup.parameters, p.in)
	}
	return c
}

// SetKey makes these columns the key.
func (t *Table) SetKey(names ...string) {
	t.flags |= codec.PlanShape
	t.key = nil
	for _, name := range names {
		t.key = append(t.key, t.reshape(name))
	}
}

func (t *Table) writePlan(w *codec.Writer, name Name) {
	if name != t.Name {
		t.flags |= codec.PlanShape
	}
	if len(t.spare) > 0 {
		t.flags |= codec.PlanSpares
	}
	if t.split != nil {
		t.onChange = splitting(t.onChange, t.split)
	}
	w.U8(t.flags)
	if w.Indexes(t.reads); len(t.spare) > 0 {
		w.Indexes(t.spare)
	}
	kept := slices.DeleteFunc(t.columns, dropped)
	for i, c := range kept {
		c.out = i
	}
	if t.flags&codec.PlanShape != 0 {
		w.Name(name.Schema, name.Table)
		writeShape(w, kept, t.key)
	}
	t.columns, t.arrived, t.key, t.computed, t.hidden, t.spare = nil, nil, nil, nil, nil, nil // a copy may hold thousands of tables
}

func dropped(c *Column) bool { return c.out < 0 }

func writeShape(w *codec.Writer, columns, key []*Column) {
	w.U32(len(columns))
	for _, c := range columns {
		w.Column(c.published)
		w.U8(c.source)
		switch c.source {
		case codec.SourceAdded:
			w.Value(c.constant.Data, c.constant.State)
		case codec.SourceLookedUp:
			w.Str(c.lookup.name)
			w.U32(c.lookup.column)
			w.Indexes(c.lookup.parameters)
		default:
			w.U32(c.in)
		}
	}
	if slices.ContainsFunc(key, dropped) {
		key = nil
	}
	w.U32(len(key))
	for _, c := range key {
		w.U32(c.out)
	}
}
