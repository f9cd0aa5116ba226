package fold_test

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

func TestWrongCascadesAreCaught(t *testing.T) {
	s := mysqld.New(t, mysqld.Options{})
	s.Exec(t, "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, p INT, v INT); INSERT d.t VALUES (1, NULL, 7)")
	cascade := func(txn int, op, images string) string {
		return `{"cause":"cascade",` + rows(txn, op, "t", `"id"`, images)[1:]
	}
	const (
		table = `{"cause":"cascade","schema":"d","table":"t","key":["id"],`
		miss  = table + `"op":"statement"}`
		begin = table + `"op":"snapshot","phase":"begin"}`
		end   = table + `"op":"snapshot","phase":"end"}`
	)
	var (
		fill    = rows(1, "insert", "t", `"id"`, `{"after":{"id":1,"p":5,"v":7}},{"after":{"id":2,"p":6,"v":8}}`)
		setNull = cascade(2, "update", `{"before":{"id":1,"p":5},"after":{"id":1,"p":null}}`)
		remove  = cascade(3, "delete", `{"before":{"id":2,"p":6}}`)
		again   = rows(4, "insert", "t", `"id"`, `{"after":{"id":1,"p":null,"v":7}}`)
		copied  = rows(5, "snapshot", "t", `"id"`, `{"after":{"id":1,"p":null,"v":7}}`)
	)
	for i, test := range []struct {
		allowMisses bool
		stream      []string
		want        string
	}{
		{false, []string{fill, setNull, remove}, ""},
		{false, []string{fill, setNull}, "only in the stream"},
		{false, []string{fill, setNull, remove, cascade(9, "delete", `{"before":{"id":2,"p":6}}`)}, "no stored row matches"},
		{false, []string{fill, setNull, cascade(9, "delete", `{"before":{"id":2,"p":5}}`)}, "differs from the stored"},
		{false, []string{fill, setNull, cascade(9, "delete", `{"before":{"p":6}}`)}, "lacks the key"},
		{false, []string{fill, remove, cascade(9, "update", `{"before":{"id":1},"after":{"id":1,"p":null}}`)}, "different columns"},
		{false, []string{fill, miss, begin, copied, end}, "a cascade was missed"},
		{true, []string{fill, miss, begin, copied, end}, ""},
		{true, []string{fill, again, miss, miss, begin, remove, copied, end}, ""},
		{true, []string{fill, again, remove, miss, begin, copied, end}, "which no miss follows"},
		{true, []string{fill, setNull, remove, again}, "which no miss follows"},
		{true, []string{fill, miss, begin, copied}, "no snapshot has made up"},
		{true, []string{fill, miss, begin, copied, miss, end}, "no snapshot has made up"},
		{true, []string{fill, miss, begin, end}, "only in SELECT"},
	} {
		f := fold.New(t, s)
		f.AllowMisses = test.allowMisses
		if err := verdict(f, test.stream...); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("stream %d: got %v, want %q", i, err, test.want)
		}
	}
}
