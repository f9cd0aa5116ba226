package sinks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
)

func named(tables []*table, name string) *table {
	return tables[slices.IndexFunc(tables, func(t *table) bool { return t.shape.Name == name })]
}

func comesAndGoesByReload(r *rig) {
	r.provide("book", "author")
	r.exec(`CREATE TABLE book (id INT PRIMARY KEY, note VARCHAR(20)); CREATE TABLE author LIKE book;
		INSERT book VALUES (1, 'from before'), (2, 'from before'); INSERT author VALUES (1, 'from before')`)
	r.begin()
	r.exec("INSERT book VALUES (3, 'without a sink')")

	r.define(r.sink(`tables: {include: ['reload\.book']}`))
	r.expect = func(tables []*table) []*table { named(tables, "author").rows = nil; return tables }
	r.awaitEqual("adding the sink")
	r.step("INSERT author VALUES (2, 'not chosen'); DELETE FROM book WHERE id = 3")

	r.define(r.sink())
	r.expect = nil
	r.awaitEqual("choosing another table")

	// The sink that replaces it shows when a change has been delivered.
	r.provide("witness")
	r.define("sinks: {witness: {url: '" + r.target.URL() + `', tables: {include: ['reload\.witness'], optional: ['reload\.witness']}}}`)
	r.await("the sink to go", func() error {
		if s, err := r.instance(); err != nil || len(s.Sinks) != 1 || s.Sinks[0].Name != "witness" {
			return errors.Join(err, fmt.Errorf("the sinks are %+v", s.Sinks))
		}
		return nil
	})
	left := named(r.expected(), "book")
	r.exec("INSERT book VALUES (4, 'too late'); CREATE TABLE witness LIKE book; INSERT witness VALUES (1, 'the end')")
	witness := named(r.expected(), "witness")
	r.await("the other sink", func() error { return r.differs(witness) })
	if err := r.differs(left); err != nil {
		r.t.Errorf("a sink that was removed did not leave its rows as they were: %v", err)
	}

	gateway.Consume(r.t, gateway.Connect(r.t, r.NATS), r.name, "cdc.reload.>", func(m gateway.Message) bool {
		if text := string(m.Data); strings.Contains(text, "from before") || strings.Contains(text, `"op":"snapshot"`) {
			r.t.Errorf("the sink's copy reached a consumer on %s: %s", m.Subject, text)
		}
		return !strings.Contains(string(m.Data), "the end")
	})
}

func refusesOtherDataUntilTakeOver(r *rig) {
	r.provide("book", "book_notes")
	r.exec(`CREATE TABLE book (id INT PRIMARY KEY, note VARCHAR(20)); INSERT book VALUES (1, 'ours'), (2, 'ours')`)
	// Somebody else has rows under the table's name, and under one that begins alike.
	theirs := &table{shape: r.selectTables(r.db)[0].shape, rows: []fold.Row{{"id": "2", "note": fold.Text("theirs")}, {"id": "3", "note": fold.Text("theirs")}}}
	beside := &table{shape: new(*theirs.shape), rows: theirs.rows}
	beside.shape.Name = "book_notes"
	for _, t := range []*table{theirs, beside} {
		rows := []targets.Row{{"id": new("2"), "note": new("theirs")}, {"id": new("3"), "note": new("theirs")}}
		check(r.t, r.target.Load(r.t.Context(), t.shape, func() (next []targets.Row) { next, rows = rows, nil; return next }))
		r.await("the other rows", func() error { return r.differs(t) })
	}
	r.begin(r.sink())
	r.awaitHalt("take_over")
	check(r.t, r.differs(theirs))

	r.define(r.sink("take_over: true"))
	r.awaitFollowing()
	r.awaitEqual("take_over")
	r.step("TRUNCATE book; INSERT book VALUES (4, 'ours')")
	r.step("DROP TABLE book")
	check(r.t, r.differs(beside))
}

const pickyTable = "CREATE TABLE picky (id INT PRIMARY KEY, note VARCHAR(100))"

// preparePicky makes the table picky, whose copy refuses a note that is not a number.
func (r *rig) preparePicky() {
	r.provide("picky")
	err := r.target.Picky(r.t.Context(), r.table("picky"))
	if errors.Is(err, errors.ErrUnsupported) {
		r.t.Skip("this target holds any text")
	}
	check(r.t, err)
	r.exec(pickyTable + "; INSERT picky VALUES (1, '10'), (2, NULL)")
}

func keepsAPreparedTable(r *rig) {
	r.preparePicky()
	r.begin(r.sink())
	r.awaitEqual("the first copy")
	r.step("ALTER TABLE picky ADD stock INT DEFAULT 3; INSERT picky VALUES (3, '30', 4)")
	r.step("TRUNCATE picky; INSERT picky VALUES (4, '40', 5)")
	r.step("DROP TABLE picky")
	r.step(pickyTable + "; INSERT picky VALUES (5, '50')")
	// A table that the sink had made anew would take this.
	r.exec("INSERT picky VALUES (6, 'six')")
	r.awaitHalt("prepared.picky")
}

func handlesRefusedRows(r *rig) {
	r.preparePicky()
	r.begin(r.sink())
	l := r.startLedger()
	r.expect = func(tables []*table) []*table {
		picky := named(tables, "picky")
		picky.rows = slices.DeleteFunc(picky.rows, func(row fold.Row) bool { return row["note"] == fold.Text("words") })
		return tables
	}
	before := named(r.selectTables(r.db), "picky")
	r.exec("INSERT picky VALUES (11, '1'), (4712, 'words'), (13, '3')")
	r.awaitHalt("refusals.picky", "4712")
	if err := r.differs(before); err != nil && r.transactional() {
		r.t.Errorf("a part of the refused transaction is in the target: %v", err)
	}

	r.define(r.sink("on_error: skip"))
	r.awaitStatus("copy", "a skipped row", func(s mirror.Status) bool { return s.Counters.Refused > 0 && s.State == mirror.Following })
	r.exec("INSERT picky VALUES (21, 'words'), (22, '2'), (23, 'words')")
	l.finish()
	if letters := r.command("dead-letters", "list"); strings.Contains(letters, "picky") {
		r.t.Errorf("a skipped row became a dead letter:\n%s", letters)
	}

	// The limit shows when the new settings are in force.
	r.define(r.sink("on_error: dead_letter"), "stream: {max_bytes: 123MiB}")
	r.await("the reload", func() error {
		if s, err := r.instance(); err != nil || s.Stream == nil || s.Stream.MaxBytes != 123<<20 {
			return errors.Join(err, errors.New("the former settings are in force"))
		}
		return nil
	})
	l.resumeWrites()
	l.awaitFlow()
	r.exec("INSERT picky VALUES (31, '1'), (32, 'words'), (33, '3')")
	l.finish()
	r.await("a dead letter", func() error {
		if letters := r.command("dead-letters", "list"); !strings.Contains(letters, "refusals.picky") {
			return errors.New(letters)
		}
		return nil
	})
	r.step("UPDATE picky SET note = '7' WHERE note = 'words'")
}
