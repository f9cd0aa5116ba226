package plugindev

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/jsonrow"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// step is one message of a case, as the pipeline would hand it to a plugin: a statement or a batch.
type step struct {
	line  int
	txn   *change.Txn
	ddl   *change.DDL
	batch *change.Routed
}

// shape is one version of a table in a case.
type shape struct {
	// first is the ddl message that describes it, or else its first change.
	first  *document
	images []jsonrow.Row
	table  *change.Table
}

// readSteps reads a case's messages. Types overrides the type of a "schema.table.column".
func readSteps(text []byte, types map[string]string) (steps []step, err error) {
	documents, err := readDocuments(text)
	if err != nil {
		return nil, err
	}
	for i, shape := range shapesOf(documents) {
		d := documents[i]
		if d.Phase != "" {
			continue
		}
		s, err := newStep(d, shape, types)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", d.line, err)
		}
		steps = append(steps, s)
	}
	if len(steps) == 0 {
		return nil, errors.New("it holds no changes")
	}
	return steps, nil
}

// shapesOf gives each document its shape, or nil for a statement that leaves no table.
func shapesOf(documents []*document) []*shape {
	type identity struct{ name, origin schema.Name }
	current := map[identity]*shape{}
	shapes := make([]*shape, len(documents))
	for i, d := range documents {
		id := identity{d.Name, cmp.Or(d.Origin, d.Name)}
		s := current[id]
		switch {
		case len(d.Columns) > 0:
			s = &shape{first: d}
		case d.Op == "ddl":
			s = nil
		case len(d.Rows) == 0:
			continue
		case s == nil || d.Version != 0 && s.first.Version != 0 && d.Version != s.first.Version:
			s = &shape{first: d}
		}
		if current[id], shapes[i] = s, s; s != nil {
			s.images = append(s.images, d.images()...)
		}
	}
	return shapes
}

func newStep(d *document, shape *shape, types map[string]string) (s step, err error) {
	s = step{line: d.line, txn: d.txn()}
	var table *change.Table
	if shape != nil {
		if shape.table == nil {
			if shape.table, err = shape.describe(types); err != nil {
				return s, err
			}
		}
		table = shape.table
	}
	op := rowOps[d.Op]
	if op == 0 {
		s.ddl = &change.DDL{Kind: cmp.Or(d.Kind, d.Op), Name: d.Name, Origin: d.Origin, RenamedFrom: d.RenamedFrom, Table: table, SQL: d.SQL}
		return s, nil
	}
	s.batch = &change.Routed{Batch: change.Batch{Table: table, Op: op, SQL: d.SQL}}
	for i := range d.Rows {
		s.batch.Index = append(s.batch.Index, uint64(i))
	}
	for _, image := range d.images() {
		if s.batch.Data, err = appendRow(s.batch.Data, table.Columns, image); err != nil {
			return s, err
		}
	}
	return s, nil
}

func (s *shape) describe(types map[string]string) (*change.Table, error) {
	d, columns := s.first, s.first.Columns
	if len(columns) == 0 {
		if columns = guessColumns(s.images, d.Key); len(columns) == 0 {
			return nil, fmt.Errorf("no row of %s has a column", d.Name)
		}
	}
	table := &change.Table{Table: abi.Table{Schema: d.Schema, Name: d.Table}, Origin: &schema.Table{Name: cmp.Or(d.Origin, d.Name)}}
	for i, c := range columns {
		c.Type = cmp.Or(types[d.Name.String()+"."+c.Name], c.Type)
		described, err := c.describe()
		if err != nil {
			return nil, err
		}
		table.Columns, table.From = append(table.Columns, described), append(table.From, i)
		table.Origin.Columns = append(table.Origin.Columns, schema.Column{Name: c.Name, Reads: c.ComputedFrom})
	}
	for _, name := range d.Key {
		i := indexOf(table.Columns, name)
		if i < 0 {
			return nil, fmt.Errorf("the key names %s, which is not among the columns", name)
		}
		table.Key = append(table.Key, i)
	}
	return table, nil
}

func (c column) describe() (abi.Column, error) {
	kind, known := decode.KindOf(c.Type)
	if !known {
		return abi.Column{}, fmt.Errorf("column %s has the unknown type %q: spell it as SHOW COLUMNS does", c.Name, c.Type)
	}
	return abi.Column{Name: c.Name, Type: c.Type, Kind: kind, Nullable: c.Nullable}, nil
}
