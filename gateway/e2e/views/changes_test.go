package views

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

const (
	shop = `CREATE TABLE role (id INT PRIMARY KEY, role_name VARCHAR(20), remark INT);
		CREATE TABLE user (id INT PRIMARY KEY, name VARCHAR(20), role_id INT, active INT DEFAULT 1, visits INT, KEY (role_id));
		CREATE TABLE label (id INT PRIMARY KEY, user_id INT, label VARCHAR(200), weight INT, KEY (user_id));
		INSERT role (id, role_name) VALUES (1, 'admin'), (2, 'guest');
		INSERT user (id, name, role_id) VALUES (1, 'Ann', 1), (2, 'Bo', 2), (3, 'Cy', 2), (4, 'Di', NULL);
		INSERT label (id, user_id, label) VALUES (1, 1, 'a'), (2, 1, 'b'), (3, 2, 'c');`
	userDoc = `SELECT a.id, a.name, b.role_name, c.labels FROM db.user a
		LEFT JOIN db.role b ON b.id = a.role_id
		LEFT JOIN (SELECT user_id, GROUP_CONCAT(label ORDER BY id DESC SEPARATOR ';') AS labels
		           FROM db.label GROUP BY user_id) c ON c.user_id = a.id`
)

func doc(sql string) map[string]definition {
	return map[string]definition{"doc": {SQL: sql, Key: []string{"id"}}}
}

// requireNews runs statements, and requires that the view doc names just these rows: "-id" for a delete, and "id name role_name labels" for an update.
func (r *rig) requireNews(statements string, want ...string) {
	r.t.Helper()
	got := map[string]bool{}
	r.watch = func(m message) {
		for _, row := range m.Rows {
			if m.Table == "doc" && m.Op == "delete" {
				got["-"+string(row.Before["id"])] = true
			} else if m.Table == "doc" {
				got[strings.ReplaceAll(fmt.Sprintf("%s %s %s %s", row.After["id"], row.After["name"], row.After["role_name"], row.After["labels"]), `"`, "")] = true
			}
		}
	}
	r.step(statements)
	if r.watch = nil; !slices.Equal(slices.Sorted(maps.Keys(got)), want) {
		r.t.Errorf("after %s, the view names %v and not %q", statements, got, want)
	}
}

func TestADocumentFollowsEachOfItsTables(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		r := newRig(t, db, "example", shop+numbers(200), doc(userDoc+" WHERE a.active"))
		r.begin()
		r.requireNews("UPDATE role SET role_name = 'visitor' WHERE id = 2", "2 Bo visitor c", "3 Cy visitor null")
		r.requireNews("INSERT label (id, user_id, label) VALUES (4, 1, 'd')", "1 Ann admin d;b;a")
		r.requireNews("UPDATE label SET user_id = 4 WHERE id = 2", "1 Ann admin d;a", "4 Di null b")
		r.requireNews("DELETE FROM label WHERE user_id = 2", "2 Bo visitor null")
		r.requireNews("UPDATE user SET active = 0 WHERE id = 1", "-1")
		r.requireNews("UPDATE user SET active = 1, role_id = 3 WHERE id = 1", "1 Ann null d;a")
		r.requireNews("INSERT role (id, role_name) VALUES (3, 'owner')", "1 Ann owner d;a")
		r.requireNews("UPDATE user SET id = 5 WHERE id = 4", "-4", "5 Di null null")
		r.requireNews("DELETE FROM role WHERE id = 2", "2 Bo null null", "3 Cy null null")
		r.requireNews("DELETE FROM user WHERE id = 3", "-3")

		// This is far past the 1,024 bytes at which MySQL cuts a GROUP_CONCAT by default.
		r.step("INSERT label (id, user_id, label) SELECT 10 + n, 2, REPEAT('x', 199) FROM hidden_numbers")
		if labels := r.replica("doc").rows["{id=2}"]["labels"]; labels != fold.Text(strings.Repeat(";"+strings.Repeat("x", 199), 200)[1:]) {
			t.Errorf("the labels have %d bytes", len(labels)-1)
		}
		r.settle()
		r.requireSnapshots()
		if s := r.view("doc"); s.Rows != uint64(r.replica("doc").refreshed) || s.Waiting != 0 || s.LagSeconds != 0 {
			t.Errorf("after %d rows, the status is %+v", r.replica("doc").refreshed, s)
		}

		r.exec("TRUNCATE label")
		r.settle()
		if causes := r.replica("doc").snapshots; !slices.Equal(causes, []string{"view"}) {
			t.Errorf("TRUNCATE gave snapshots with the causes %q", causes)
		}
	})
}

func TestAChangeToAnUnreadColumnCostsNoQuery(t *testing.T) {
	r := newRig(t, oneServer(t), "unread", shop, doc(userDoc))
	r.begin()
	r.exec("SET sql_log_bin = 0; TRUNCATE mysql.general_log; SET sql_log_bin = 1; SET GLOBAL log_output = 'TABLE', GLOBAL general_log = ON")
	defer r.exec("SET GLOBAL general_log = OFF")
	queries := func() int {
		r.settle()
		// The gateways of other tests share the server, and each reads every table's definition when it starts.
		return len(r.query("SELECT 1 FROM mysql.general_log WHERE user_host LIKE '%[" + mysqld.User + "]%' AND argument LIKE '%SELECT%FROM%unread%' AND argument NOT LIKE '%information_schema%'"))
	}
	r.exec("UPDATE user SET visits = 1, active = 0; UPDATE role SET remark = 1; UPDATE label SET weight = 1; UPDATE user SET name = name, visits = 2")
	if count := queries(); count > 0 {
		t.Errorf("the server got %d queries", count)
	}
	if r.exec("UPDATE label SET label = 'z' WHERE id = 1"); queries() == 0 {
		t.Error("the server's log does not show a query that was needed")
	}
}

