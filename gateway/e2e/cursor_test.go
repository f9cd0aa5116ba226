package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// story spells the messages of table shop.t in order: a DDL's kind or a row's values, and after a "~" any Sluice-Replay.
func story(t *testing.T, js jetstream.JetStream, db *mysqld.Server, instance string) string {
	t.Helper()
	var words []string
	gateway.ConsumeAll(t, js, db, instance, "cdc."+instance, func(m gateway.Message) {
		var document struct {
			Table, Kind string
			Rows        []struct{ After json.RawMessage }
		}
		if err := json.Unmarshal(m.Data, &document); err != nil {
			t.Fatal(err)
		}
		word := document.Kind
		for _, row := range document.Rows {
			word += strings.NewReplacer(`"`, "", ":", "", "{", "", "}", "").Replace(string(row.After))
		}
		if document.Table == "t" {
			words = append(words, strings.TrimSuffix(word+"~"+m.Header.Get("Sluice-Replay"), "~"))
		}
	})
	return strings.Join(words, " ")
}

func requireStory(t *testing.T, js jetstream.JetStream, db *mysqld.Server, instance, want string) {
	t.Helper()
	if got := story(t, js, db, instance); got != want {
		t.Fatalf("the stream holds\n%s\nand not\n%s", got, want)
	}
}

// requirePrints runs a command that must succeed and print each of the texts.
func requirePrints(t *testing.T, g *gateway.Gateway, command string, texts ...string) string {
	t.Helper()
	output, err := g.Run(strings.Fields(command)...)
	for _, text := range append(texts, "") {
		if err != nil || !strings.Contains(output, text) {
			t.Fatalf("sluice %s: %v; want %q in\n%s", command, err, text, output)
		}
	}
	return output
}

func binlogEnd(t *testing.T, db *mysqld.Server) (file string, offset uint64) {
	t.Helper()
	rows, err := db.DB().Query("SHOW BINARY LOGS")
	if err != nil {
		t.Fatal(err)
	}
	defer rows.Close()
	columns, _ := rows.Columns()
	for rows.Next() && err == nil {
		err = rows.Scan([]any{&file, &offset, new(any)}[:len(columns)]...)
	}
	if err != nil || rows.Err() != nil {
		t.Fatal(err, rows.Err())
	}
	return file, offset
}

func binlogPosition(t *testing.T, db *mysqld.Server) string {
	t.Helper()
	file, offset := binlogEnd(t, db)
	return fmt.Sprint(file, ":", offset)
}

// purgeBinlog waits until the server has dropped every file but a new one.
func purgeBinlog(t *testing.T, db *mysqld.Server) {
	t.Helper()
	db.Exec(t, "FLUSH BINARY LOGS")
	file, _ := binlogEnd(t, db)
	gateway.Eventually(t, "the purge", func() bool {
		db.Exec(t, "PURGE BINARY LOGS TO '"+file+"'")
		var files int
		rows, err := db.DB().Query("SHOW BINARY LOGS")
		if err != nil {
			t.Fatal(err)
		}
		defer rows.Close()
		for rows.Next() {
			files++
		}
		return rows.Err() == nil && files == 1
	})
}

const shopT = "CREATE DATABASE shop; CREATE TABLE shop.t (a INT PRIMARY KEY);"

