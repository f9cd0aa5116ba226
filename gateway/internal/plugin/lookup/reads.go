package lookup

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqlquery"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// queries holds what each lookup's sql reads, until the catalog changes or Forget is called.
type queries struct {
	sync.Mutex
	newest  func() *schema.Catalog
	catalog *schema.Catalog
	bySQL   map[string]*sqlquery.Query
}

// Follow gives the pool a source's tracked definitions. Without them it asks the server once, and misses later DDL.
func (p *Pool) Follow(newest func() *schema.Catalog) {
	p.queries.Lock()
	defer p.queries.Unlock()
	p.queries.newest = newest
}

// Forget makes the pool ask the server again what its lookups read.
func (p *Pool) Forget() {
	p.queries.Lock()
	defer p.queries.Unlock()
	p.queries.bySQL = nil
}

// reads tells what the columns of a lookup read, given how the server describes them.
func (p *Pool) reads(ctx context.Context, sql string, described plugin.LookupResult) (*sqlquery.Query, error) {
	known := &p.queries
	known.Lock()
	defer known.Unlock()
	var catalog *schema.Catalog
	if known.newest != nil {
		catalog = known.newest()
	}
	if known.catalog != catalog || known.bySQL == nil {
		known.catalog, known.bySQL = catalog, map[string]*sqlquery.Query{}
	}
	q := known.bySQL[sql]
	if q != nil && (q.Unknown != "" || fits(q, described)) {
		return q, nil
	}
	// A lookup reads the present, and the history may be behind that.
	q, err := p.readsToday(ctx, sql)
	if err != nil {
		return nil, err
	}
	if q.Unknown == "" && !fits(q, described) {
		q = &sqlquery.Query{Unknown: "the server gives it other columns than Sluice expects"}
	}
	if q.Unknown == "" && catalog != nil {
		// Only the history knows what a column was once called, or computed from.
		if tracked := sqlquery.Read(sql, catalog.Table); fits(tracked, described) {
			addReads(q, tracked)
		}
	}
	known.bySQL[sql] = q
	return q, nil
}

// addReads adds to each column of q what it reads by other definitions.
func addReads(q, other *sqlquery.Query) {
	for i, column := range other.Columns {
		for _, ref := range column.Reads {
			ref.Table += len(q.Tables)
			q.Columns[i].Reads = append(q.Columns[i].Reads, ref)
		}
	}
	q.Tables = append(q.Tables, other.Tables...)
}

func fits(q *sqlquery.Query, described plugin.LookupResult) bool {
	return q.Unknown == "" && slices.EqualFunc(q.Columns, described.Columns, func(ours sqlquery.ResultColumn, theirs abi.Column) bool {
		return (ours.Name == "" || strings.EqualFold(ours.Name, theirs.Name)) &&
			!slices.ContainsFunc(ours.Parameters, func(i int) bool { return i >= described.Parameters })
	})
}

func (p *Pool) readsToday(ctx context.Context, sql string) (*sqlquery.Query, error) {
	conn, err := mysqlconn.Dial(ctx, p.source())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	tables := map[schema.Name]*schema.Table{}
	q := sqlquery.Read(sql, func(name schema.Name) *schema.Table {
		if tables[name] == nil && err == nil {
			tables[name], err = baseline.PeekTable(ctx, conn, name)
		}
		return tables[name]
	})
	return q, err
}
