package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/cascade"
	"github.com/sluice-cdc/sluice/schema"
)

func TestStatusNamesOnlyTheKeysThatMatterMost(t *testing.T) {
	s := &cascade.Status{IndexBytes: 3 << 20, Rows: 1200, Misses: 1}
	for i := range 300 {
		s.Keys = append(s.Keys, cascade.Key{
			Name: "fk", Table: schema.Name{Schema: "shop", Table: fmt.Sprint("t", i)}, Parent: schema.Name{Schema: "shop", Table: "p"}, State: cascade.Followed,
		})
	}
	s.Keys[100].State, s.Keys[100].Rows, s.Keys[100].Estimate = cascade.Reading, 500, 2000
	s.Keys[200].State, s.Keys[200].Reason = cascade.Failed, "SELECT\nis denied"
	var got strings.Builder
	printCascades(&got, "east: ", s)
	want := `  cascades  east: 1 key failed, 1 key reading, 298 keys followed, index 3.0 MiB, 1,200 rows, 1 time missed
            failed    shop.t200 → shop.p (fk), SELECT is denied
            reading   shop.t100 → shop.p (fk) [█████░░░░░░░░░░░░░░░] 500 of about 2,000 rows
            followed  shop.t0 → shop.p (fk)
            followed  shop.t1 → shop.p (fk)
            followed  shop.t2 → shop.p (fk)
            and 295 more, which --json lists
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}
