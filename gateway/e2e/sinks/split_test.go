package sinks

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/fold"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const posts, authors, manyTags = 60, 8, 2500

// blog has authors and posts, which are soft-deleted. A plugin splits each post into its tags, and a later one drops the tag "g".
type blog struct {
	*rig
	random *rand.Rand
}

func followsSplitRowsAndSoftDeletes(r *rig) {
	b := &blog{r, rand.New(rand.NewPCG(18, 1))}
	_, err := wasm.Build("./testdata/tags", filepath.Join(r.Dir, "tags.wasm"), "")
	check(r.t, err)
	r.provide("author", "post_tag")
	r.expect = splitPosts
	r.exec(`CREATE TABLE author (id INT PRIMARY KEY, deleted_at DATE);
		CREATE TABLE post (id INT PRIMARY KEY, author INT, title VARCHAR(40), tags TEXT, deleted_at DATE,
			FOREIGN KEY (author) REFERENCES author (id) ON DELETE CASCADE ON UPDATE CASCADE);
		INSERT author SELECT i, IF(i = 2, '2026-12-25', NULL) FROM ` + numbers(authors) + `;
		INSERT post SELECT i, 1 + i % 8, 'first', 'a b c g', IF(i % 7, NULL, '2026-12-25') FROM ` + numbers(posts))

	b.configure("1GiB")
	r.StartReady()
	_, err = gateway.Connect(r.t, r.NATS).CreateConsumer(r.t.Context(), "SLUICE_"+r.name, jetstream.ConsumerConfig{Durable: "idle"})
	check(r.t, err)
	b.write(60) // beside the snapshot and the first copy
	r.awaitEqual("the first copy")
	b.awaitSnapshot()

	b.write(40)
	r.exec("DELETE FROM author WHERE id = 3; UPDATE author SET id = 30 WHERE id = 4")
	r.Kill()
	b.write(20)
	r.StartReady()
	b.cutATransaction()
	b.write(20)
	r.awaitEqual("kills")

	// The second letter has the bad tags in its before image, so it fails for good.
	r.exec("INSERT post VALUES (900, NULL, 'mended', 'a b c', NULL); UPDATE post SET tags = 'b b' WHERE id = 900; UPDATE post SET tags = 'd b' WHERE id = 900")
	r.await("two dead letters", func() error { return b.prints("2 dead letters", "status") })
	check(r.t, b.prints("replayed 1 of 2", "dead-letters", "replay", "--all"))
	r.awaitEqual("a replay")
	for _, table := range []string{".post", ".author"} {
		r.command("verify", r.name+table)
	}

	r.onTarget("DELETE FROM DB.post_tag WHERE id = 900 AND tag = 'b'", "UPDATE DB.post_tag SET tag = 'stray' WHERE id = 900")
	check(r.t, b.prints("3 differ", "verify", r.name+".post_tag", "--sink", "copy", "--repair"))
	r.awaitEqual("a repair")
	r.onTarget("UPDATE DB.post_tag SET tag = 'stray' WHERE id = 900 AND tag = 'b'")
	r.command("sink", "recopy", "copy")
	b.write(20)
	r.awaitEqual("another copy")
	b.requireFolds()
}

// configure puts the cuts between messages, and those between partitions, inside the rows of one change.
func (b *blog) configure(room string) {
	b.Instance(b.name, "source: {url: '"+b.db.URL()+"', start: snapshot}", "tables: {include: ['"+b.name+`\..*', 'sluice_marker_.*'], optional: ['sluice_marker_.*']}`,
		b.sink(), "snapshot: {chunk_rows: 5}", "stream: {max_bytes: "+room+"}",
		`plugins: [{use: ../tags.wasm}, {use: ../tags.wasm, with: {split: true}, on_error: dead_letter},`+
			` {use: filter, with: {tables: '.*\.post_tag', where: "row.tag != 'g'"}}]`,
		"outputs: [{prefix: small, max_message_bytes: 1KiB, commit_records: true}, {prefix: parts, rows_per_message: 1, partition: {count: 3}},"+
			" {prefix: flat, format: canal-json}]")
}

