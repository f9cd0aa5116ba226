package sinks

import (
	"errors"
	"os"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
)

// These are about what happens while a sink is not looking.

// pacedCopy makes a copy of 200 rows last two seconds.
const pacedCopy = "snapshot: {rows_per_second: 100}"

func (r *rig) awaitCopyOf(table string) {
	r.awaitStatus("copy", "the middle of a copy", func(s mirror.Status) bool { return s.Copy != nil && s.Copy.Table.Table == table && s.Copy.Rows > 0 })
}

// awaitFinal requires the target to be equal once no copy is left, and so after its sweep.
func (r *rig) awaitFinal(what string) {
	r.t.Helper()
	r.awaitFollowing()
	r.awaitEqual(what)
}

// reload waits until new lines are in force, which must change the chain.
func (r *rig) reload(lines ...string) {
	r.t.Helper()
	before, err := r.instance()
	check(r.t, err)
	r.define(lines...)
	r.await("the reload", func() error {
		if s, err := r.instance(); err != nil || s.Chain == before.Chain {
			return errors.Join(err, errors.New("the former chain is in force"))
		}
		return nil
	})
}

func keepsRowsThatCameBehindAnInterruptedCopy(r *rig) {
	r.exec("CREATE TABLE book (id INT PRIMARY KEY, n INT); INSERT book SELECT i, i FROM " + numbers(200))
	r.begin(r.sink())
	r.awaitFinal("the first copy")
	r.reload(r.sink(), pacedCopy, "original_sql: true")
	r.command("sink", "recopy", "copy")
	r.awaitCopyOf("book")
	r.command("sink", "pause", "copy")
	r.exec("INSERT book VALUES (0, 0)")
	r.awaitStatus("copy", "the row to wait in the stream", func(s mirror.Status) bool { return s.LagSeconds > 0 })
	r.command("sink", "resume", "copy")
	r.awaitFinal("the second copy")
}

func sweepsWhatAPartialImageCouldNotDelete(r *rig) {
	r.exec("CREATE TABLE a (id INT PRIMARY KEY, n INT); INSERT a SELECT i, i FROM " + numbers(200) + "; CREATE TABLE b LIKE a; INSERT b VALUES (1, 1)")
	r.expect = func(tables []*table) []*table { named(tables, "b").shape.Key = []int{1}; return tables }
	r.begin(r.sink("mappings: [{table: "+r.name+".b, key: [n]}]"), pacedCopy)
	r.awaitCopyOf("a")
	r.exec("SET binlog_row_image = MINIMAL; INSERT b VALUES (3, 3); DELETE FROM b WHERE id = 3")
	r.awaitFinal("the copies")
}

func getsChangesThatWereWithheldMeanwhile(r *rig) {
	const filter = `plugins: [{use: filter, with: {where: 'after.n < 5'}}]`
	withhold := func(row string) {
		before, err := r.instance()
		check(r.t, err)
		r.exec("INSERT book VALUES " + row)
		r.await("the row to be read", func() error {
			if s, err := r.instance(); err != nil || s.Plugins[0].Counters.Rows == 0 || s.Totals.RowsRead == before.Totals.RowsRead {
				return errors.Join(err, errors.New("it was not"))
			}
			return nil
		})
	}
	r.exec("CREATE TABLE book (id INT PRIMARY KEY, n INT); INSERT book VALUES (1, 1)")
	r.begin(r.sink())
	r.awaitFinal("the first copy")

	r.command("sink", "pause", "copy")
	r.reload(r.sink(), filter)
	withhold("(2, 9)")
	r.awaitStatus("copy", "a copy to wait", func(s mirror.Status) bool { return s.TablesToCopy == 1 })
	r.reload(r.sink())
	r.command("sink", "resume", "copy")
	r.awaitFinal("a pause")

	r.reload(filter)
	withhold("(3, 9)")
	r.reload(r.sink())
	r.awaitFinal("a removal")
}

func refusesAFormerTargetThatHasGainedData(r *rig) {
	dir, err := os.MkdirTemp("", "sluice-target-")
	check(r.t, err)
	defer os.RemoveAll(dir)
	second, err := r.kind.Start(dir)
	check(r.t, err)
	defer second.Close()
	first := r.target
	r.exec("CREATE TABLE book (id INT PRIMARY KEY, n INT)")
	r.begin(r.sink())
	r.awaitFinal("the first target")

	r.target = second
	r.define(r.sink())
	r.step("CREATE TABLE author LIKE book; INSERT author VALUES (1, 1)")
	rows := []targets.Row{{"id": new("77"), "n": new("77")}}
	check(r.t, first.Load(r.t.Context(), named(r.expected(), "author").shape, func() (next []targets.Row) { next, rows = rows, nil; return next }))
	r.target = first
	r.define(r.sink())
	r.awaitHalt("take_over", ".author")
}

func haltsOnRoutedRowsUntilItHasItsOwnOutput(r *rig) {
	const route = `plugins: [{use: route, with: {copy: ['audit.{table}']}}]`
	r.exec("CREATE TABLE book (id INT PRIMARY KEY)")
	r.begin(r.sink(), route)
	r.awaitFollowing()
	r.exec("INSERT book VALUES (1)")
	r.awaitHalt(".book", "other subjects")
	r.define(r.sink("output: own"), "outputs: [{"+route+"}, {prefix: own}]")
	r.awaitFinal("another output")
	r.step("INSERT book VALUES (2)")
}
