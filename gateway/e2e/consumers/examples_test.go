package consumers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// exampleRig gives each example an instance that captures the database of the same name.
type exampleRig struct{ rig }

func TestExamples(t *testing.T) {
	t.Parallel()
	r := &exampleRig{newRig(t)}
	r.db.Exec(t, `CREATE DATABASE shop; CREATE TABLE shop.book (id INT PRIMARY KEY, title TEXT, stock INT NOT NULL, price DECIMAL(6, 2));
		INSERT shop.book VALUES (1, 'Emma', 0, 5), (2, 'Romola', 4, 7); CREATE TABLE shop.pen LIKE shop.book; INSERT shop.pen VALUES (1, 'Quill', 0, 1)`)
	r.db.Exec(t, "CREATE DATABASE audit; CREATE TABLE audit.t (id BIGINT UNSIGNED PRIMARY KEY, note LONGTEXT); INSERT audit.t VALUES (0, '')")
	for name, settings := range map[string]string{
		"shop": "", "audit": "outputs: [{format: json, pack: true, rows_per_message: 2, max_message_bytes: 64KiB}]",
	} {
		r.Instance(name, "source: {url: '"+r.db.URL()+"', start: snapshot}", `tables: {include: ['`+name+`\..*']}`, "stream: {max_bytes: 256MiB}", settings)
	}
	r.start(t)
	for name, test := range map[string]func(*testing.T){"restock": r.restock, "audit": r.audit} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (r *exampleRig) restock(t *testing.T) {
	program := filepath.Join(t.TempDir(), "restock")
	runIn(t, "restock", "go", "build", "-o", program)
	example := start(t, program, "-nats", r.consumerURL(), "-instance", "shop")
	r.db.Exec(t, "UPDATE shop.pen SET stock = 9; UPDATE shop.book SET price = 6; UPDATE shop.book SET stock = stock + 3")
	want := "Emma is back: 3 in stock\n"
	printed := func() string { return cmp.Diff(want, example.output()) }
	example.await(printed)

	// What happens while it is stopped is not missed, and what it has acknowledged does not come again.
	example.await(func() string {
		c, err := r.js.Consumer(t.Context(), "SLUICE_shop", "restock")
		check(t, err)
		return unless(c.CachedInfo().NumAckPending == 0, "the batch is not acknowledged")
	})
	example.stop()
	r.db.Exec(t, "INSERT shop.book VALUES (3, 'Kim', 2, 4); DELETE FROM shop.book WHERE id = 1; UPDATE shop.book SET stock = 0; UPDATE shop.book SET stock = 1 WHERE id = 2")
	example.restart()
	want += "Romola is back: 1 in stock\n"
	example.await(printed)
}

func (r *exampleRig) audit(t *testing.T) {
	node := needs(t, "node", "install Node.js 20 or later")
	runIn(t, "audit", needs(t, "npm", "install Node.js 20 or later"), "run", "prestart", "--no-audit", "--no-fund")
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	example := start(t, node, filepath.Join(examples, "audit", "build", "audit.js"), "--nats", r.consumerURL(), "--instance", "audit", "--log", log)

	const first uint64 = 1<<64 - 100
	var want []string
	insert := func(count int, note string) {
		var values []string
		for range count {
			id := first + uint64(len(want))
			values, want = append(values, fmt.Sprintf("(%d, %s)", id, note)), append(want, fmt.Sprintf("insert [%d] %[1]d", id))
		}
		r.db.Exec(t, "INSERT audit.t VALUES "+strings.Join(values, ", "))
	}
	complete := func() string {
		text, _ := os.ReadFile(log)
		var got []string
		for line := range bytes.Lines(text) {
			var entry struct {
				Op    string
				Key   json.RawMessage
				After struct{ ID uint64 }
			}
			if err := json.Unmarshal(line, &entry); err != nil {
				return err.Error()
			}
			got = append(got, fmt.Sprintf("%s %s %d", entry.Op, entry.Key, entry.After.ID))
		}
		return cmp.Diff(want, got)
	}
	insert(1, "REPEAT('书', 100000)")
	insert(30, "'three\nlines\u2028here'")
	example.await(complete)

	// A crash cuts the last line, and the whole stream comes again.
	example.kill()
	info, err := os.Stat(log)
	check(t, err)
	check(t, os.Truncate(log, info.Size()-20))
	check(t, r.js.DeleteConsumer(t.Context(), "SLUICE_audit", "audit"))
	example.restart()
	insert(5, "NULL")
	example.await(complete)
	example.await(func() string { return unless(strings.Contains(example.output(), "lag "), "no lag is shown") })
	example.stop()
}
