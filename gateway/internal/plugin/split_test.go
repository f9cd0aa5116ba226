package plugin

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// What splitting publishes is in the conformance suite. These are the cases that no SDK's plugin shows there.

var posts = parseTable("shop.post id int key, author int, part text")

// splitPlan reads part, and keeps the columns of posts under the key author, part.
func splitPlan(flags uint8) []byte {
	var w codec.Writer
	w.U8(flags | codec.PlanShape)
	w.Indexes([]int{2})
	w.Name("shop", "part")
	w.U32(len(posts.Columns))
	for i, c := range posts.Columns {
		w.Column(c)
		w.U8(codec.SourceCarried)
		w.U32(i)
	}
	w.Indexes([]int{1, 2})
	return w
}

// rowEdits gives the first change's after image a row for each part.
func rowEdits(parts ...string) (w codec.Writer) {
	for _, part := range parts {
		w = append(w, codec.EditRow, 0, 0, 0, 0, abi.After, 1, 0, 0, 0, 2, 0, 0, 0)
		w.Value([]byte(part), abi.Present)
	}
	return w
}

func splitter(flags uint8, edits []byte) Spec {
	return assembly{Plan: "\x00" + string(splitPlan(flags)), Edits: "\x00" + string(edits), Buffer: "\x41\x80\x80\x04"}.spec("skip")
}

const splitting = codec.PlanProcess | codec.PlanSplits

func splitPosts(t *testing.T, chain *Chain, rows ...string) string {
	t.Helper()
	var out Result
	if err := must(chain.Bind(t.Context(), posts)).Process(t.Context(), txn, batch(posts, abi.Insert, rows...), &out); err != nil {
		t.Fatal(err)
	}
	return strings.Join(show(&out), "\n")
}

func TestSplitsThatCannotBeRightAreRefused(t *testing.T) {
	_, err := load(t, Env{}, splitter(codec.PlanSplits, nil)).Bind(t.Context(), posts)
	wantError(t, err, "does not ask for the table's changes")

	view := contactView()
	view.Key = []int{0}
	_, err = load(t, Env{}, assembly{Plan: "\x00\x11\x00\x00\x00\x00"}.spec("")).Bind(t.Context(), view)
	wantError(t, err, "splits the rows of a view")

	if got := splitPosts(t, load(t, Env{}, splitter(codec.PlanProcess, rowEdits("a"))), "1|7|x"); !strings.Contains(got, "the plan does not split") {
		t.Errorf("a row under a plan that does not split gave %s", got)
	}
}

func TestAChangeWithoutRowEditsHasNoRows(t *testing.T) {
	unchanged := assembly{Plan: "\x00\x11\x00\x00\x00\x00", Edits: "\x00"}.spec("")
	if got := splitPosts(t, load(t, Env{}, unchanged), "1|7|x"); got != "" {
		t.Errorf("got %s", got)
	}
}

func TestALaterFailureTakesAllRowsOfItsChange(t *testing.T) {
	var failSecond codec.Writer = []byte{codec.StatusOK, codec.EditFail, 1, 0, 0, 0}
	failSecond.Str("no")
	chain := load(t, Env{}, splitter(splitting, rowEdits("a", "b", "c")), assembly{Edits: string(failSecond)}.spec("skip"))
	if got := splitPosts(t, chain, "1|7|x"); got != "#0 failed in made: no" {
		t.Errorf("got %s", got)
	}
}

func TestSplitRowsCountTowardsTheLimit(t *testing.T) {
	var parts []string
	for i := range 50 {
		parts = append(parts, strconv.Itoa(i))
	}
	copies := slices.Repeat([]byte{codec.EditCopy, 0, 0, 0, 0, 1, 0, 0, 0, 'c'}, 3)
	for name, c := range map[string]struct {
		edits []byte
		want  string
	}{
		"within it":   {rowEdits(parts[:20]...), "#0 1|7|19"},
		"by rows":     {rowEdits(parts...), "over the limit"},
		"with copies": {append(rowEdits(parts[:20]...), copies...), "over the limit"},
	} {
		spec := splitter(splitting, c.edits)
		spec.Limits.Output = 2 << 10
		if got := splitPosts(t, load(t, Env{}, spec), "1|7|x"); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTheKeyOfSplitRowsDecides(t *testing.T) {
	reads := must(load(t, Env{}, splitter(splitting, nil)).Bind(t.Context(), posts)).Reads()
	if !slices.Contains(reads.Deciding, 1) {
		t.Errorf("a cascade that sets author makes inserts, but only %v decide", reads.Deciding)
	}
}
