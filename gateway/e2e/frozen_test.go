package e2e

import (
	"archive/zip"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/testbed/rust"
)

var freeze = flag.String("freeze", "", "write what this version stores to a new `archive` in testdata/frozen")

const storedDefinitions = "SLUICE_DEFINITIONS=nats"

// An archive holds a stopped gateway's folder, and the binlog that it has yet to read. It is never rewritten.
func TestFrozenDataOpensAndResumes(t *testing.T) {
	t.Parallel()
	archives, err := filepath.Glob("testdata/frozen/*.zip")
	if err != nil || len(archives) == 0 {
		t.Fatalf("no archives: %v", err)
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			g := thaw(t, archive)
			requireNoError(t, os.Rename(filepath.Join(g.Dir, "unread"), filepath.Join(g.Dir, "binlogs", "binlog.000002")))
			g.Start()
			g.WaitReady("shop")
			js := gateway.Connect(t, g.NATS)
			var lines []string
			gateway.Consume(t, js, "shop", "cdc.shop.d.t", func(m gateway.Message) bool {
				lines = append(lines, linesOf(t, m)...)
				return len(lines) < 5
			})
			requireLines(t, lines, "create t", `insert t {"id":1,"note":"一 ************1111"}`,
				`insert t {"id":2,"note":"二 ************4242"}`, "alter t", `insert t {"id":3,"note":"三","size":"L"}`)

			reader, err := js.Consumer(t.Context(), "SLUICE_shop", "reader")
			requireNoError(t, err)
			next, err := reader.Next(jetstream.FetchMaxWait(gateway.Patience))
			requireNoError(t, err)
			requireLines(t, linesOf(t, gateway.Message{Data: next.Data()}), lines[1])
			requirePrints(t, g, "schema history d.t -i shop", "CREATE TABLE")
			requirePrints(t, g, "plugin list", "cards")
			g.Stop()

			g.Env = append(g.Env, storedDefinitions)
			g.Start()
			g.Await("the stored definition", func() bool { _, body := g.Get("/readyz/kept"); return strings.Contains(body, "paused") })
		})
	}
}

func TestDataOfANewerVersionIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	g := thaw(t, "testdata/frozen/1.zip")
	file := filepath.Join(g.Dir, "instances", "shop.yaml")
	requireNoError(t, os.Rename(file, file+".off"))
	g.Start()
	g.WaitLog("listening")
	js := gateway.Connect(t, g.NATS)
	newer, err := js.Publish(t.Context(), "_sluice.shop.log.checkpoint", []byte(`{"format":1000}`))
	requireNoError(t, err)
	requireNoError(t, os.Rename(file+".off", file))
	g.WaitLog("upgrade Sluice")
	stream, err := js.Stream(t.Context(), "SLUICE_shop")
	requireNoError(t, err)
	if state := stream.CachedInfo().State; state.FirstSeq != 1 || state.LastSeq != newer.Sequence || state.Msgs != newer.Sequence {
		t.Fatalf("the stream had messages 1 to %d, and is now %+v", newer.Sequence, state)
	}
}

func thaw(t *testing.T, archive string) *gateway.Gateway {
	files, err := zip.OpenReader(archive)
	requireNoError(t, err)
	defer files.Close()
	g := gateway.New(t)
	requireNoError(t, os.CopyFS(g.Dir, files))
	g.Env = []string{"BINLOGS=" + filepath.Join(g.Dir, "binlogs")}
	return g
}

func TestFreeze(t *testing.T) {
	if *freeze == "" {
		t.Skip("-freeze names the archive to write")
	}
	rust.Require(t)
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, `CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, note TEXT CHARSET gbk); INSERT d.t VALUES (1, '一 4111111111111111');
		FLUSH BINARY LOGS; INSERT d.t VALUES (2, '二 4242424242424242'); ALTER TABLE d.t ADD size ENUM('S', 'L'); INSERT d.t VALUES (3, '三', 'L')`)
	g := gateway.New(t)
	for from, to := range map[string]string{"binlog.000001": "binlogs/binlog.000001", "binlog.000002": "unread"} {
		data, err := os.ReadFile(filepath.Join(db.Dir, from))
		requireNoError(t, err)
		g.Write(to, string(data))
	}
	root, err := filepath.Abs("../..")
	requireNoError(t, err)
	g.Env = []string{storedDefinitions, "BINLOGS=" + filepath.Join(g.Dir, "binlogs"), "RUSTFLAGS=--remap-path-prefix=" + root + "=."}
	g.Write("data/gateway", "frozen")
	g.Start()
	g.WaitLog("listening")
	cards := filepath.Join(root, "examples", "plugins", "cards")
	requirePrints(t, g, "plugin build "+cards)
	requirePrints(t, g, "plugin push "+filepath.Join(cards, "cards.wasm"))
	g.Write("kept.yaml", "source: {url: '"+db.URL()+"'}")
	requirePrints(t, g, "instance apply kept.yaml")
	g.WaitReady("kept")
	requirePrints(t, g, "instance pause kept")
	g.Stop()

	g.Env = g.Env[1:]
	g.Instance("shop", "source: {url: 'file://${BINLOGS}'}", "stream: {max_age: 36500d}", "plugins: [{use: 'store:cards', with: {columns: [note]}}]")
	g.Start()
	g.WaitReady("shop")
	js := gateway.Connect(t, g.NATS)
	gateway.Consume(t, js, "shop", "cdc.shop.d.t", func(m gateway.Message) bool { return linesOf(t, m)[0] == "create t" })
	reader, err := js.CreateConsumer(t.Context(), "SLUICE_shop", jetstream.ConsumerConfig{Durable: "reader", FilterSubject: "cdc.shop.d.t"})
	requireNoError(t, err)
	first, err := reader.Next()
	requireNoError(t, err)
	requireNoError(t, first.DoubleAck(t.Context()))
	g.Stop()

	for _, name := range []string{"sluice.yaml", "kept.yaml", "data/cache", "data/api-token", "data/api-read-token"} {
		requireNoError(t, os.RemoveAll(filepath.Join(g.Dir, name)))
	}
	requireNoError(t, writeArchive(filepath.Join("testdata", "frozen", *freeze), os.DirFS(g.Dir)))
}

func writeArchive(path string, files fs.FS) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	return errors.Join(archive.AddFS(files), archive.Close(), file.Close())
}