func TestACascadeIntoATableThatIsNotCapturedCounts(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		r := newRig(t, db, "cascaded", `CREATE TABLE user (id INT PRIMARY KEY);
			CREATE TABLE hidden_group (id INT PRIMARY KEY);
			CREATE TABLE hidden_tag (id INT PRIMARY KEY, group_id INT, FOREIGN KEY (group_id) REFERENCES hidden_group (id) ON DELETE CASCADE);
			CREATE TABLE hidden_use (id INT PRIMARY KEY, user_id INT, tag_id INT, group_id INT, KEY (user_id),
				FOREIGN KEY (tag_id) REFERENCES hidden_tag (id) ON DELETE CASCADE ON UPDATE CASCADE,
				FOREIGN KEY (group_id) REFERENCES hidden_group (id) ON DELETE SET NULL);
			INSERT user VALUES (1), (2), (3); INSERT hidden_group VALUES (1), (2), (3); INSERT hidden_tag VALUES (1, 1), (2, 2), (3, 2);
			INSERT hidden_use VALUES (1, 1, 1, NULL), (2, 1, 2, 3), (3, 2, 2, NULL), (4, 3, 3, 3)`,
			doc("SELECT u.id, (SELECT GROUP_CONCAT(tag_id, '/', COALESCE(group_id, '') ORDER BY tag_id) FROM db.hidden_use x WHERE x.user_id = u.id) AS tags FROM db.user u"))
		r.watch = func(m message) {
			if strings.HasPrefix(m.Table, "hidden") {
				t.Errorf("the stream has a message of %s", m.Table)
			}
		}
		r.begin()
		r.step("UPDATE hidden_tag SET id = 7 WHERE id = 2")
		r.step("DELETE FROM hidden_group WHERE id = 3")
		r.step("DELETE FROM hidden_tag WHERE id = 1")
		r.step("DELETE FROM hidden_group WHERE id = 2")
		r.requireSnapshots()
	})
}

func TestMinimalImagesCostASnapshotOnlyWhereAParentIsUnknown(t *testing.T) {
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		r := newRig(t, db, "minimal", shop, doc(userDoc))
		r.begin()
		r.exec("SET binlog_row_image = MINIMAL")
		r.step("UPDATE user SET name = 'Al' WHERE id = 1")
		r.step("UPDATE user SET role_id = 1, id = 9 WHERE id = 3")
		r.step("UPDATE role SET role_name = 'root' WHERE id = 1")
		r.step("UPDATE label SET weight = 1; UPDATE label SET label = 'z' WHERE id = 3")
		r.step("INSERT label (id, user_id, label) VALUES (4, 9, 'd')")
		r.step("DELETE FROM role WHERE id = 2")
		r.step("DELETE FROM user WHERE id = 4")
		r.requireSnapshots()
		for _, statement := range []string{"UPDATE label SET user_id = 2 WHERE id = 1", "DELETE FROM label WHERE id = 2"} {
			r.exec(statement)
			r.settle()
			r.requireSnapshots("doc")
		}
	})
}

func TestAReplicaServesAsTheSource(t *testing.T) {
	skipUnlessAll(t)
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		primary := mysqld.New(t, mysqld.Options{Version: db.Version})
		source := mysqld.New(t, mysqld.Options{Version: db.Version, ServerID: 2, Args: []string{"--log-slave-updates", "--read-only"}})
		source.Replicate(t, primary)
		r := newRig(t, primary, "copied", shop+"CREATE TABLE hidden_turn (n INT PRIMARY KEY)", doc(userDoc))
		r.source, r.oracle = source, connect(t, source, "DO 0")
		turn := 0
		replicate := func(statements string) {
			turn++
			r.exec(fmt.Sprintf("%s; INSERT hidden_turn VALUES (%d)", statements, turn))
			gateway.Eventually(t, "the replica", func() bool {
				return source.DB().QueryRow("SELECT n FROM copied.hidden_turn WHERE n = ?", turn).Scan(new(int)) == nil
			})
		}
		replicate("DO 0")
		r.begin()
		for i := range 10 {
			statements := fmt.Sprintf(`UPDATE role SET role_name = 'r%[1]d' WHERE id = 1 + %[1]d %% 2; UPDATE label SET user_id = 1 + (user_id + 1) %% 4 WHERE id = 1 + %[1]d %% 3;
				INSERT user (id, role_id) VALUES (10 + %[1]d, 1); DELETE FROM user WHERE id = 8 + %[1]d`, i)
			replicate(statements)
			r.awaitEqual(statements)
		}
		r.settle()
		r.requireSnapshots()
	})
}

// A server may plan a query for one key in another way than one for all.
func TestAConcatenationOfNothingIsNullAlsoForOneKey(t *testing.T) {
	const joined = " LEFT JOIN db.role r ON r.id = u.role_id GROUP BY "
	onEachServer(t, func(t *testing.T, db *mysqld.Server) {
		r := newRig(t, db, "planned", shop+"CREATE TABLE seat (hall INT, id INT, role_id INT, PRIMARY KEY (hall, id)); INSERT seat VALUES (1, 1, 1), (1, 2, 1)", map[string]definition{
			"users": {SQL: "SELECT u.id, GROUP_CONCAT(r.role_name) AS roles FROM db.user u" + joined + "u.id"},
			"seats": {SQL: "SELECT u.hall, u.id, GROUP_CONCAT(r.role_name) AS roles FROM db.seat u" + joined + "u.hall, u.id"},
		})
		r.begin()
		r.step("UPDATE user SET role_id = 7 WHERE id = 1; UPDATE seat SET role_id = 7 WHERE id = 1")
	})
}
