package plugindev

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

func insert(rows ...string) string {
	return `{"op":"insert","schema":"s","table":"t","rows":[{"after":` + strings.Join(rows, `},{"after":`) + "}]}\n"
}

func TestTypesAreGuessedAndValuesSurvive(t *testing.T) {
	host, err := plugin.NewHost("")
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	empty, err := host.Load(t.Context(), nil, plugin.Env{})
	if err != nil {
		t.Fatal(err)
	}
	defer empty.Close()
	for list, want := range map[string]string{
		`[null, -9223372036854775808]`: "bigint",
		`[1, 18446744073709551615]`:    "bigint unsigned",
		`[1, 0.1, 1e+21]`:              "double",
		`["-12.50", "0.00"]`:           "decimal",
		`["12.50", "v2"]`:              "text",
		`["007.1"]`:                    "text",
		`["0000-00-00"]`:               "date",
		`["-838:59:59.000"]`:           "time",
		`["2026-12-25 10:00:00"]`:      "datetime",
		`["2026-12-25T10:00:00.123Z"]`: "timestamp",
		`["", "AP8=", "<书\n>"]`:        "text",
		`[null]`:                       "text",
	} {
		var values []json.RawMessage
		if err := json.Unmarshal([]byte(list), &values); err != nil {
			t.Fatal(err)
		}
		text := ""
		for _, value := range values {
			text += insert(fmt.Sprintf(`{"c":%s}`, value))
		}
		steps, err := readSteps([]byte(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := steps[0].batch.Table.Columns[0].Type; got != want {
			t.Errorf("%s is taken for %s, want %s", list, got, want)
		}
		outcomes, err := play(t.Context(), empty, steps)
		if err != nil {
			t.Fatal(err)
		}
		for i, value := range values {
			if got := string(outcomes[i].After); got != fmt.Sprintf(`{"c":%s}`, value) {
				t.Errorf("%s came out as %s", value, got)
			}
		}
	}
}

func TestEachVersionOfATableHasItsShape(t *testing.T) {
	steps, err := readSteps([]byte(`
{"op":"delete","schema":"s","table":"t","version":1,"key":["id"],"rows":[{"before":{"id":1}}]}
{"op":"insert","schema":"s","table":"t","version":1,"key":["id"],"rows":[{"after":{"doc":{"a":1},"id":1,"n":"7"}}]}
{"op":"ddl","kind":"alter","schema":"s","table":"t","version":2,"columns":[{"name":"id","type":"INT UNSIGNED"}]}
{"op":"insert","schema":"s","table":"t","version":2,"rows":[{"after":{"id":1}}]}
{"op":"insert","schema":"s","table":"t","version":3,"rows":[{"after":{"id":"a"}}]}
`), map[string]string{"s.t.n": "year"})
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range map[int]string{
		0: "{s t [{doc json 12 true} {id bigint 1 false} {n year 2 true}] [1]}",
		3: "{s t [{id INT UNSIGNED 2 false}] []}",
		4: "{s t [{id text 6 true}] []}",
	} {
		if got := fmt.Sprint(steps[i].batch.Table.Table); got != want {
			t.Errorf("message %d has %s, want %s", i, got, want)
		}
	}
}

func TestBadCasesAreExplained(t *testing.T) {
	const create = `{"op":"ddl","kind":"create","schema":"s","table":"t","columns":[{"name":"id","type":"int"}]}` + "\n"
	for text, want := range map[string]string{
		" \n":                                      "it holds no changes",
		create + "\n10:00:00.123  insert":          "line 3: expected a message as `sluice tail --json` prints it",
		create + `{"op":"insert","schema":"s"`:     "line 2: expected a message",
		strings.Repeat("[", 100_000):               "line 1: expected a message",
		`{"op":"insrt"}`:                           `op is "insrt"`,
		`{"op":"ddl"}`:                             "needs kind",
		`{"op":"insert"}`:                          "needs schema and table",
		`{"op":"insert","schema":"s","table":"t"}`: "needs rows",
		insert(`[1]`):                              "a row must be an object",
		insert(`{}`):                               "no row of s.t has a column",
		create + insert(`{"id":1.5}`):              "line 2: the value of column id is not a valid int",
		create + insert(`{"di":1}`):                "column di is not among the columns",
		strings.Replace(create, "int", "itn", 1):   `unknown type "itn"`,
		strings.Replace(insert(`{"id":1}`), "insert", "update", 1): "each row of this update needs before and after",
	} {
		if _, err := readSteps([]byte(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", text, err, want)
		}
	}
}
