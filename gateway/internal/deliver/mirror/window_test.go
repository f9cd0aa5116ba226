package mirror

import (
	"slices"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

func TestAWindowLeavesARowAsItIsNow(t *testing.T) {
	row := func(texts ...string) (r sink.Row) {
		for _, text := range texts {
			if r = append(r, sink.Value{Text: text}); text == "" {
				r[len(r)-1] = sink.Absent
			}
		}
		return r
	}
	update := func(r sink.Row) entry { return entry{id: "1", row: r, base: "1", hasBase: true} }
	for name, c := range map[string]struct {
		changes []entry
		want    sink.Row
	}{
		"another row":         {[]entry{{id: "2", deletes: true}}, row("a", "b")},
		"partial updates":     {[]entry{update(row("x", "")), update(row("y", ""))}, row("y", "b")},
		"deleted":             {[]entry{update(row("x", "")), {id: "1", deletes: true}}, nil},
		"inserted again":      {[]entry{{id: "1", deletes: true}, {id: "1", row: row("x", "y")}, update(row("", "z"))}, row("x", "z")},
		"inserted in part":    {[]entry{{id: "1", row: row("x", "")}, update(row("y", ""))}, nil},
		"moved here, in part": {[]entry{{id: "1", row: row("x", ""), base: "2", hasBase: true}}, nil},
	} {
		for _, narrowed := range []bool{false, true} {
			var w window
			if narrowed {
				w.narrow([]string{"1"})
			}
			for _, e := range c.changes {
				w.note(&e)
			}
			if got := w.current("1", row("a", "b")); !slices.Equal(got, c.want) {
				t.Errorf("%s: got %v, want %v", name, got, c.want)
			}
		}
	}
}