func (b *blog) write(statements int) {
	for range statements {
		id, other, words := 1+b.random.IntN(posts), 1+b.random.IntN(posts), strings.Fields("a b c d e f g")
		b.random.Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
		tags := strings.Join(words[:b.random.IntN(len(words))], " ")
		choices := []string{
			"INSERT IGNORE post VALUES (%[1]d, 1, 'new', '%[3]s', NULL)",
			"UPDATE post SET tags = '%[3]s' WHERE id IN (%[1]d, %[2]d)",
			"UPDATE post SET tags = CONCAT(tags, ' x%[2]d') WHERE id = %[1]d AND tags NOT LIKE '%%x%%'",
			"UPDATE post SET title = 'title %[2]d' WHERE id BETWEEN %[1]d AND %[1]d + 2",
			"UPDATE IGNORE post SET id = %[2]d WHERE id = %[1]d",
			"UPDATE post SET deleted_at = IF(deleted_at, NULL, '2026-12-26') WHERE id IN (%[1]d, %[2]d)",
			"UPDATE author SET deleted_at = IF(deleted_at, NULL, '2026-12-26') WHERE id = 1 + %[1]d %% 8",
			"DELETE FROM post WHERE id = %[1]d",
		}
		b.exec(fmt.Sprintf(choices[b.random.IntN(len(choices))], id, other, tags))
	}
}

func (b *blog) prints(text string, args ...string) error {
	if output, err := b.Run(args...); !strings.Contains(output, text) {
		return fmt.Errorf("sluice %s does not print %q: %w\n%s", strings.Join(args, " "), text, err, output)
	}
	return nil
}

func (b *blog) awaitSnapshot() {
	gateway.Consume(b.t, gateway.Connect(b.t, b.NATS), b.name, "small."+b.name+".post_tag", func(m gateway.Message) bool {
		return !strings.Contains(string(m.Data), `"phase":"end"`)
	})
}

// cutATransaction kills the gateway while the stream, which is full, holds only some of the rows that one change splits into.
func (b *blog) cutATransaction() {
	js := gateway.Connect(b.t, b.NATS)
	stored := func() uint64 {
		stream, err := js.Stream(b.t.Context(), "SLUICE_"+b.name)
		check(b.t, err)
		return stream.CachedInfo().State.Bytes
	}
	b.awaitEqual("a restart")
	before := stored()
	b.configure(strconv.FormatUint(before+1<<20, 10))
	b.WaitLog("reloaded")
	var many strings.Builder
	for i := range manyTags {
		fmt.Fprintf(&many, " t%d", i)
	}
	b.exec("INSERT post VALUES (800, 1, 'many', '" + many.String() + "', NULL)")
	b.await("a full stream", func() error { return b.prints("stalled", "status") })
	b.Kill()
	b.configure("1GiB")
	b.StartReady()
	b.exec("UPDATE post SET tags = 't0 t2' WHERE id = 800")
}

// splitPosts is what the plugins should make of the tables.
func splitPosts(tables []*table) []*table {
	for _, t := range tables {
		t.rows = slices.DeleteFunc(t.rows, func(row fold.Row) bool { return row["deleted_at"] != fold.Null })
	}
	t := named(tables, "post")
	at, posts := t.column("tags"), t.rows
	t.shape.Name, t.shape.Key, t.rows = "post_tag", []int{0, len(t.shape.Columns) - 1}, nil
	t.shape.Columns = append(slices.Delete(t.shape.Columns, at, at+1),
		abi.Column{Name: "tag", Type: "varchar(40)", Kind: abi.Text}, abi.Column{Name: "place", Type: "int", Kind: abi.Int})
	for _, post := range posts {
		for place, tag := range strings.Fields(strings.TrimPrefix(string(post["tags"]), `"`)) {
			row := maps.Clone(post)
			delete(row, "tags")
			if row["tag"], row["place"] = fold.Text(tag), fold.Value(strconv.Itoa(place)); tag != "g" {
				t.rows = append(t.rows, row)
			}
		}
	}
	return tables
}
