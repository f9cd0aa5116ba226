package check

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/schema"
)

const viewTables = `SET sql_mode = ''; DROP DATABASE IF EXISTS d; CREATE DATABASE d CHARSET utf8mb4; USE d;
	CREATE TABLE user (id INT PRIMARY KEY, name VARCHAR(20), role_id INT, code INT, city VARCHAR(255), note TEXT);
	CREATE TABLE role (id INT PRIMARY KEY, name VARCHAR(20), boss INT);
	CREATE TABLE label (id INT PRIMARY KEY, user_id INT, label VARCHAR(20), KEY by_user_id (label));
	CREATE TABLE title (user_id INT, lang CHAR(2), title VARCHAR(20), PRIMARY KEY (user_id, lang));
	CREATE TABLE badge (code VARCHAR(9) PRIMARY KEY, name VARCHAR(20));
	CREATE TABLE city (name TEXT, size INT, FULLTEXT (name));
	CREATE TABLE sale (shop INT, id INT, item INT, PRIMARY KEY (shop, id));
	CREATE TABLE item (shop INT, id INT, name VARCHAR(20), PRIMARY KEY (shop, id));
	CREATE TABLE old (id INT PRIMARY KEY, user_id INT) ENGINE MyISAM`

const userDoc = `SELECT a.id, a.name, b.name AS role, c.labels FROM d.user a LEFT JOIN d.role b ON b.id = a.role_id
	LEFT JOIN (SELECT user_id, JSON_ARRAY(MAX(label)) AS labels FROM d.label GROUP BY user_id) c ON c.user_id = a.id`

