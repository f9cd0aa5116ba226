package sinks

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/sqlgen"
	"github.com/sluice-cdc/sluice/schema"
)

// statementsPerRound is how many statements run between two comparisons.
const statementsPerRound = 25

func followsEverydayStatements(r *rig) {
	r.followRandom(sqlgen.Options{Everyday: true, Database: r.name, DDLPercent: 12})
}

// Some of these statements can crash a server, and some make a table or a label unknown by design.
func followsAnyStatement(r *rig) {
	r = r.withOwnSource(r.t, "", "gen|gen_B")
	r.excused = func(t *table) bool {
		var known struct{ Unknown string }
		query := url.Values{"schema": {t.shape.Schema}, "table": {t.shape.Name}}
		if r.API("/instances/"+r.name+"/schema?"+query.Encode(), &known) == nil && known.Unknown != "" {
			r.t.Logf("%v is not compared: %s", t.name(), known.Unknown)
			return true
		}
		for _, name := range []string{t.name().String(), strconv.Quote(t.name().String())} {
			if len(t.rows) > 0 && strings.Contains(r.Log(), `cannot be decoded" instance=`+r.name+" table="+name+" ") {
				r.t.Logf("%v is not compared: the gateway has skipped some of its rows", t.name())
				return true
			}
		}
		// An ENUM's label '' reads the same as a wrong label, so two keys can look alike.
		return len(t.rows) > 0 && slices.ContainsFunc(t.shape.Key, func(i int) bool { return hasEmptyLabel(t.shape.Columns[i].Type) })
	}
	r.followRandom(sqlgen.Options{DDLPercent: 30}, "on_table_error: skip")
}

func hasEmptyLabel(sqlType string) bool {
	return strings.Contains(sqlType, "('',") || strings.Contains(sqlType, ",'',") || strings.HasSuffix(sqlType, ",'')") || strings.HasSuffix(sqlType, "('')")
}

// SLUICE_TEST_STATEMENTS and SLUICE_TEST_SEED choose a longer or another run.
func (r *rig) followRandom(options sqlgen.Options, lines ...string) {
	total, err := strconv.Atoi(cmp.Or(os.Getenv("SLUICE_TEST_STATEMENTS"), "250"))
	check(r.t, err)
	options.Seed, err = strconv.ParseUint(cmp.Or(os.Getenv("SLUICE_TEST_SEED"), "1"), 10, 64)
	check(r.t, err)
	generator, err := sqlgen.New(r.t.Context(), r.db.DB(), options)
	check(r.t, err)
	defer generator.Close()
	for _, database := range generator.Databases() {
		for _, name := range generator.TableNames() {
			r.provideFor(schema.Name{Schema: database, Table: name})
		}
	}
	var history []string
	defer func() {
		if r.t.Failed() {
			r.t.Logf("the DDL of seed %d:\n%s", options.Seed, strings.Join(history, "\n"))
		}
	}()
	for done := 0; done < total; {
		step, err := generator.Step(r.t.Context())
		check(r.t, err)
		if step.Refusal != nil {
			continue
		}
		if done++; step.DDL {
			history = append(history, fmt.Sprintf("%d: %.600s", done, step.SQL))
		}
		if done == statementsPerRound {
			r.begin(append(lines, r.sink())...)
		}
		if done%statementsPerRound == 0 {
			r.awaitEqual(fmt.Sprint(done, " statements"))
		}
	}
}
