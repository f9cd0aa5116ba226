package fold_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func rows(txn int, op, table, key, rows string) string {
	return fmt.Sprintf(`{"op":%q,"schema":"d","table":%q,"key":[%s],"txn":{"id":"%d"},"rows":[%s]}`, op, table, key, txn, strings.ReplaceAll(rows, "\n", ""))
}

func ddl(txn int, table, sql string) string {
	return fmt.Sprintf(`{"op":"ddl","schema":"d","table":%q,"ts":"2026-12-25T10:00:00Z","txn":{"id":"%d"},"sql":%q,"default_schema":"d"}`, table, txn, sql)
}

func verdict(f *fold.Fold, stream ...string) error {
	for _, payload := range stream {
		if err := f.Apply([]byte(payload)); err != nil {
			return err
		}
	}
	return f.Compare()
}

// The messages are written out by hand from the documented spelling.
func TestEveryKindOfValueSurvivesDDL(t *testing.T) {
	const (
		create = `CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, z INT(5) ZEROFILL, y YEAR, b BIT(64), n DECIMAL(6,2) ZEROFILL,
			f FLOAT, fm FLOAT(7,3), d DOUBLE, s VARCHAR(9) CHARSET gbk, e ENUM('x','y'), st SET('a','b'), da DATE, ti TIME(2), dt DATETIME(6),
			ts TIMESTAMP(3) NULL, zero TIMESTAMP NULL, j JSON, bi BINARY(3), g POINT, nothing TEXT, twice INT AS (z * 2))`
		after = `{"after":{"id":18446744073709551615,"z":7,"y":0,"b":18446744073709551615,"n":"0.50",
			"f":3.4028235e+38,"fm":0.1,"d":-1.5e-7,"s":"书\"","e":"y","st":"a,b","da":"0000-00-00","ti":"-838:59:58.10","dt":"2026-01-02 03:04:05.000000",
			"ts":"2026-12-25T10:00:00.120Z","zero":"0000-00-00T00:00:00Z","j":"{\"a\": 1}","bi":"/wAA",
			"g":"AAAAAAEBAAAAAAAAAAAA8D8AAAAAAAAAQA==","nothing":null,"twice":14}}`
		alter  = "ALTER TABLE t CHANGE e st ENUM('y','x'), CHANGE st e SET('a','b'), ADD late INT DEFAULT 4 FIRST"
		rename = "RENAME TABLE t TO tmp, u TO t, tmp TO u"
	)
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) {
			s := mysqld.New(t, mysqld.Options{Version: version})
			s.Exec(t, "SET sql_mode = ''; CREATE DATABASE d; USE d; CREATE TABLE u (a INT, b INT DEFAULT 9); INSERT u VALUES (1, 1), (1, 1)")
			f := fold.New(t, s)
			if err := f.Seed("d"); err != nil {
				t.Fatal(err)
			}
			s.Exec(t, "SET sql_mode = ''; USE d;"+create+`; INSERT t VALUES (18446744073709551615, 7, 0, ~0, 0.5, 3.4028234663852886e38, 0.1, -1.5e-7, '书"', 2, 3,
				0, '-838:59:58.1', '2026-01-02 03:04:05', '2026-12-25 10:00:00.12', 0, '{"a": 1}', X'FF', POINT(1, 2), NULL, DEFAULT);
				DELETE FROM u LIMIT 1;`+alter+";"+rename+"; INSERT t (a) VALUES (2)")
			err := verdict(f, ddl(1, "t", create), rows(2, "insert", "t", `"id"`, after),
				rows(3, "delete", "u", "", `{"before":{"a":1,"b":1}}`), ddl(4, "t", alter),
				ddl(5, "t", rename)+"\n"+ddl(5, "u", rename), rows(6, "insert", "t", "", `{"after":{"a":2}}`))
			if err != nil || f.Changes != 3 {
				t.Errorf("%d changes: %v", f.Changes, err)
			}
		})
	}
}

func TestWrongStreamsAreCaught(t *testing.T) {
	s := mysqld.New(t, mysqld.Options{})
	const create = "CREATE TABLE t (id INT PRIMARY KEY, p DECIMAL(4,2))"
	s.Exec(t, "CREATE DATABASE d; USE d;"+create+"; INSERT t VALUES (1, 3)")
	insert := func(txn int, row string) string { return rows(txn, "insert", "t", `"id"`, `{"after":`+row+`}`) }
	update := func(txn int, from, to string) string {
		return rows(txn, "update", "t", `"id"`, fmt.Sprintf(`{"before":{"id":1,"p":%q},"after":{"id":1,"p":%q}}`, from, to))
	}
	first, second, third := insert(1, `{"id":1,"p":"1.00"}`), update(2, "1.00", "2.00"), update(3, "2.00", "3.00")
	if err := verdict(fold.New(t, s), first, second, third); err != nil {
		t.Fatalf("the right stream: %v", err)
	}
	defined := ddl(8, "", "CREATE DATABASE d") + "\n" + ddl(9, "t", create) + "\n"
	for want, stream := range map[string][]string{
		"the stream gives 0 rows": {},
		`p="2.00"`:                {first, second},
		"is a repeat":             {first, second, second, third},
		"already taken":           {first, insert(7, `{"id":1,"p":"1.00"}`)},
		"differs from the stored": {first, third, second},
		"no stored row matches":   {second, first},
		"p=3}":                    {insert(1, `{"id":1,"p":3.00}`)},
		"q=1}":                    {insert(1, `{"id":1,"p":"3.00","q":1}`)},
		"not on the source":       {first, second, third, rows(4, "insert", "ghost", "", `{"after":{"a":1}}`)},
		"p=null":                  {defined + insert(1, `{"id":1}`)},
		"not spelled as SELECT":   {defined + insert(1, `{"id":1,"p":"3.0"}`), ddl(2, "t", "ALTER TABLE t FORCE")},
	} {
		if err := verdict(fold.New(t, s), stream...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