func testViews(t *testing.T, s *mysqld.Server) {
	host, err := plugin.NewHost("")
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	instance := func(name, sql string) *conf.Instance {
		return &conf.Instance{
			Name: "shop", Tables: conf.Tables{Include: []string{`v\.doc`}}, Outputs: []conf.Output{{}}, Views: map[string]conf.View{name: {SQL: sql}},
			Sources: map[string]conf.Source{"shop": {Address: s.Addr, User: mysqld.User, Password: mysqld.Password, Timeout: time.Minute}},
		}
	}
	all := func(name, sql string) (findings []Finding) {
		newTrial(Options{}, nil).views(t.Context(), host, instance(name, sql), "shop", func(_ string, found []Finding) { findings = append(findings, found...) })
		if len(findings) == 0 {
			t.Fatalf("nothing is said of %s", sql)
		}
		return findings
	}
	problems := func(sql string) []Finding {
		return slices.DeleteFunc(all("v.doc", sql), func(f Finding) bool { return f.Level == OK })
	}
	s.Exec(t, "GRANT SELECT ON *.* TO cdc")
	missing := map[string][]string{
		userDoc: {"d.user (role_id), so that table is scanned to find the rows that a change to d.role", "d.label (user_id), so that table is scanned each time"},
		"SELECT u.id, b.name FROM d.user u JOIN d.role r ON r.id = u.id JOIN d.role b ON b.id = r.boss": {"d.role (boss)"},
		"SELECT u.id, (SELECT MAX(size) FROM d.city c WHERE c.name = u.city) AS size FROM d.user u":     {"d.city (name)", "d.user (city)"},
		"SELECT s.shop, s.id, i.name FROM d.sale s JOIN d.item i ON i.shop = s.shop AND i.id = s.item":  {"d.sale (shop, item)"},
		"SELECT u.id FROM d.user u WHERE EXISTS (SELECT 1 FROM d.old o WHERE o.user_id = u.id)":         {"d.old (user_id)"},
		"SELECT u.id, t.title FROM d.user u LEFT JOIN d.title t ON t.user_id = u.id AND t.lang = 'en'":  nil,
	}
	// The optimizer would scan empty and tiny tables, with an index or without.
	for _, rows := range []string{"DO 0", `USE d; INSERT user (id, role_id, city) VALUES (1, 1, 'a'), (2, 1, 'a'); INSERT role (id) VALUES (1);
		INSERT label (id, user_id) VALUES (1, 1), (2, 1); INSERT sale VALUES (1, 1, 1); INSERT old VALUES (1, 1); ANALYZE TABLE user, role, label, sale`} {
		s.Exec(t, viewTables+"; "+rows)
		for _, sql := range slices.Sorted(maps.Keys(missing)) {
			found := problems(sql)
			if len(found) != len(missing[sql]) {
				t.Fatalf("%s: %v", sql, found)
			}
			for i, want := range missing[sql] {
				s.Exec(t, suggestedSQL.FindStringSubmatch(wantOne(t, found[i:i+1], Warning, "no index serves the join on "+want).Fix)[1])
			}
			if left := problems(sql); len(left) > 0 {
				t.Errorf("after %v: %v", found, left)
			}
		}
	}

	var said []string
	for _, f := range all("v.doc", userDoc) {
		said = append(said, regexp.MustCompile(`int\(11\)`).ReplaceAllString(f.String(), "int"))
	}
	if diff := cmp.Diff([]string{
		"it has the columns id int (key), name varchar(20), role varchar(20), labels json", "it is refreshed by d.user (id, name, role_id)",
		"it is refreshed by d.role (id, name)", "it is refreshed by d.label (user_id, label)", "each join has an index, in both directions",
	}, said); diff != "" {
		t.Error(diff)
	}
	wantOne(t, problems("SELECT id, email FROM d.user"), Error, "the column email")
	wantOne(t, problems("SELECT id, IF(id, LOWER(name), TRIM(name)) AS w, CONCATT(name) AS x FROM d.user"), Error, " CONCATT")
	wantOne(t, all("d.user", "SELECT id FROM d.role"), Error, "has the name of a table")
	wantOne(t, problems("SELECT u.id, t.title FROM d.user u JOIN d.title t ON t.user_id = u.id"), Warning, "d.title (user_id) is not on a unique key")

	const badges = "SELECT u.id, b.name FROM d.user u JOIN d.badge b ON b.code = u.code"
	s.Exec(t, "CREATE INDEX code ON d.user (code)")
	if f := wantOne(t, problems(badges), Warning, "give d.badge.code (varchar(9) utf8mb4) the type and character set of d.user.code"); strings.Contains(f.Fix, "CREATE") {
		t.Errorf("a second index would not help: %v", f)
	}
	s.Exec(t, "ALTER TABLE d.badge MODIFY code INT; SET GLOBAL binlog_row_image = MINIMAL")
	if left := problems(badges); len(left) > 0 {
		t.Errorf("with one type, and a join on the primary key: %v", left)
	}
	s.Exec(t, suggestedSQL.FindStringSubmatch(wantOne(t, problems(userDoc), Warning, "snapshotted again when a row of d.label is deleted").Fix)[1])

	if hide, ok := map[string]string{"8.4": "INVISIBLE", mysqld.MariaDB: "IGNORED"}[s.Version]; ok {
		s.Exec(t, "ALTER TABLE d.user ALTER INDEX code "+hide)
		wantOne(t, problems(badges), Warning, "CREATE INDEX `by_code`")
	}

	s.Exec(t, "ALTER TABLE d.label ADD FOREIGN KEY (user_id) REFERENCES d.user (id) ON DELETE CASCADE")
	wantOne(t, keyFindings(t, host, instance("v.doc", userDoc))[:1], OK, "d.label → d.user")
}

func TestViewsNeedNoBinlogOfTheirOwn(t *testing.T) {
	in := &conf.Instance{Outputs: []conf.Output{{}}, Sources: map[string]conf.Source{"": {}}, Views: map[string]conf.View{"v.doc": {}, "crm.doc": {}}}
	tables := []schema.Name{{Schema: "crm", Table: "lead"}}
	for pattern, refused := range map[string]bool{`v\.doc`: false, `v\..*`: false, `crm\.doc`: false, `crm\..*`: true} {
		in.Tables.Include = []string{pattern}
		if found := (BinlogFilter{only: "shop"}).Refuse(in, conf.Source{}, tables); (len(found) > 0) != refused {
			t.Errorf("%s: %v", pattern, found)
		}
	}
}
