package sqldb

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/schema"
)

func onMySQL(t *testing.T, test func(*rig)) {
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) { test(newRig(t, start(t, version))) })
	}
}

func TestMySQLNeverTakesOneKeyForAnother(t *testing.T) {
	onMySQL(t, func(r *rig) {
		r.exec("CREATE TABLE $s.t (k VARCHAR(9) COLLATE latin1_swedish_ci PRIMARY KEY, v INT)")
		table := r.ready(theirs(r.shape("t", 1, "k|varchar(9)", "v|int")))
		r.refuses("1, 2", put(table, "é", "1"), put(table, "É", "2"), put(table, "é ", "3"), del(table, "É"), put(table, "b", "1"))
		if len(r.refused(put(table, "书", "1"))) != 1 {
			r.Fatal("latin1 took a character that it lacks")
		}
		r.write(del(table, "b"), put(table, "B", "2"), put(table, "é", "4"), del(table, "书"))
		r.has(table, put(table, "é", "4"), put(table, "B", "2"))
		if rows, err := r.Get(r.Context(), table, []string{"b", del(table, "书").ID}); err != nil || rows[0] != nil || rows[1] != nil {
			r.Fatal(rows, err)
		}
	})
}

func TestMySQLUpdatesByAGeneratedKey(t *testing.T) {
	onMySQL(t, func(r *rig) {
		r.exec("CREATE TABLE $s.t (n INT, v INT, k INT AS (n + 1) STORED, UNIQUE (k))")
		table := r.ready(theirs(r.shape("t", 1, "k|int", "n|int", "v|int")))
		r.write(put(table, "2", "1", "0"))
		r.write(put(table, "2", "1", "5"))
		r.has(table, put(table, "2", "1", "5"))
	})
}

func TestMySQLHoldsATableThatFitsAPageOnlyInLatin1(t *testing.T) {
	onMySQL(t, func(r *rig) {
		columns, values := []string{"id|int"}, []string{"1"}
		for i := range 300 {
			columns, values = append(columns, fmt.Sprintf("c%d|varchar(20)", i)), append(values, strings.Repeat("x", 20))
		}
		table := r.shape("t", 1, columns...)
		if err := r.Prepare(r.Context(), table); err != nil {
			r.halts(err, "GRANT SESSION_VARIABLES_ADMIN")
			r.exec("GRANT SESSION_VARIABLES_ADMIN ON *.* TO sink")
			defer r.exec("REVOKE SESSION_VARIABLES_ADMIN ON *.* FROM sink")
			r.Transactional = r.connect(nil)
			must(r.T, r.Claim(r.Context(), 2))
		}
		r.write(put(r.ready(table), values...))
		r.has(table, put(table, values...))
	})
}

func TestMySQLKeepsToMaxAllowedPacket(t *testing.T) {
	onMySQL(t, func(r *rig) {
		table := r.ready(r.shape("t", 1, "id|int", "v|longblob"))
		puts := []sink.Change{put(table, "0", strings.Repeat("x", 5<<20))}
		for i, size := range []int{900 << 10, 3500 << 10, 900 << 10, 900 << 10} {
			puts = append(puts, put(table, fmt.Sprint(i+1), strings.Repeat("x", size)))
		}
		r.refuses("0", puts...)
		refusals, err := r.Write(r.Context(), 3, []sink.Change{put(table, "9", strings.Repeat("'", 3<<20))})
		if err != nil || len(refusals) != 1 || !strings.Contains(refusals[0].Reason.Error(), "once escaped") {
			r.Fatal(refusals, err)
		}
		r.has(table, puts[1:]...)
	})
}

func TestMySQLNeedsAnEngineWithTransactions(t *testing.T) {
	onMySQL(t, func(r *rig) {
		r.exec("CREATE TABLE $s.t (id INT PRIMARY KEY) ENGINE = MyISAM")
		_, err := r.Inspect(r.Context(), theirs(r.shape("t", 1, "id|int")))
		r.halts(err, "ENGINE = InnoDB")
	})
}

func TestMySQLTakesItsDefaultDatabaseFromTheURL(t *testing.T) {
	target, err := NewMySQL(sink.Options{Sink: conf.Sink{User: "me", Endpoint: conf.Endpoint{Hosts: []string{"db"}, Path: "copy"}}})
	must(t, err)
	for template, want := range map[string]string{"": "copy.book", "{schema}_{table}": "copy.shop_book", "{schema}.b": "shop.b"} {
		if name, err := target.Name(schema.Name{Schema: "shop", Table: "book"}, template); err != nil || name.String() != want {
			t.Errorf("%q gives %v, %v", template, name, err)
		}
	}
}

func TestMySQLOverTLS(t *testing.T) {
	db := mysqld.New(t, mysqld.Options{Args: []string{"--lower-case-table-names=1"}})
	r := newRig(t, asTarget(t, db))
	t.Run("and with names in lower case", func(t *testing.T) {
		r := newRig(t, r.server)
		table := r.ready(r.shape("Book", 1, "id|int"))
		r.write(put(table, "1"))
		r.has(table, put(table, "1"))
		_, err := r.Inspect(r.Context(), r.shape("book", 1, "id|int"))
		r.halts(err, "lower_case_table_names")
	})
	if db.IsMariaDB() {
		t.Skip("MariaDB makes no certificates of its own")
	}
	r.exec("ALTER USER sink REQUIRE SSL")
	with := func(settings conf.TLS) error {
		_, err := r.tryConnect(func(o *sink.Options) { o.TLS = settings })
		return err
	}
	authority := filepath.Join(db.Dir, "ca.pem")
	must(t, with(conf.TLS{}))
	must(t, with(conf.TLS{CA: authority}))
	r.halts(with(conf.TLS{Mode: "disabled"}), "refused the login")
	r.halts(with(conf.TLS{Mode: "verify_identity", CA: authority}), "not trusted")
	r.halts(with(conf.TLS{Mode: "verify_ca"}), "not trusted")
}

func TestMySQLRefusesToFeedItsSource(t *testing.T) {
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			primary := mysqld.New(t, mysqld.Options{Version: version})
			replica := mysqld.New(t, mysqld.Options{Version: version, ServerID: 2})
			replica.Replicate(t, primary)
			r, unrelated := newRig(t, asTarget(t, primary)), newRig(t, start(t, version))
			for n := 0; n == 0; time.Sleep(10 * time.Millisecond) {
				must(t, replica.DB().QueryRowContext(t.Context(), "SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = ?", r.schema).Scan(&n))
			}
			inspect := func(r *rig, source *mysqld.Server, captured string) error {
				_, err := r.connect(func(o *sink.Options) {
					o.Sources = map[string]conf.Source{"shop": {Address: source.Addr, User: mysqld.User, Password: mysqld.Password}}
					o.Captures = func(name schema.Name) bool { return name.Schema == captured }
				}).Inspect(r.Context(), r.shape("t", 1, "id|int"))
				return err
			}
			for _, source := range []*mysqld.Server{primary, replica} {
				r.halts(inspect(r, source, r.schema), "would feed its own source")
				r.halts(inspect(r, source, "_sluice"), "_sluice.sinks")
				must(t, inspect(r, source, "source"))
				must(t, inspect(unrelated, source, unrelated.schema))
			}
		})
	}
}
