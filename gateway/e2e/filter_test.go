package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// notes is shop.t as a consumer holds it: each id with its note.
type notes map[string]string

// apply refuses a change that does not fit the rows held.
func (n notes) apply(t *testing.T, before, after map[string]any) {
	t.Helper()
	if id := fmt.Sprint(before["id"]); before != nil {
		if n[id] != before["note"] {
			t.Fatalf("a change of %v came, and the consumer holds %q", before, n[id])
		}
		delete(n, id)
	}
	if id := fmt.Sprint(after["id"]); after != nil {
		if n[id] != "" {
			t.Fatalf("%v came, and the consumer already holds that row", after)
		}
		n[id] = fmt.Sprint(after["note"])
	}
}

// requireNotes folds the json or canal-json messages on the subjects that begin with under, and compares them with SELECT.
func (b *pluginBench) requireNotes(prefix, under, where string) {
	b.t.Helper()
	got, want := notes{}, notes{}
	gateway.ConsumeAll(b.t, b.js, b.db, "shop", prefix, func(m gateway.Message) {
		var d struct {
			Rows      []struct{ Before, After map[string]any }
			Type      string
			Data, Old []map[string]any
		}
		if !strings.HasPrefix(m.Subject, prefix+"."+under) {
			return
		}
		requireNoError(b.t, json.Unmarshal(m.Data, &d))
		for _, row := range d.Rows {
			got.apply(b.t, row.Before, row.After)
		}
		for i, row := range d.Data {
			switch d.Type {
			case "INSERT":
				got.apply(b.t, nil, row)
			case "DELETE":
				got.apply(b.t, row, nil)
			default:
				before := maps.Clone(row)
				maps.Copy(before, d.Old[i])
				got.apply(b.t, before, row)
			}
		}
	})
	rows, err := b.db.DB().Query("SELECT id, note FROM shop.t WHERE " + where)
	requireNoError(b.t, err)
	defer rows.Close()
	for rows.Next() {
		var id, note string
		requireNoError(b.t, rows.Scan(&id, &note))
		want[id] = note
	}
	if rows.Err() != nil || len(want) == 0 || !maps.Equal(got, want) {
		b.t.Errorf("%s.%s holds %v, want %v (%v)", prefix, under, got, want, rows.Err())
	}
}

func TestRowsEnterAndLeaveFiltersAndRoutes(t *testing.T) {
	const filter = `{use: filter, with: {where: "row.note in ['open', 'held']"}}`
	const route = `{use: route, with: {subject: 'by.{row.note}'}}`
	b := newPluginBench(t)
	b.define("shop", "outputs:",
		"- {prefix: open, plugins: ["+filter+"]}",
		"- {prefix: parts, partition: {count: 3}, plugins: ["+filter+", {use: columns, with: {add: {n: 1}}}]}",
		"- {prefix: flat, format: canal-json, plugins: ["+filter+"]}",
		"- {prefix: routed, plugins: ["+route+"]}",
		"- {prefix: both, rows_per_message: 1, plugins: ["+filter+", "+route+"]}")
	b.begin()
	b.insert(1, 200, "ELT(1 + id % 3, 'open', 'held', 'closed')")
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		shuffle := func() string {
			return fmt.Sprintf("note = ELT(1 + CRC32(id + %d) %% 3, 'open', 'held', 'closed')", random.IntN(1000))
		}
		b.db.Exec(t, fmt.Sprintf("BEGIN; UPDATE shop.t SET %s; UPDATE shop.t SET %s WHERE id %% 2; UPDATE shop.t SET %s, id = id + 1001 WHERE id %% 7 = 0 ORDER BY id DESC;"+
			" DELETE FROM shop.t WHERE id %% 50 = %d; COMMIT", shuffle(), shuffle(), shuffle(), round))
		if round == 6 {
			b.Kill()
			b.StartReady()
		}
	}
	for _, prefix := range []string{"open", "parts", "flat", "both"} {
		b.requireNotes(prefix, "", "note != 'closed'")
	}
	b.requireNotes("routed", "", "TRUE")
	b.requireNotes("routed", "by.open", "note = 'open'")
	b.requireNotes("both", "by.held", "note = 'held'")
}

func TestAFilteredTableIsVerified(t *testing.T) {
	b := newPluginBench(t)
	b.define("shop", `plugins: [{use: filter, with: {where: "row.note == 'open'"}}]`)
	b.begin()
	b.insert(1, 20, "IF(id % 2, 'open', 'closed')")
	b.db.Exec(t, "UPDATE shop.t SET note = IF(id % 3, 'open', 'closed')")
	ownSession(t, b.db)("SET binlog_row_image = MINIMAL; UPDATE shop.t SET note = 'closed' WHERE id < 5")
	mustRun(t, b.Gateway, "verify", "shop.t")
}
