package pipeline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/schema"
)

const maxPlainNames = 4096

// usedName is a table that a statement writes, or a function that it may call.
type usedName struct {
	schema.Name
	call bool
}

// indirectWrite names what may take a statement to captured tables that it does not name. It is empty if nothing is known to.
func (f *feeder) indirectWrite(statement schema.Statement, query *binlog.Query, result schema.Result) (string, error) {
	if len(result.Targets) == 0 {
		return "", nil
	}
	for i, name := range slices.Concat(result.Targets, result.Calls) {
		if through, err := f.describe(usedName{name, i >= len(result.Targets)}); through != "" || err != nil {
			return through, err
		}
	}
	// The server shows a table's triggers only to an account that may change them.
	for _, database := range query.Session().Schemas {
		if !f.namesTableIn(database, statement, result) && f.coverage().databases[database] {
			return "a trigger or view that uses the database " + database, nil
		}
	}
	return "", nil
}

// namesTableIn tells whether a statement's own text explains why the server lists a database.
func (f *feeder) namesTableIn(database string, statement schema.Statement, result schema.Result) bool {
	catalog := f.History.Catalog()
	for name := range schema.Names(catalog.Server(), statement) {
		if table := catalog.Table(name); table != nil && table.Schema == database {
			return true
		}
	}
	return slices.ContainsFunc(result.Targets, func(name schema.Name) bool { return strings.EqualFold(name.Schema, database) })
}

func (f *feeder) describe(name usedName) (through string, err error) {
	server, live := f.Source.(*source.Server)
	if !live || f.plainNames[name] {
		return "", nil
	}
	if name.call {
		through, err = baseline.StoredFunction(server.Conn(), name.Name)
	} else {
		through, err = baseline.ViewOrTrigger(server.Conn(), name.Name)
	}
	if err != nil {
		return "", fmt.Errorf("ask the server about %s: %w", name, err)
	}
	if len(f.plainNames) == maxPlainNames {
		clear(f.plainNames)
	}
	f.plainNames[name] = through == ""
	return through, nil
}

// coverage is what the plan takes of the catalog.
type coverage struct {
	// databases are those with a captured table.
	databases map[string]bool
	// partial is set for each output that leaves out a table, other than the server's own.
	partial []bool
}

func (f *feeder) coverage() *coverage {
	if f.tables.covered != nil {
		return f.tables.covered
	}
	p := f.txn.plan
	c := &coverage{map[string]bool{}, make([]bool, len(p.Outputs))}
	for table := range f.History.Catalog().Tables() {
		c.databases[table.Schema] = c.databases[table.Schema] || p.Captures(table.Name)
		for i := range c.partial {
			c.partial[i] = c.partial[i] || !conf.IsSystemSchema(table.Schema) && !p.Takes(i, table.Name)
		}
	}
	f.tables.covered = c
	return c
}
