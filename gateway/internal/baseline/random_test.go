package baseline_test

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/testbed/sqlgen"
	"github.com/sluice-cdc/sluice/schema"
)

func setting(t *testing.T, name, fallback string) int {
	return must(strconv.Atoi(cmp.Or(os.Getenv(name), fallback)))(t)
}

// SLUICE_TEST_STATEMENTS and SLUICE_TEST_SEED make a longer run, or another.
func TestRandomDDLIsTrackedAsTheServerHasIt(t *testing.T) {
	statements, seed := setting(t, "SLUICE_TEST_STATEMENTS", "400"), uint64(setting(t, "SLUICE_TEST_SEED", "1"))
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			f := newFollower(t, mysqld.Options{Version: version, NoGTID: version == "5.7"})
			f.runRandom(sqlgen.Options{Seed: seed, DDLPercent: 50}, statements)
		})
	}
}

func TestRandomDDLWithLowerCaseTableNames(t *testing.T) {
	f := newFollower(t, mysqld.Options{Args: []string{"--lower-case-table-names=1"}})
	f.runRandom(sqlgen.Options{Seed: 2, DDLPercent: 85}, 150)
}

// runRandom goes on until the server has accepted so many statements. After a fault it takes a new baseline.
func (f *follower) runRandom(options sqlgen.Options, statements int) {
	t := f.t
	f.baselineEvery = 4
	generator := must(sqlgen.New(t.Context(), f.server.DB(), options))(t)
	defer generator.Close()
	var faults, ddl, refusedDML, gaveUp int
	var reported string
	for accepted := 0; accepted < statements && faults < 25; {
		before := f.catalog
		step := must(generator.Step(t.Context()))(t)
		if step.Refusal == nil {
			accepted++
		}
		if f.catchUp(); step.DDL && len(f.logged) > 0 {
			ddl++
			gaveUp += f.resyncForeseen(before)
			f.compareAfter(before, generator.Databases())
		} else if !step.DDL && step.Refusal != nil {
			refusedDML++
		}
		if len(f.problems) > 0 && f.problems[0] != reported {
			reported = f.problems[0]
			faults++
			t.Errorf("after %s\n%s\nbefore: %s", strings.Join(f.logged, "\n"), strings.Join(f.problems, "\n"), f.describeBefore(before))
			f.catalog = must(baseline.Load(t.Context(), f.conn))(t)
			for table := range f.catalog.Tables() {
				keepImplicit(table, before.Table(table.Name))
			}
		}
		f.problems = nil
	}
	t.Logf("%d DDL statements logged, %d left a table unknown as documented; %d table maps checked; %d DML refused", ddl, gaveUp, f.tableMaps, refusedDML)
	if faults == 0 && (ddl < statements/5 || f.tableMaps == 0 || refusedDML > statements/10) {
		t.Error("too few statements were valid for the run to mean much")
	}
}

// resyncForeseen mends the tables that became unknown for a reason that docs/schema.md lists.
func (f *follower) resyncForeseen(before *schema.Catalog) (count int) {
	for table := range f.catalog.Tables() {
		if strings.Contains(table.Unknown, "label") {
			count++
			loaded := must(baseline.LoadTable(f.t.Context(), f.conn, f.catalog, table.Name))(f.t)
			keepImplicit(loaded, before.Table(table.Name))
			f.catalog = f.catalog.With([]schema.Change{{Name: table.Name, Table: loaded}})
		}
	}
	return count
}

// keepImplicit restores what no server shows: which indexes were made for a foreign key.
func keepImplicit(loaded, old *schema.Table) {
	for i, index := range loaded.Indexes {
		loaded.Indexes[i].Implicit = old != nil && slices.ContainsFunc(old.Indexes, func(o schema.Index) bool { return o.Implicit && o.Name == index.Name })
	}
}

func (f *follower) compareAfter(before *schema.Catalog, databases []string) {
	for _, database := range databases {
		if !strings.Contains(strings.ToLower(strings.Join(f.logged, "")), strings.ToLower(database)) {
			continue
		}
		for _, name := range f.compareNames(database) {
			// A statement that the catalog took for idle may have changed any table.
			table := f.catalog.Table(name)
			if table != nil && (len(f.changed) == 0 || table != before.Table(name)) {
				f.compareTable(name)
			}
		}
	}
}

func (f *follower) describeBefore(before *schema.Catalog) (text string) {
	for _, name := range slices.Compact(f.changed) {
		if table := before.Table(name); table != nil {
			text += summary(table)
		}
	}
	return text
}

func summary(table *schema.Table) string {
	text := table.Engine + " " + table.Charset
	for _, c := range table.Columns {
		text += fmt.Sprintf(", %s %.14s %s%s", c.Name, c.Type, c.Charset, when(!c.Nullable, "!"))
	}
	for _, index := range table.Indexes {
		text += fmt.Sprint("; ", index.Name, when(index.Unique, " unique"), when(index.Hash, " hash"), when(index.Implicit, " implicit"), index.Parts)
	}
	return text
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}
