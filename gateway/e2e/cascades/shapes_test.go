package cascades

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// shape is tables with their first rows, and changes that cascade through them.
type shape struct{ name, setup, changes string }

const (
	both = " ON DELETE CASCADE ON UPDATE CASCADE"
	null = " ON DELETE SET NULL ON UPDATE SET NULL"

	family = `CREATE TABLE p (id INT PRIMARY KEY, u INT UNIQUE, v INT);
		CREATE TABLE c (id INT PRIMARY KEY, p INT, v INT, FOREIGN KEY (p) REFERENCES p (id)` + both + `);
		CREATE TABLE n (id INT PRIMARY KEY, p INT, v INT, FOREIGN KEY (p) REFERENCES p (id)` + null + `);
		INSERT p VALUES (1,1,0), (2,2,0), (3,3,0), (4,4,0), (5,5,0);
		INSERT c VALUES (10,1,0), (11,1,0), (20,2,0), (21,2,0), (30,3,0), (40,4,0), (50,5,0), (60,NULL,0); INSERT n SELECT * FROM c;`
	chain = family + `CREATE TABLE g (c INT, i INT, PRIMARY KEY (c, i), FOREIGN KEY (c) REFERENCES c (id)` + both + `);
		CREATE TABLE gg (c INT, i INT, j INT, PRIMARY KEY (c, i, j), FOREIGN KEY (c, i) REFERENCES g (c, i)` + both + `);
		INSERT g SELECT id, 1 FROM c UNION SELECT id, 2 FROM c; INSERT gg SELECT c, i, 1 FROM g`
)

// collated refers to a text by spellings that the collation may take for equal. IGNORE leaves out those that it does not.
func collated(name, parent, child string) shape {
	return shape{name, `CREATE TABLE p (id ` + parent + ` PRIMARY KEY);
		CREATE TABLE c (id INT PRIMARY KEY, p ` + child + `, FOREIGN KEY (p) REFERENCES p (id)` + both + `);
		CREATE TABLE n (id INT PRIMARY KEY, p ` + child + `, FOREIGN KEY (p) REFERENCES p (id)` + null + `);
		INSERT IGNORE p VALUES ('e'), ('E'), ('e '), ('é'), ('ss'), ('ß'), ('s'), ('k'), ('k '), ('K'), ('m'), (''), (' ');
		INSERT IGNORE c VALUES (1,'e'), (2,'E'), (3,'e '), (4,'é'), (5,'ss'), (6,'ß'), (7,'s'), (8,'k'), (9,'K'), (10,'k '), (11,'m'), (12,'M'), (13,''), (14,' ');
		INSERT n SELECT * FROM c`,
		`DELETE FROM p WHERE id = 'e'; DELETE FROM p WHERE id = 'ss'; UPDATE p SET id = 'z' WHERE id = 'k'; DELETE FROM p WHERE id = '';
		UPDATE p SET id = 'M' WHERE id = 'm'; UPDATE p SET id = 'z ' WHERE id = 'z'`}
}

// typed has a key of two values of a type.
func typed(name, parent, child, one, other string) shape {
	return shape{name, fmt.Sprintf(`CREATE TABLE p (id %s PRIMARY KEY);
		CREATE TABLE c (id INT, p %s, PRIMARY KEY (p, id), FOREIGN KEY (p) REFERENCES p (id)`+both+`);
		INSERT p VALUES (%[3]s); INSERT c VALUES (1, %[3]s), (2, %[3]s)`, parent, child, one),
		fmt.Sprintf("UPDATE p SET id = %s; INSERT p VALUES (%[2]s); INSERT c VALUES (3, %[2]s); DELETE FROM p ORDER BY id LIMIT 1", other, one)}
}

func tree(name, action, changes string) shape {
	return shape{name, `CREATE TABLE t (id INT PRIMARY KEY, up INT, v INT, FOREIGN KEY (up) REFERENCES t (id) ON DELETE ` + action + `);
		INSERT t VALUES (1,NULL,0), (2,1,0), (3,2,0), (4,3,0), (5,2,0), (9,NULL,0), (8,9,0), (7,8,0), (6,7,0), (10,10,0), (11,10,0),
			(20,NULL,0), (21,20,0), (22,21,0), (30,NULL,0), (31,30,0);
		UPDATE t SET up = 22 WHERE id = 20`, changes}
}

