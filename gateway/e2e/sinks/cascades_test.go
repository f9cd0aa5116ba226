package sinks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/cascade"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/mirror"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// awaitKeys waits until so many foreign keys are followed.
func (r *rig) awaitKeys(count uint64) {
	r.t.Helper()
	r.await("the foreign keys to be followed", func() error {
		s, err := r.instance()
		if err == nil && (len(s.Sources) == 0 || s.Sources[0].Cascades == nil || status.CountKeys(s.Sources[0].Cascades.Keys, cascade.Followed) != count) {
			err = errors.New("they are not")
		}
		return err
	})
}

// withoutCopy requires that the sink follows some steps by their changes alone.
func (r *rig) withoutCopy(steps ...string) {
	r.t.Helper()
	before := r.awaitFollowing().Counters.Copied
	for _, statements := range steps {
		r.step(statements)
		if copied := r.awaitFollowing().Counters.Copied - before; copied > 0 {
			r.t.Fatalf("%d rows were copied after %s", copied, statements)
		}
	}
}

const cascading = " ON DELETE CASCADE ON UPDATE CASCADE"

func followsCascades(r *rig) {
	r.provide("customer", "sale", "line", "review", "visit", "card")
	r.exec(`CREATE TABLE customer (id INT PRIMARY KEY, name VARCHAR(9));
		CREATE TABLE sale (id INT PRIMARY KEY, customer INT, total DECIMAL(6,2), FOREIGN KEY (customer) REFERENCES customer (id)` + cascading + `);
		CREATE TABLE line (sale INT, n INT, title TEXT, PRIMARY KEY (sale, n), FOREIGN KEY (sale) REFERENCES sale (id)` + cascading + `);
		CREATE TABLE review (id INT PRIMARY KEY, customer INT, body TEXT, FOREIGN KEY (customer) REFERENCES customer (id) ON DELETE SET NULL ON UPDATE SET NULL);
		CREATE TABLE visit (customer INT, page VARCHAR(9), FOREIGN KEY (customer) REFERENCES customer (id)` + cascading + `);
		CREATE TABLE card (id INT PRIMARY KEY, code INT NOT NULL, customer INT, FOREIGN KEY (customer) REFERENCES customer (id)` + cascading + `);
		INSERT customer SELECT i, CONCAT('c', i) FROM ` + numbers(9) + `;
		INSERT sale SELECT i, 1 + i % 9, i / 4 FROM ` + numbers(30) + `;
		INSERT line SELECT id, i, CONCAT('书 ', id) FROM sale, ` + numbers(2) + `;
		INSERT review SELECT id, customer, CONCAT('about ', id) FROM sale;
		INSERT visit SELECT customer, 'home' FROM sale;
		INSERT card VALUES (1, 80, 8), (2, 90, 9)`)
	r.expect = func(tables []*table) []*table { named(tables, "card").shape.Key = []int{1}; return tables }
	r.begin(r.sink("mappings: [{table: " + r.name + ".card, key: [code]}]"))
	r.awaitEqual("the first copy")
	r.awaitKeys(5)
	r.withoutCopy(
		"DELETE FROM customer WHERE id = 1",
		"UPDATE customer SET id = 20 WHERE id = 2; UPDATE sale SET id = id + 100 WHERE id < 8",
		// Each change needs what the one before it left, and the source has moved on from all of them.
		`BEGIN; UPDATE sale SET id = 200 WHERE id = 11; UPDATE sale SET id = 11 WHERE id = 12; UPDATE line SET title = 'moved' WHERE sale = 11;
		UPDATE sale SET id = 12 WHERE id = 200; REPLACE customer VALUES (5, 'again'); INSERT sale VALUES (13, 5, 1); COMMIT`,
		"DELETE FROM customer WHERE id = 8; UPDATE customer SET id = 90 WHERE id = 9",
	)
}

