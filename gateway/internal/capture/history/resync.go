package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/internal/textfile"
	"github.com/sluice-cdc/sluice/schema"
)

// Resync replaces a table's definition from a position on: with a CREATE TABLE statement if one
// is given, or else with the server's, provided that no DDL has touched the table since.
func (h *History) Resync(ctx context.Context, src source.Source, at binlog.Position, name schema.Name, definition string) (*schema.Table, error) {
	var table *schema.Table
	var err error
	if definition != "" {
		table, err = h.parseDefinition(name, definition)
	} else {
		table, err = h.readDefinition(ctx, src, at, name)
	}
	if err != nil {
		return nil, err
	}
	if table.Unknown != "" {
		return nil, fmt.Errorf("the definition of %s is not understood: %s", name, table.Unknown)
	}
	changes := []schema.Change{{Kind: schema.Alter, Name: table.Name, Table: table}}
	from := mark{Before: at.Clone(), Time: cmp.Or(at.Time, time.Now())}
	return table, h.record(ctx, entry{from, definition, changes, nil}, h.Catalog().With(changes))
}

func (h *History) parseDefinition(name schema.Name, definition string) (*schema.Table, error) {
	without := h.Catalog().With([]schema.Change{{Kind: schema.Drop, Name: name}})
	catalog, err := without.ApplyScript("USE `" + strings.ReplaceAll(name.Schema, "`", "``") + "`;\n" + string(textfile.Decode([]byte(definition))))
	if err != nil {
		return nil, err
	}
	table := catalog.Table(name)
	if table == nil {
		return nil, fmt.Errorf("the definition has no CREATE TABLE for %s", name)
	}
	// The operator has the last word, even in a server's layout.
	sure := *table
	sure.Columns = slices.Clone(table.Columns)
	for i := range sure.Columns {
		sure.Columns[i].UnsureLabels = nil
	}
	return &sure, nil
}

func (h *History) readDefinition(ctx context.Context, src source.Source, at binlog.Position, name schema.Name) (*schema.Table, error) {
	server, live := src.(*source.Server)
	if !live {
		return nil, errors.New("a folder of binlog files has no definitions to read: give the CREATE TABLE statement with --definition")
	}
	var table *schema.Table
	r, err := readAndRewind(ctx, src, at, func() (_ *schema.Catalog, err error) {
		table, err = baseline.LoadTable(ctx, server.Conn(), h.Catalog(), name)
		return h.Catalog(), err
	})
	if err != nil {
		return nil, err
	}
	if t := r.touched[r.key(name)]; t != nil {
		return nil, fmt.Errorf("DDL at %s changed %s after the cursor, %s, so the server's definition would not fit the rows before it:"+
			" give the CREATE TABLE statement that held then with --definition", t.first, name, at)
	}
	if table == nil {
		return nil, fmt.Errorf("the server has no table %s that this account may read", name)
	}
	return r.tableAt(0, table), nil
}