func TestCursorRewindsAndSkips(t *testing.T) {
	t.Parallel()
	for _, options := range []mysqld.Options{{}, {NoGTID: true}} {
		db, g := mysqld.New(t, options), gateway.New(t)
		g.Instance("shop", "source: "+db.URL())
		g.StartReady()
		js := gateway.Connect(t, g.NATS)
		db.Exec(t, shopT+"INSERT shop.t VALUES (1)")
		early := binlogPosition(t, db)
		db.Exec(t, "INSERT shop.t VALUES (2); ALTER TABLE shop.t ADD b INT; INSERT shop.t VALUES (3, 3)")
		want := "create a1 a2 alter a3,b3"
		requireStory(t, js, db, "shop", want)

		if output, err := g.Run("cursor", "set", early); err == nil || !strings.Contains(output, "will repeat") {
			t.Fatalf("without --yes: %v\n%s", err, output)
		}
		requirePrints(t, g, "cursor set --yes "+early, "rewinds", "goes on from "+early)
		db.Exec(t, "INSERT shop.t VALUES (4, 4)")
		want += " a2~rewind alter~rewind a3,b3~rewind a4,b4"
		requireStory(t, js, db, "shop", want)

		// The skip must follow the first ALTER, since the second makes the server's definition useless.
		db.Exec(t, "SET binlog_format = STATEMENT; INSERT shop.t VALUES (5, 5); SET binlog_format = ROW; ALTER TABLE shop.t ADD c INT")
		late := binlogPosition(t, db)
		db.Exec(t, "INSERT shop.t VALUES (6, 6, 6); ALTER TABLE shop.t DROP b")
		g.WaitLog("logged as a statement")
		requirePrints(t, g, "cursor set --yes "+late, "skips", "will be missed")
		requireStory(t, js, db, "shop", want+" a6,b6,c6 alter")
		requirePrints(t, g, "cursor show", "shop", db.Addr, "binlog.")
		gateway.Consume(t, js, "shop", "_sluice.shop.log.cursor", func(m gateway.Message) bool {
			return !strings.Contains(string(m.Data), `"kind":"skip"`)
		})
		g.Stop()
	}
}

func TestCursorSetIsTheWayOutOfEachHalt(t *testing.T) {
	t.Parallel()
	db, g := mysqld.New(t, mysqld.Options{}), gateway.New(t)
	g.Instance("shop", "source: "+db.URL())
	g.Instance("eager", "source: {url: '"+db.URL()+"', on_purged: skip}")
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	db.Exec(t, shopT+"INSERT shop.t VALUES (1)")
	requireStory(t, js, db, "shop", "create a1")
	requireStory(t, js, db, "eager", "create a1")

	g.Await("both cursors to reach the end", func() bool {
		return strings.Contains(requirePrints(t, g, "cursor show -i shop"), binlogPosition(t, db)) &&
			strings.Contains(requirePrints(t, g, "cursor show -i eager"), binlogPosition(t, db))
	})
	g.Stop()
	purgeBinlog(t, db) // the GTIDs show that this misses nothing
	g.StartReady()
	if strings.Contains(g.Log(), "purged") {
		t.Fatal("a purge of what had been read was taken for a loss")
	}

	g.Stop()
	db.Exec(t, "INSERT shop.t VALUES (2); ALTER TABLE shop.t ADD b INT")
	purgeBinlog(t, db)
	db.Exec(t, "INSERT shop.t VALUES (3, 3)")
	g.Start()
	g.WaitLog("has been purged")
	g.WaitLog("its changes are missed")
	requirePrints(t, g, "cursor set earliest -i shop --yes", "will be missed", "read afresh")
	requireStory(t, js, db, "shop", "create a1 a3,b3")
	requireStory(t, js, db, "eager", "create a1 a3,b3")
	gateway.Consume(t, js, "eager", "_sluice.eager.log.cursor", func(m gateway.Message) bool {
		if record := string(m.Data); !strings.Contains(record, `"by":"on_purged"`) || !strings.Contains(record, `"missed":`) {
			t.Errorf("the skip's record is %s", record)
		}
		return false
	})

	state, err := g.Admin().KeyValue(t.Context(), "SLUICE_state")
	if err == nil {
		err = state.Purge(t.Context(), "shop.schema.shop.index")
	}
	if err != nil {
		t.Fatal(err)
	}
	g.Stop()
	position := binlogPosition(t, db)
	db.Exec(t, "INSERT shop.t VALUES (4, 4)")
	g.Start()
	g.WaitLog("the schema history is gone")
	requirePrints(t, g, "cursor set -i shop --yes "+position, "read afresh")
	requireStory(t, js, db, "shop", "create a1 a3,b3 a4,b4")

	db.Replication(t, "RESET BINARY LOGS AND GTIDS")
	g.WaitLog("cannot send its binlog")
	g.Stop()
	g.Start()
	g.WaitLog("reset or restored")
	requirePrints(t, g, "cursor set now -i shop --yes", "another binlog")
	db.Exec(t, "INSERT shop.t VALUES (5, 5)")
	requireStory(t, js, db, "shop", "create a1 a3,b3 a4,b4 a5,b5")
}
