package e2e

import (
	"archive/zip"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
)

var freeze = flag.String("freeze", "", "write what this version stores to a new `archive` in testdata/frozen")

// frozenScript fills two binlog files. The gateway reads only the first before it is frozen.
const frozenScript = `CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, note TEXT CHARSET gbk); INSERT d.t VALUES (1, '一 4111111111111111');
	CREATE DATABASE crm; CREATE TABLE crm.user (id INT PRIMARY KEY, email VARCHAR(80), tidy VARCHAR(80) AS (LOWER(email)), note TEXT);
	INSERT crm.user (id, email, note) VALUES (1, 'Ann@example.com', ''), (2, 'Bob@example.com', 'fail');
	INSERT crm.user (id, email, note) VALUES (3, 'Cy@example.com', REPEAT('x', 3000));
	XA START 'open'; INSERT crm.user (id, email, note) VALUES (4, 'Di@example.com', ''); XA END 'open'; XA PREPARE 'open';
	CREATE DATABASE bulk; CREATE TABLE bulk.t (id INT PRIMARY KEY, note TEXT); INSERT bulk.t VALUES (0, 'fail');
	INSERT bulk.t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200) SELECT i, REPEAT('x', 1000) FROM n;
	CREATE DATABASE last;
	FLUSH BINARY LOGS;
	INSERT d.t VALUES (2, '二 4242424242424242'); ALTER TABLE d.t ADD size ENUM('S', 'L'); INSERT d.t VALUES (3, '三', 'L');
	XA COMMIT 'open'; INSERT crm.user (id, email, note) VALUES (5, 'Eve@example.com', '')`

func TestFreeze(t *testing.T) {
	if *freeze == "" {
		t.Skip("-freeze names the archive to write")
	}
	wasm.RequireRust(t)
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, frozenScript)
	g, canal := gateway.New(t), gateway.FreeAddress(t)
	for from, to := range map[string]string{"binlog.000001": "binlogs/binlog.000001", "binlog.000002": "unread"} {
		data, err := os.ReadFile(filepath.Join(db.Dir, from))
		requireNoError(t, err)
		g.Write(to, string(data))
	}
	g.Write("data/gateway", "frozen")
	storePluginsAndDefinition(t, g, db)

	g.Env = []string{"BINLOGS=" + filepath.Join(g.Dir, "binlogs"), "SLUICE_CANAL_LISTEN=" + canal, "SLUICE_CANAL_PASSWORD=canal"}
	const source, stamp = "source: {url: 'file://${BINLOGS}'}", "{use: 'store:stamp', on_error: dead_letter}"
	g.Instance("shop", source, "tables: {include: 'd\\..*'}", "stream: {max_age: 36500d}", "plugins: [{use: 'store:cards', with: {columns: [note]}}]")
	g.Instance("crm", source, "tables: {include: 'crm\\..*|last\\..*'}", "stream: {max_age: 36500d}",
		"plugins: [{use: mask, with: {columns: {crm.user.email: redact}}}, "+stamp+"]",
		"outputs: [{max_message_bytes: 1KiB}, {format: canal-proto, prefix: canal.crm, canal: {batch_mode: itemsize}}]")
	g.Instance("trimmed", source, "tables: {include: 'bulk\\..*|last\\..*'}", "stream: {max_age: 36500d, max_bytes: 128KiB}",
		"plugins: ["+stamp+"]", "outputs: [{max_message_bytes: 8KiB}]")
	g.StartReady()
	js := gateway.Connect(t, g.NATS)
	gateway.Consume(t, js, "shop", "cdc.shop.d.t", func(m gateway.Message) bool { return linesOf(t, m)[0] == "create t" })
	for _, instance := range []string{"crm", "trimmed"} {
		gateway.Consume(t, js, instance, "cdc."+instance+".last.>", func(gateway.Message) bool { return false })
	}
	reader, err := js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "reader", FilterSubject: "cdc.shop.d.t"})
	requireNoError(t, err)
	first, err := reader.Next()
	requireNoError(t, err)
	requireNoError(t, first.DoubleAck(t.Context()))
	client := canaltest.Dial(t, canal, "crm").Subscribe("")
	client.NextRow()
	client.Get(1, 0) // its answer shows that the ack has arrived
	g.Stop()

	for _, name := range []string{"sluice.yaml", "kept.yaml", "stamp.wasm", "data/cache", "data/api-token", "data/api-read-token", "data/nats-token"} {
		requireNoError(t, os.RemoveAll(filepath.Join(g.Dir, name)))
	}
	requireNoError(t, writeArchive(filepath.Join("testdata", "frozen", *freeze), os.DirFS(g.Dir)))
}

// storePluginsAndDefinition pushes a Rust plugin and a Go plugin, and stores the paused instance "kept".
func storePluginsAndDefinition(t *testing.T, g *gateway.Gateway, db *mysqld.Server) {
	root, err := filepath.Abs("../..")
	requireNoError(t, err)
	g.Env = []string{storedDefinitions, "RUSTFLAGS=--remap-path-prefix=" + root + "=."}
	g.Start()
	g.WaitLog("listening")
	cards := filepath.Join(root, "examples", "plugins", "cards")
	requirePrints(t, g, "plugin build "+cards)
	requirePrints(t, g, "plugin push "+filepath.Join(cards, "cards.wasm"))
	stamp, err := buildPlugin("./testdata/stamp", "1")
	requireNoError(t, err)
	g.Write("stamp.wasm", stamp)
	requirePrints(t, g, "plugin push stamp.wasm")
	g.Write("kept.yaml", "source: {url: '"+db.URL()+"'}")
	requirePrints(t, g, "instance apply kept.yaml")
	g.WaitReady("kept")
	requirePrints(t, g, "instance pause kept")
	g.Stop()
}

func writeArchive(path string, files fs.FS) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	return errors.Join(archive.AddFS(files), archive.Close(), file.Close())
}
