package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// requireNotesEqual folds shop.t as a consumer that stores each row under its key would, and compares the result with the table.
func (b *pluginBench) requireNotesEqual() {
	b.t.Helper()
	folded, selected := map[int]string{}, map[int]string{}
	gateway.ConsumeAll(b.t, b.js, b.db, "shop", "cdc.shop", func(m gateway.Message) {
		type row struct {
			ID   int
			Note string
		}
		var document struct {
			Rows []struct{ Before, After *row }
		}
		requireNoError(b.t, json.Unmarshal(m.Data, &document))
		for _, change := range document.Rows {
			if change.Before != nil {
				delete(folded, change.Before.ID)
			}
			if change.After != nil {
				folded[change.After.ID] = change.After.Note
			}
		}
	})
	rows, err := b.db.DB().QueryContext(b.t.Context(), "SELECT id, note FROM shop.t")
	requireNoError(b.t, err)
	defer rows.Close()
	for rows.Next() {
		var id int
		var note string
		requireNoError(b.t, rows.Scan(&id, &note))
		selected[id] = note
	}
	if requireNoError(b.t, rows.Err()); !maps.Equal(folded, selected) {
		b.t.Fatalf("the stream gives %v, and the table has %v", folded, selected)
	}
}

func TestReplayPublishesRowsAsTheyAreNow(t *testing.T) {
	b := newPluginBench(t)
	b.Write("stamp.wasm", b.stamps[1])
	b.define("shop", "plugins: [{use: ../stamp.wasm, on_error: dead_letter}]")
	b.begin()
	b.db.Exec(t, `USE shop; CREATE TABLE keyless (note TEXT); INSERT keyless VALUES ('fail'), ('fail');
		INSERT t VALUES (1, 'fail'), (2, 'fail'), (3, 'fail'), (4, 'ok'), (5, 'ok'), (6, 'ok'), (7, 'ok');
		UPDATE t SET note = 'newer' WHERE id = 1;
		DELETE FROM t WHERE id = 2;
		UPDATE t SET note = 'fail' WHERE id = 4; UPDATE t SET note = 'newer' WHERE id = 4;
		UPDATE t SET id = 50, note = 'fail' WHERE id = 5;
		UPDATE t SET id = 60, note = 'fail' WHERE id = 6; INSERT t VALUES (6, 'another');
		UPDATE t SET id = 70, note = 'fail' WHERE id = 7; DELETE FROM t WHERE id = 70;
		ALTER TABLE t ADD size INT FIRST`)
	awaitStatus(t, b.Gateway, "9 dead letters")
	b.reload(func() { b.Write("stamp.wasm", b.stamps[2]) })
	requirePatterns(t, requireExit(t, b.Gateway, 1, "dead-letters replay --all"), "replayed 7 of 9", "has no key…--original")
	b.db.Exec(t, "DROP TABLE shop.keyless")
	b.requireNotesEqual()

	b.Kill()
	b.StartReady()
	awaitStatus(t, b.Gateway, "2 dead letters")
	id := strings.Fields(strings.Split(requirePrints(t, b.Gateway, "dead-letters list"), "\n")[1])[0]
	requirePrints(t, b.Gateway, "dead-letters discard "+id, "discarded 1 of 1")
	requirePrints(t, b.Gateway, "status", "1 dead letter\n")
	b.refuses("dead-letters replay --original "+id, "replayed or discarded")
	requirePrints(t, b.Gateway, "dead-letters replay --all --original", "replayed 1 of 1")
	if lines := linesWith(strings.Join(changeLines(t, b.Gateway, b.db, "shop"), "\n"), "insert keyless"); len(lines) != 1 {
		t.Errorf("the table without a key got %q", lines)
	}
	if status := requirePrints(t, b.Gateway, "status"); strings.Contains(status, "dead letter") {
		t.Error(status)
	}
}

func TestReplayedEventIsPublishedThoughItsRowIsGone(t *testing.T) {
	b := newPluginBench(t)
	b.Write("stamp.wasm", b.stamps[1])
	b.define("shop", `plugins: [{use: filter, with: {ops: [insert]}}, {use: ../stamp.wasm, on_error: dead_letter}, {use: outbox, with: {tables: 'shop\.t', subject: events, payload: note}}]`)
	b.begin()
	b.db.Exec(t, "INSERT shop.t VALUES (1, 'fail'); DELETE FROM shop.t")
	awaitStatus(t, b.Gateway, "1 dead letter")
	b.reload(func() { b.Write("stamp.wasm", b.stamps[2]) })
	requirePrints(t, b.Gateway, "dead-letters replay --all", "replayed 1 of 1")
	gateway.Consume(t, b.js, "shop", "cdc.shop.events", func(m gateway.Message) bool { return string(m.Data) != "fail" })
}

func TestTooManyDeadLettersStopTheReading(t *testing.T) {
	needTestAll(t, "takes half a minute")
	const letters = 11_000
	b := newPluginBench(t)
	b.Write("stamp.wasm", b.stamps[1])
	b.define("shop", "plugins: [{use: ../stamp.wasm, on_error: dead_letter}]", "stream: {max_bytes: 8MiB, when_full: drop}")
	b.begin()
	b.insert(1, letters, "'fail'")
	b.insert(letters+1, letters+900, "REPEAT('x', 10000)")
	awaitStatus(t, b.Gateway, "shop  stalled", "more than 10000 dead letters", "11,000 dead letters")
	b.awaitSample(1, "shop", "instance_state", `state="stalled"`)
	requirePrints(t, b.Gateway, "dead-letters discard --all", fmt.Sprintf("discarded %d of %[1]d", letters))
	awaitStatus(t, b.Gateway, "streaming", "900 rows")
}

func TestPurgeOfATableTakesItsDeadLetters(t *testing.T) {
	b := newPluginBench(t)
	b.Write("stamp.wasm", b.stamps[1])
	b.define("shop", "plugins: [{use: ../stamp.wasm, on_error: dead_letter}]")
	b.begin()
	b.db.Exec(t, "USE shop; CREATE TABLE other LIKE t; INSERT t VALUES (1, 'fail'), (2, 'fail'); INSERT other VALUES (1, 'fail')")
	awaitStatus(t, b.Gateway, "3 dead letters")
	requirePrints(t, b.Gateway, "dead-letters discard "+strings.Fields(strings.Split(requirePrints(t, b.Gateway, "dead-letters list"), "\n")[1])[0])
	requirePrints(t, b.Gateway, "stream purge shop.t --yes", "removed 2 messages", "still waiting: 1 dead letter;")
	requireSingle(t, linesWith(requirePrints(t, b.Gateway, "dead-letters list"), "insert"), "shop.other")
}
