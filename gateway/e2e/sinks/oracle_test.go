package sinks

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// table is what a target should hold.
type table struct {
	shape *abi.Table
	rows  []fold.Row
}

func (t *table) name() schema.Name { return schema.Name{Schema: t.shape.Schema, Table: t.shape.Name} }

func (t *table) column(name string) int {
	return slices.IndexFunc(t.shape.Columns, func(c abi.Column) bool { return c.Name == name })
}

// tableNames lists the captured tables of a server.
func (r *rig) tableNames(db *mysqld.Server) (names []schema.Name) {
	r.t.Helper()
	rows, err := db.DB().QueryContext(r.t.Context(), "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')")
	check(r.t, err)
	defer rows.Close()
	for captured := regexp.MustCompile("^(?:" + r.databases + ")$"); rows.Next(); {
		var n schema.Name
		if check(r.t, rows.Scan(&n.Schema, &n.Table)); captured.MatchString(n.Schema) {
			names = append(names, n)
		}
	}
	check(r.t, rows.Err())
	return names
}

// selectTables reads the captured tables of a server. Only their shapes come from Sluice's own code.
func (r *rig) selectTables(db *mysqld.Server) (tables []*table) {
	r.t.Helper()
	ctx := r.t.Context()
	conn, err := client.ConnectWithContext(ctx, db.Addr, "root", "", "", time.Minute)
	check(r.t, err)
	defer conn.Close()
	for _, n := range r.tableNames(db) {
		definition, err := baseline.PeekTable(ctx, conn, n)
		check(r.t, err)
		rows, err := fold.Select(ctx, db.DB(), n.Schema, n.Table)
		check(r.t, err)
		tables = append(tables, &table{shape: &decode.Shape(definition).Table, rows: rows})
	}
	return tables
}

// expected lists what the target should hold now. A table that was compared before and is gone should have no rows.
func (r *rig) expected() []*table {
	r.t.Helper()
	tables := r.selectTables(r.db)
	if r.expect != nil {
		tables = r.expect(tables)
	}
	for _, t := range tables {
		if len(t.shape.Key) > 0 || r.transactional() {
			r.compared[t.name()] = t.shape
		}
	}
	for name, shape := range r.compared {
		if !slices.ContainsFunc(tables, func(t *table) bool { return t.name() == name }) {
			tables = append(tables, &table{shape: shape})
		}
	}
	if len(tables) == 0 {
		r.t.Fatal("there is no table to compare")
	}
	return tables
}

// differs returns how the target differs from a table, or nil.
func (r *rig) differs(t *table) error {
	rows, err := r.target.Rows(r.t.Context(), t.shape)
	if err == nil {
		err = fold.CompareCopy(t.shape.Columns, rows, t.rows)
	}
	if err != nil {
		return fmt.Errorf("%v: %w", t.name(), err)
	}
	return nil
}

// awaitEqual waits until the sink has nothing left to copy, and one pass finds every table equal. The source must be at rest.
func (r *rig) awaitEqual(after string) {
	r.t.Helper()
	tables := r.expected()
	r.await("an equal target after "+after, func() error {
		s, err := r.status("copy")
		if err != nil {
			return err
		} else if s.State == mirror.Halted {
			r.t.Fatalf("after %s, the sink halted: %s", after, s.Reason)
		} else if s.State != mirror.Following || s.TablesToCopy > 0 {
			return fmt.Errorf("the sink is %s", s.State)
		}
		for i, t := range tables {
			var err error
			switch {
			case len(t.shape.Key) > 0 || r.transactional():
				err = r.differs(t)
			case !slices.ContainsFunc(s.LeftOut, func(l mirror.LeftOut) bool { return l.Table == t.name() }):
				err = fmt.Errorf("%v has no key, but the status does not say that it is left out", t.name())
			}
			if err != nil && (r.excused == nil || !r.excused(t)) {
				tables[0], tables[i] = t, tables[0] // the next pass begins with it
				return err
			}
		}
		return nil
	})
}

// step runs statements and waits for the target to follow.
func (r *rig) step(statements string) {
	r.t.Helper()
	r.exec(statements)
	r.awaitEqual(statements)
}
