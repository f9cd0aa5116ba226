package sqldb

import (
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

// filledShadow prepares the shadow of a shape, and puts a row with the key 1 there.
func (r *rig) filledShadow(shape sink.Table) *sink.Table {
	shape.Shadow = true
	r.write(put(r.ready(&shape), "1"))
	return &shape
}

// limited connects with a new login that has only one grant.
func (r *rig) limited(grant string) sink.Transactional {
	r.exec(r.pick("CREATE USER $s IDENTIFIED BY 'pw'; GRANT SELECT, INSERT, UPDATE ON _sluice.* TO $s", "CREATE USER $s PASSWORD 'pw'"))
	r.exec("GRANT " + grant + " TO $s")
	return r.again()
}

func (r *rig) again() sink.Transactional {
	return r.connect(func(o *sink.Options) { o.User, o.Password = r.schema, "pw" })
}

func TestATablePutInPlaceOfAnOwnOneIsLeftAlone(t *testing.T) {
	onEach(t, func(r *rig) {
		table := r.ready(r.shape("t", 1, "id|int"))
		shadow := r.filledShadow(*table)
		r.exec("DROP TABLE $s.t; CREATE TABLE $s.t (id TEXT, mine INT); INSERT INTO $s.t VALUES ('a', 7)")
		if layout, err := r.Inspect(r.Context(), table); err != nil || layout != (sink.Layout{Exists: true, Foreign: true}) {
			r.Fatal(layout, err)
		}
		if r.Prepare(r.Context(), table) == nil {
			r.Fatal("the table was prepared as the sink's own")
		}
		r.halts(r.Transactional.(sink.Rebuilder).Swap(r.Context(), shadow), "was replaced")
		must(r.T, r.Drop(r.Context(), table))
		r.sees("SELECT mine FROM $s.t", "7")
	})
}

func TestATableOfAnotherSinkMustBeTakenOver(t *testing.T) {
	onEach(t, func(r *rig) {
		first, same := r.ready(r.shape("t", 1, "id|int")), theirs(r.shape("t", 1, "id|int"))
		second := func(takeOver bool) sink.Target {
			return r.connect(func(o *sink.Options) { o.Owner, o.TakeOver = "second", takeOver })
		}
		_, err := second(false).Inspect(r.Context(), same)
		r.halts(err, "kept by the sink "+r.schema)
		must(r.T, second(true).Prepare(r.Context(), same))
		_, err = second(false).Inspect(r.Context(), same)
		must(r.T, err)
		_, err = r.Inspect(r.Context(), first)
		r.halts(err, "kept by the sink second")
	})
}

func TestAHiddenTableIsNotTakenForEmpty(t *testing.T) {
	onEach(t, func(r *rig) {
		r.exec("CREATE TABLE $s.t (id INT PRIMARY KEY); INSERT INTO $s.t VALUES (1); CREATE TABLE $s.other (id INT)")
		table, target := theirs(r.shape("t", 1, "id|int")), r.limited("SELECT ON $s.other")
		for _, grant := range []string{r.pick("CREATE ON $s.*", "USAGE ON SCHEMA $s"), "INSERT ON $s.t", "DELETE ON $s.t"} {
			if layout, err := target.Inspect(r.Context(), table); err == nil && !layout.Exists {
				r.Fatal("the table is taken for missing before", grant)
			}
			_, err := target.Occupied(r.Context(), []*sink.Table{table})
			r.halts(err, "GRANT")
			r.exec("GRANT " + grant + " TO $s")
			target = r.again()
		}
	})
}

func TestPostgresHaltsWhereADeleteWouldCascade(t *testing.T) {
	r := onPostgres(t)
	r.exec("CREATE TABLE $s.split (id INT PRIMARY KEY) PARTITION BY RANGE (id); CREATE TABLE $s.part PARTITION OF $s.split DEFAULT")
	for referred, table := range map[string]*sink.Table{"t": r.ready(r.shape("t", 1, "id|int")), "part": theirs(r.shape("split", 1, "id|int"))} {
		for _, action := range []string{"CASCADE", "SET NULL", "SET DEFAULT"} {
			r.exec("CREATE TABLE $s.notes (p INT CONSTRAINT about REFERENCES $s." + referred + " ON DELETE " + action + ")")
			_, err := r.Inspect(t.Context(), table)
			r.halts(err, r.schema+`.notes DROP CONSTRAINT "about"`)
			r.exec("DROP TABLE $s.notes")
		}
		r.ready(table)
	}
}

func TestMySQLKeepsForeignKeysFromFollowingAReplacedTable(t *testing.T) {
	onMySQL(t, func(r *rig) {
		r.write(put(r.ready(r.shape("t", 1, "id|int")), "5"))
		r.exec("CREATE SCHEMA $s_mine; CREATE TABLE $s_mine.notes (p INT, CONSTRAINT about FOREIGN KEY (p) REFERENCES $s.t (id))")
		next := r.shape("t", 1, "id|varchar(9)")
		_, err := r.Inspect(r.Context(), next)
		r.halts(err, "DROP FOREIGN KEY `about`")

		// This login cannot see the key.
		shadow, target := r.filledShadow(*next), r.limited("ALL ON $s.*").(sink.Rebuilder)
		r.halts(target.Swap(r.Context(), shadow), "a foreign key refers to")
		r.exec("INSERT INTO $s_mine.notes VALUES (5); ALTER TABLE $s_mine.notes DROP FOREIGN KEY about")
		must(r.T, target.Swap(r.Context(), shadow))
		r.sees("SELECT id FROM $s.t", "1")
	})
}

func TestMySQLTriggersSeeEachChange(t *testing.T) {
	onMySQL(t, func(r *rig) {
		r.exec("CREATE TABLE $s.t (id INT PRIMARY KEY, v INT); CREATE TABLE $s.log (v INT)")
		r.exec("CREATE TRIGGER $s.note AFTER UPDATE ON $s.t FOR EACH ROW INSERT INTO $s.log VALUES (NEW.v)")
		r.Transactional = r.limited("ALL ON $s.*")
		r.Transactional.(*target).options.Owner += ".limited"
		must(r.T, r.Claim(r.Context(), 1))
		table := r.ready(theirs(r.shape("t", 1, "id|int", "v|int")))
		r.write(put(table, "1", "1"), put(table, "1", "2"), put(table, "1", "3"), del(table, "1"))
		r.sees("SELECT v FROM $s.log", "2", "3")
	})
}

func TestMySQLAsksForAlterAndDropWhereTheyAreNeeded(t *testing.T) {
	onMySQL(t, func(r *rig) {
		r.exec("CREATE TABLE $s.t (id INT PRIMARY KEY)")
		r.limited("SELECT, INSERT, UPDATE, DELETE, CREATE ON $s.*")
		permitted := func(table *sink.Table) error { return r.again().Permitted(r.Context(), []*sink.Table{table}) }
		own, wider := r.shape("own", 1, "id|int"), theirs(r.shape("t", 1, "id|int", "v|int"))
		must(r.T, permitted(theirs(r.shape("t", 1, "id|int"))))
		r.halts(permitted(wider), "run GRANT")
		r.exec("GRANT DROP ON $s.* TO $s")
		r.halts(permitted(own), "run GRANT")
		r.exec("REVOKE DROP ON $s.* FROM $s; GRANT ALTER ON $s.* TO $s")
		must(r.T, permitted(wider))
		r.halts(permitted(own), "run GRANT")
		r.exec("GRANT DROP ON $s.* TO $s")
		must(r.T, permitted(own))
		r.sees("SELECT column_name FROM information_schema.columns WHERE table_schema = '$s'", "id")
	})
}