func noPad(db *mysqld.Server) []string {
	switch db.Version {
	case "5.7":
		return nil
	case mysqld.MariaDB:
		return []string{"utf8mb4_unicode_nopad_ci", "utf8mb4_nopad_bin"}
	}
	return []string{"utf8mb4_0900_ai_ci", "utf8mb4_0900_bin"}
}

func collations(db *mysqld.Server) []string {
	return append(noPad(db), "utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_bin", "latin1_swedish_ci")
}

func shapes(db *mysqld.Server) []shape {
	const prune = "DELETE FROM t WHERE id IN (2, 3); DELETE FROM t WHERE id IN (7, 9); DELETE FROM t WHERE id = 10; DELETE FROM t WHERE id = 21; DELETE FROM t WHERE id >= 30"
	all := []shape{
		{"actions", family, `DELETE FROM p WHERE id = 1; UPDATE p SET id = 12 WHERE id = 2; UPDATE p SET v = 1, u = u + 10;
			UPDATE p SET id = id + 1 WHERE id > 3 ORDER BY id DESC; DELETE FROM p WHERE id IN (3, 13)`},
		{"one_transaction", family, `BEGIN; INSERT c VALUES (12,1,0); UPDATE c SET p = 2 WHERE id = 10; UPDATE c SET id = 13, v = 1 WHERE id = 11; DELETE FROM c WHERE id = 20;
			DELETE FROM p WHERE id = 1; INSERT p VALUES (1,1,1); INSERT c VALUES (12,1,1); UPDATE p SET id = 7 WHERE id = 2; DELETE FROM p WHERE id = 7; COMMIT`},
		{"chain", chain, "DELETE FROM p WHERE id = 1; UPDATE p SET id = 12 WHERE id = 2; DELETE FROM p WHERE id IN (3, 12)"},
		{"diamond", family + `CREATE TABLE r (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id)` + both + `);
			CREATE TABLE d (id INT PRIMARY KEY, c INT, r INT, FOREIGN KEY (c) REFERENCES c (id)` + both + `, FOREIGN KEY (r) REFERENCES r (id)` + both + `);
			CREATE TABLE e (id INT PRIMARY KEY, c INT, r INT, FOREIGN KEY (c) REFERENCES c (id)` + null + `, FOREIGN KEY (r) REFERENCES r (id)` + both + `);
			INSERT r VALUES (1,1), (2,2), (3,3); INSERT d VALUES (1,10,1), (2,10,2), (3,20,1), (4,20,2), (5,30,3), (6,40,3); INSERT e SELECT * FROM d`,
			"DELETE FROM p WHERE id = 1; DELETE FROM p WHERE id IN (3, 4)"},
		{"two_keys_to_one_parent", `CREATE TABLE p (id INT PRIMARY KEY);
			CREATE TABLE c (a INT, b INT, PRIMARY KEY (a, b), FOREIGN KEY (a) REFERENCES p (id)` + both + `, FOREIGN KEY (b) REFERENCES p (id)` + both + `);
			INSERT p VALUES (1), (2), (3); INSERT c SELECT x.id, y.id FROM p x, p y WHERE x.id + y.id <> 4`,
			"DELETE FROM p WHERE id = 1; UPDATE p SET id = 7 WHERE id = 2"},
		tree("tree", "CASCADE", prune),
		tree("tree_set_null", "SET NULL", prune),
		tree("tree_set_null_backwards", "SET NULL", "DELETE FROM t WHERE id <> 4 ORDER BY id DESC"),
		{"cycle", `CREATE TABLE a (id INT PRIMARY KEY, b INT); CREATE TABLE b (id INT PRIMARY KEY, a INT, FOREIGN KEY (a) REFERENCES a (id) ON DELETE CASCADE);
			ALTER TABLE a ADD FOREIGN KEY (b) REFERENCES b (id) ON DELETE CASCADE;
			INSERT a VALUES (1,NULL), (2,NULL), (3,NULL), (4,NULL), (5,NULL); INSERT b SELECT id, id FROM a; UPDATE a SET b = ELT(id, 2, 1, 3, 3, 5)`,
			"DELETE FROM a WHERE id = 1; DELETE FROM b WHERE id = 3"},
		{"composite", `CREATE TABLE p (a INT, b VARCHAR(4), PRIMARY KEY (a, b));
			CREATE TABLE c (id INT PRIMARY KEY, y VARCHAR(9), x INT, FOREIGN KEY (x, y) REFERENCES p (a, b)` + both + `);
			CREATE TABLE n (id INT PRIMARY KEY, y VARCHAR(9), x INT, FOREIGN KEY (x, y) REFERENCES p (a, b)` + null + `);
			INSERT p VALUES (1,'1'), (1,'11'), (11,'1'), (2,'x'), (3,'x');
			INSERT c VALUES (1,'1',1), (2,'11',1), (3,'1',11), (4,NULL,1), (5,'11',NULL), (6,'X',2), (7,'x',3); INSERT n SELECT * FROM c`,
			"DELETE FROM p WHERE b = '11'; UPDATE p SET a = 4 WHERE a = 2; UPDATE p SET b = 'y' WHERE a = 3"},
		{"unique", family + `CREATE TABLE k (id INT PRIMARY KEY, u INT, FOREIGN KEY (u) REFERENCES p (u)` + both + `);
			INSERT p VALUES (6,NULL,0); INSERT k VALUES (1,1), (2,2), (3,3), (4,4), (5,NULL)`,
			"DELETE FROM p WHERE id IN (1, 6); UPDATE p SET u = 9 WHERE id = 2; UPDATE p SET u = NULL WHERE id = 3; UPDATE p SET id = 8 WHERE id = 4; UPDATE p SET u = 7 WHERE id = 3"},
		{"not_unique", `CREATE TABLE p (id INT PRIMARY KEY, g INT, KEY (g)); CREATE TABLE c (id INT PRIMARY KEY, g INT, FOREIGN KEY (g) REFERENCES p (g)` + both + `);
			INSERT p VALUES (1,1), (2,1), (3,2), (4,2), (5,3), (6,4); INSERT c SELECT * FROM p`,
			"DELETE FROM p WHERE id = 1; UPDATE p SET g = 3 WHERE id = 3; UPDATE p SET g = g + 1 WHERE id > 4"},
		{"keyless", family + `CREATE TABLE k (p INT, v TEXT, FOREIGN KEY (p) REFERENCES p (id)` + both + `); CREATE TABLE kn (p INT, v TEXT, FOREIGN KEY (p) REFERENCES p (id)` + null + `);
			INSERT k VALUES (1,'twin'), (1,'twin'), (1,'twin'), (1,'TWIN'), (1,NULL), (2,'twin'), (2,'twin'), (3,'twin'); INSERT kn SELECT * FROM k`,
			`DELETE FROM k WHERE p = 1 LIMIT 1; UPDATE k SET v = 'one' WHERE p = 2 LIMIT 1; INSERT k VALUES (3,'twin');
			DELETE FROM p WHERE id = 1; UPDATE p SET id = id + 10 WHERE id < 4; DELETE FROM p WHERE id = 13`},
		{"replace", family, "REPLACE p VALUES (1,1,1); REPLACE p VALUES (2,3,1); REPLACE p VALUES (9,4,1); REPLACE c VALUES (50,1,1); DELETE FROM p WHERE id = 5"},
		{"replace_one_key", `CREATE TABLE p (id INT PRIMARY KEY, v INT); CREATE TABLE c (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES p (id)` + both + `);
			INSERT p VALUES (1,0), (2,0), (3,0); INSERT c VALUES (1,1), (2,2), (3,3)`, "REPLACE p VALUES (1,1); REPLACE p VALUES (2,0)"},
		{"upsert", family, "INSERT p VALUES (1,1,1) ON DUPLICATE KEY UPDATE v = 1; INSERT p VALUES (2,2,1), (7,3,1) ON DUPLICATE KEY UPDATE id = id + 10"},
		{"several_tables", family, `DELETE p, n FROM p JOIN n ON n.id = 60 WHERE p.id = 1; DELETE c, p FROM c STRAIGHT_JOIN p ON c.p = p.id WHERE c.id = 20;
			DELETE p, c FROM p STRAIGHT_JOIN c ON c.p = p.id WHERE p.id = 3; UPDATE p, c SET p.id = 14, c.v = 1 WHERE p.id = 4 AND c.id = 50`},
		{"triggers", family + `CREATE TABLE log (id INT PRIMARY KEY);
			CREATE TRIGGER rescue BEFORE DELETE ON p FOR EACH ROW UPDATE c SET p = NULL WHERE id = OLD.id * 10;
			CREATE TRIGGER refill AFTER DELETE ON p FOR EACH ROW INSERT c VALUES (OLD.id * 10 + 1, NULL, 1);
			CREATE TRIGGER remove AFTER INSERT ON log FOR EACH ROW DELETE FROM p WHERE id = NEW.id`, "DELETE FROM p WHERE id = 1; INSERT log VALUES (2), (3)"},
		// The change to a MyISAM table makes the server log what is rolled back.
		{"savepoints", family + "CREATE TABLE m (id INT) ENGINE = MyISAM", `BEGIN; INSERT m VALUES (1); DELETE FROM p WHERE id = 1; SAVEPOINT s; DELETE FROM p WHERE id = 2; UPDATE c SET p = 4 WHERE id = 30;
			ROLLBACK TO s; DELETE FROM p WHERE id = 4; COMMIT; BEGIN; DELETE FROM p; ROLLBACK; DELETE FROM p WHERE id = 2`},
		{"xa", family, `XA START 'a'; DELETE FROM p WHERE id = 1; XA END 'a'; XA PREPARE 'a'; XA COMMIT 'a';
			XA START 'b'; DELETE FROM p WHERE id = 2; UPDATE c SET p = 4 WHERE id = 30; XA END 'b'; XA PREPARE 'b'; XA ROLLBACK 'b';
			XA START 'c'; DELETE FROM p WHERE id = 4; XA END 'c'; XA COMMIT 'c' ONE PHASE; DELETE FROM p WHERE id = 2`},
		{"unchecked", family, `BEGIN; SET foreign_key_checks = 0; DELETE FROM p WHERE id = 1; UPDATE p SET id = 12 WHERE id = 2; INSERT c VALUES (70,7,0);
			SET foreign_key_checks = 1; DELETE FROM p WHERE id IN (3, 12); COMMIT; INSERT p VALUES (1,1,1), (7,7,1); DELETE FROM p WHERE id IN (1, 7)`},
		{"minimal", family, `SET binlog_row_image = MINIMAL; UPDATE c SET v = 1; UPDATE c SET p = 2 WHERE id = 10; UPDATE c SET id = 31 WHERE id = 30; DELETE FROM c WHERE id = 20;
			DELETE FROM p WHERE id = 2; UPDATE p SET id = 13 WHERE id = 3; UPDATE p SET v = 1; DELETE FROM p WHERE id = 1`},
		{"minimal_defaults", family + `CREATE TABLE k (id INT PRIMARY KEY, p INT DEFAULT 1, q INT DEFAULT NULL, FOREIGN KEY (p) REFERENCES p (id)` + both + `,
			FOREIGN KEY (q) REFERENCES p (id)` + both + `); ALTER TABLE k ALTER p DROP DEFAULT; ALTER TABLE k ALTER p SET DEFAULT NULL`,
			"SET binlog_row_image = MINIMAL; INSERT k (id, p) VALUES (1,1), (2,2); INSERT k (id, q) VALUES (3,1), (4,2); DELETE FROM p WHERE id = 1; UPDATE k SET p = 3, q = 3"},
		{"minimal_unique", family + `CREATE TABLE k (id INT PRIMARY KEY, u INT, FOREIGN KEY (u) REFERENCES p (u)` + both + `); INSERT k VALUES (1,1), (2,2), (3,3)`,
			"SET binlog_row_image = MINIMAL; DELETE FROM p WHERE id = 1; UPDATE p SET u = 9 WHERE id = 2; UPDATE p SET id = 8 WHERE id = 3; DELETE FROM p WHERE id = 8"},
		{"uncaptured", `CREATE TABLE hidden (id INT PRIMARY KEY); CREATE TABLE hidden_link (id INT PRIMARY KEY, p INT UNIQUE, FOREIGN KEY (p) REFERENCES hidden (id)` + both + `);
			CREATE TABLE c (id INT PRIMARY KEY, link INT, FOREIGN KEY (link) REFERENCES hidden_link (id)` + both + `);
			CREATE TABLE k (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES hidden_link (p)` + both + `);
			INSERT hidden VALUES (1), (2), (3), (4); INSERT hidden_link VALUES (1,1), (2,2), (3,3); INSERT c VALUES (1,1), (2,1), (3,2), (4,3); INSERT k SELECT * FROM c`,
			"DELETE FROM hidden WHERE id = 1; UPDATE hidden SET id = 5 WHERE id = 2; UPDATE hidden_link SET p = 4 WHERE id = 3; DELETE FROM hidden WHERE id IN (3, 4)"},
		collated("char", "CHAR(4) COLLATE utf8mb4_general_ci", "CHAR(6) COLLATE utf8mb4_general_ci"),
		collated("char_to_varchar", "VARCHAR(4) COLLATE utf8mb4_general_ci", "CHAR(6) COLLATE utf8mb4_general_ci"),
		collated("varbinary", "VARBINARY(4)", "VARBINARY(6)"),
		typed("bigint", "BIGINT UNSIGNED", "BIGINT UNSIGNED", "18446744073709551615", "0"),
		typed("decimal", "DECIMAL(6,2)", "DECIMAL(6,2)", "-1.5", "0"),
		typed("datetime", "DATETIME(3)", "DATETIME(3)", "'2026-01-02 03:04:05.6'", "'1999-12-31'"),
		typed("binary", "BINARY(4)", "BINARY(4)", "X'FF00'", "X'00'"),
		typed("enum", "ENUM('x', 'y')", "ENUM('x', 'y')", "'y'", "'x'"),
	}
	if !logsCascades(db) { // MySQL 9.6 refuses the first, and logs rows of the second twice
		all = append(all, shape{"chain_of_updates", chain, "UPDATE c SET id = id + 100 WHERE p = 2; DELETE FROM p WHERE id = 2; UPDATE c SET id = 31 WHERE id = 30"},
			shape{"several_tables_keyless", `CREATE TABLE p (id INT PRIMARY KEY); CREATE TABLE k (p INT, v INT, FOREIGN KEY (p) REFERENCES p (id)` + both + `);
				INSERT p VALUES (1), (2), (3); INSERT k VALUES (1,0), (1,0), (1,1), (2,0), (2,0), (2,1), (3,0)`,
				"DELETE k, p FROM k STRAIGHT_JOIN p ON k.p = p.id WHERE p.id = 1 AND v = 0; DELETE p, k FROM p STRAIGHT_JOIN k ON k.p = p.id WHERE p.id = 2 AND v = 0"})
	}
	for _, collation := range collations(db) {
		all = append(all, collated(collation, "VARCHAR(4) COLLATE "+collation, "VARCHAR(6) COLLATE "+collation))
	}
	return all
}