// The parent is not captured, and the children are merged, partitioned by what the cascades change, and being copied.
func followsCascadesIntoShardsDuringACopy(r *rig) {
	r.provide("line")
	const columns = " (sale INT, n INT, note INT, title TEXT, PRIMARY KEY (sale, n), FOREIGN KEY (sale) REFERENCES parents.sale (id)" + cascading +
		", FOREIGN KEY (note) REFERENCES parents.note (id) ON DELETE SET NULL);"
	r.exec(`CREATE DATABASE parents; CREATE TABLE parents.sale (id INT PRIMARY KEY); CREATE TABLE parents.note LIKE parents.sale;
		INSERT parents.sale SELECT i FROM ` + numbers(100) + `; INSERT parents.note SELECT * FROM parents.sale;
		CREATE TABLE line_1` + columns + `CREATE TABLE line_2` + columns + `
		INSERT line_1 SELECT id, 1, id, CONCAT('one ', id) FROM parents.sale; INSERT line_2 SELECT id, 1, id, CONCAT('two ', id) FROM parents.sale`)
	r.expect = func(shards []*table) []*table {
		merged := &table{shape: &abi.Table{Schema: r.name, Name: "line", Key: []int{0, 1, 4}}}
		merged.shape.Columns = append(shards[0].shape.Columns, abi.Column{Name: "_shard", Type: "varchar(512)", Kind: abi.Text})
		for _, t := range shards {
			for _, row := range t.rows {
				row["_shard"] = fold.Text(r.name + "/" + t.name().String())
				merged.rows = append(merged.rows, row)
			}
		}
		return []*table{merged}
	}
	lines := []string{r.sink(), "outputs: [{partition: {count: 4}}]", `plugins: [{use: merge, with: {tables: '.*\.line_\d', into: ` + r.name + `.line}}]`}
	r.begin(lines...)
	r.awaitEqual("the first copy")
	r.awaitKeys(4)
	// Rows move from behind the copy to ahead of it, and back.
	changes := func(low, high int) string {
		return fmt.Sprintf(`DELETE FROM parents.note WHERE id IN (%d, %d); DELETE FROM parents.sale WHERE id IN (%[1]d + 1, %[2]d + 1);
			UPDATE parents.sale SET id = id + 1000 WHERE id = %[1]d + 2; UPDATE parents.sale SET id = -id WHERE id = %[2]d + 2`, low, high)
	}
	r.step(changes(1, 90))
	r.reload(append(lines, pacedCopy, "original_sql: true")...)
	r.command("sink", "recopy", "copy")
	r.awaitCopyOf("line")
	r.step(changes(5, 95))
}

// beginMissing keeps the index from being built, with a large link that is not captured, and misses a first cascade.
// It returns the statement of another miss, which the stream will not tell of.
func (r *rig) beginMissing(rows int) string {
	r.provide("line")
	r.exec(strings.ReplaceAll(`CREATE DATABASE UP; CREATE TABLE UP.customer (id INT PRIMARY KEY); INSERT UP.customer SELECT i FROM `+numbers(200)+`;
		CREATE TABLE UP.sale (id INT PRIMARY KEY, customer INT, FOREIGN KEY (customer) REFERENCES UP.customer (id) ON DELETE CASCADE);
		INSERT UP.sale SELECT id + 200 * (i - 1), id FROM UP.customer, `+numbers(100)+`;
		CREATE TABLE line (id INT PRIMARY KEY, sale INT, FOREIGN KEY (sale) REFERENCES UP.sale (id) ON DELETE CASCADE);
		INSERT line SELECT i, i FROM `+numbers(rows), "UP", r.name+"_up"))
	r.begin(r.sink(), pacedCopy)
	r.awaitEqual("the first copy")
	r.exec("DELETE FROM " + r.name + "_up.customer WHERE id = 1")
	return "DELETE FROM " + r.name + "_up.customer WHERE id = 2"
}

func copiesAfterMissedCascadesThroughACrash(r *rig) {
	untold := r.beginMissing(5)
	r.awaitEqual("the first miss")
	r.exec(untold)
	r.Kill()
	r.begin(r.sink())
	r.awaitEqual("the second miss")
}

func copiesAgainIfAMissedCascadeWasBehindItsCopy(r *rig) {
	untold := r.beginMissing(150)
	r.awaitStatus("copy", "the middle of a copy", func(s mirror.Status) bool { return s.Copy != nil && s.Copy.Rows > 0 })
	r.command("sink", "pause", "copy")
	r.exec(untold)
	r.define(r.sink())
	r.await("the snapshot", func() error {
		var all []snapshot.Status
		if err := r.API("/instances/"+r.name+"/snapshots", &all); err != nil || !slices.ContainsFunc(all, snapshot.Status.Over) {
			return errors.Join(err, errors.New("it has not ended"))
		}
		return nil
	})
	r.command("sink", "resume", "copy")
	r.awaitFinal("the second miss")
}
