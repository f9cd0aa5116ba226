package sinks

import (
	"database/sql"
	"net/url"
	"strings"
)

// onTarget runs statements on a MySQL target, as its user would. Other kinds skip the scenario.
func (r *rig) onTarget(statements ...string) {
	r.t.Helper()
	u, err := url.Parse(r.target.URL())
	if check(r.t, err); u.Scheme != "mysql" {
		r.t.Skip("this is written in MySQL's SQL")
	}
	db, err := sql.Open("mysql", u.User.String()+"@tcp("+u.Host+")/")
	check(r.t, err)
	defer db.Close()
	for _, statement := range statements {
		_, err := db.ExecContext(r.t.Context(), strings.ReplaceAll(statement, "DB", r.name))
		check(r.t, err)
	}
}

func copiesPastOldRowsInAUniqueIndex(r *rig) {
	const columns = "(id INT PRIMARY KEY, email VARCHAR(20) UNIQUE)"
	r.onTarget("CREATE DATABASE DB", "CREATE TABLE DB.user "+columns)
	r.exec("CREATE TABLE user " + columns + "; INSERT user VALUES (1, 'a'), (2, 'b')")
	r.begin(r.sink(`tables: {exclude: ['.*\.other'], optional: ['.*\.other']}`))
	r.awaitFinal("the first copy")
	r.expect = func(tables []*table) []*table { return []*table{named(tables, "user")} }
	r.exec("CREATE TABLE other LIKE user; INSERT other SELECT id + 10, email FROM user; RENAME TABLE user TO spare, other TO user, spare TO other")
	r.awaitEqual("a swap")
}

func sparesATableThatReplacedItsOwn(r *rig) {
	r.onTarget()
	r.exec("CREATE TABLE book (id INT PRIMARY KEY); INSERT book VALUES (1)")
	r.begin(r.sink())
	r.awaitFinal("the first copy")
	r.command("sink", "pause", "copy")
	r.onTarget("DROP TABLE DB.book", "CREATE TABLE DB.book (id BIGINT PRIMARY KEY, mine INT)")
	r.command("sink", "resume", "copy")
	r.awaitEqual("a replaced table")
	r.step("DROP TABLE book")
	r.onTarget("SELECT mine FROM DB.book")
}

func verifiesAndRepairs(r *rig) {
	r.onTarget("CREATE DATABASE DB", "CREATE TABLE DB.sum (id INT PRIMARY KEY, next INT AS (id + 1))")
	r.exec("CREATE TABLE sum (id INT PRIMARY KEY, next INT); INSERT sum VALUES (1, 77); CREATE TABLE log (n INT); INSERT log VALUES (1), (1), (2)")
	r.begin(r.sink())
	r.awaitFollowing()
	if output, err := r.Run("verify", r.name+".sum", "--sink", "copy", "--repair"); err == nil || !strings.Contains(output, "still differ") {
		r.t.Errorf("a column that the target computes was repaired: %v\n%s", err, output)
	}
	r.onTarget("DELETE FROM DB.log WHERE n = 1 LIMIT 1", "INSERT DB.log VALUES (3)")
	output := r.command("verify", r.name+".log", "--sink", "copy", "--repair")
	if shown := strings.Join(strings.Fields(output), " "); !strings.Contains(shown, `missing {"n":1} extra {"n":3}`) {
		r.t.Errorf("the differences are not listed:\n%s", output)
	}
	check(r.t, r.differs(named(r.expected(), "log")))
}