// A shape is indexed from the binlog, or by reading rows that are older than the instance. The longer run tries both with each.
func TestShapesFoldWithoutAMiss(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		type run struct {
			shape
			session
			fold    *fold.Fold
			refusal error
		}
		var runs []run
		setUp := func(age string) {
			for i, s := range shapes(db) {
				if !testAll() && (i%2 == 0) != (age == "old_") {
					continue
				}
				s.name = age + s.name
				one := run{s, newDatabase(t, db, "shape_"+s.name), fold.New(t, db), nil}
				one.exec(s.setup)
				one.fold.Ignore = func(_, table string) bool { return strings.HasPrefix(table, "hidden") }
				one.fold.StaleDeletes = logsCascades(db)
				if runs = append(runs, one); age == "old_" {
					check(t, one.fold.Seed("shape_"+s.name))
				}
			}
		}
		setUp("old_")
		r := newRig(t, db, "shape_", "")
		r.databases = "shape_.*"
		r.begin()
		setUp("new_")
		r.awaitFollowed()
		for i, one := range runs {
			runs[i].refusal = one.try(one.changes)
		}
		messages := r.news("cdc.shop")
		for _, one := range runs {
			t.Run(one.name, func(t *testing.T) {
				check(t, one.refusal)
				for _, m := range messages {
					if m.Schema == "shape_"+one.name && m.Op != "ddl" {
						apply(t, one.fold, m)
					}
				}
				check(t, one.fold.Compare("shape_"+one.name))
				requireWorkedOut(t, db, "rows that were worked out", one.fold.Cascaded)
			})
		}
	})
}
