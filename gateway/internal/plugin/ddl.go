package plugin

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
)

// DDL passes a statement through the chain, and returns it with its names and shape as they are to be
// published. A plugin's failure is returned as an *Error whatever its on_error: rows cannot follow a skipped DDL.
func (c *Chain) DDL(ctx context.Context, ddl change.DDL) (out change.DDL, keep bool, err error) {
	ddl.Origin = cmp.Or(ddl.Origin, ddl.Name)
	var b *Binding
	if ddl.Table != nil {
		b = newBinding(ddl.Table)
	}
	keep = true
	for _, s := range c.stages {
		// Later plugins see even a statement that is left out: mask may have to refuse it.
		kept, err := s.ddl(ctx, &ddl)
		if f, ok := errors.AsType[*guestError](err); ok && writesRows(&ddl) {
			err = s.wrapRowError(ddl.Origin.String(), f)
		}
		if err != nil {
			return change.DDL{}, false, s.wrapError(ddl.Origin.String(), err)
		}
		keep = keep && kept
		if s.withholdsSQL && writesRows(&ddl) {
			ddl.SQL = ""
		}
		if ddl.Table != nil {
			if err := b.extend(ctx, s); err != nil {
				return change.DDL{}, false, err
			}
			ddl.Table, ddl.Name = b.output, nameOf(b.output)
		}
	}
	return ddl, keep, nil
}

// query tells CREATE ... SELECT from MariaDB's CREATE OR REPLACE, which changes rows too.
var query = regexp.MustCompile(`(?i)SELECT|VALUES`)

// writesRows reports whether a statement's text may hold values of rows.
func writesRows(ddl *change.DDL) bool {
	return ddl.Kind == change.Statement && ddl.Cause == "" || ddl.Kind == change.Create && ddl.RowsChanged && query.MatchString(ddl.SQL)
}

func (s *stage) ddl(ctx context.Context, ddl *change.DDL) (keep bool, err error) {
	var w codec.Writer
	w.Str(ddl.Kind)
	for _, name := range [...]schema.Name{ddl.Name, ddl.RenamedFrom, ddl.Origin} {
		w.Name(name.Schema, name.Table)
	}
	w.Str(strings.ToValidUTF8(ddl.SQL, "\uFFFD"))
	g, err := s.take(ctx)
	if err != nil {
		return false, err
	}
	defer s.giveBack(g)
	reply, err := g.ask(ctx, entryDDL, w, 0)
	if err != nil {
		return false, err
	}
	return readDDL(&reply, ddl)
}

func readDDL(r *codec.Reader, ddl *change.DDL) (keep bool, err error) {
	keep = r.Bool()
	name, former := schema.Name{Schema: r.Str(), Table: r.Str()}, schema.Name{Schema: r.Str(), Table: r.Str()}
	if err := finish(r); err != nil {
		return false, err
	}
	if !mayBecome(ddl.Name, name) || !mayBecome(ddl.RenamedFrom, former) {
		return false, guestErrorf("it gave a DDL statement a name that is empty, too long or uncalled for")
	}
	ddl.Name, ddl.RenamedFrom = name, former
	return keep, nil
}

// mayBecome lets a table become only a table, a database a database, and no name no name.
func mayBecome(was, is schema.Name) bool {
	same := func(was, is string) bool { return was == is || was != "" && validName(is) }
	return same(was.Schema, is.Schema) && same(was.Table, is.Table)
}
