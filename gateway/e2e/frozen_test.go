package e2e

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

const storedDefinitions = "SLUICE_DEFINITIONS=nats"

// An archive holds a stopped gateway's folder, and the binlog that it has yet to read. It is never rewritten.
func TestFrozenDataOpensAndResumes(t *testing.T) {
	t.Parallel()
	for _, archive := range frozenArchives(t) {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			g := thaw(t, archive)
			addUnreadBinlog(t, g)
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

// All but the first archive also hold a mask, a Go plugin, dead letters, a large payload, an open XA transaction and a Canal client.
func TestFrozenStateOpensAndResumes(t *testing.T) {
	t.Parallel()
	for _, archive := range frozenArchives(t) {
		if name := filepath.Base(archive); name != "1.zip" {
			t.Run(name, func(t *testing.T) { requireStateResumes(t, thaw(t, archive)) })
		}
	}
}

func frozenArchives(t *testing.T) []string {
	archives, err := filepath.Glob("testdata/frozen/*.zip")
	if err != nil || len(archives) == 0 {
		t.Fatalf("no archives: %v", err)
	}
	return archives
}

func requireStateResumes(t *testing.T, g *gateway.Gateway) {
	canal := gateway.FreeAddress(t)
	g.Env = append(g.Env, "SLUICE_CANAL_LISTEN="+canal, "SLUICE_CANAL_PASSWORD=canal")
	addUnreadBinlog(t, g)
	g.StartReady()
	var ids []string
	gateway.Consume(t, gateway.Connect(t, g.NATS), "crm", "cdc.crm.crm.user", func(m gateway.Message) bool {
		var change struct{ Rows []struct{ After frozenUser } }
		requireNoError(t, json.Unmarshal(m.Data, &change))
		for _, row := range change.Rows {
			if u := row.After; u.Email != "***" || u.Stamp != "1" || (u.ID == 3) != (len(u.Note) == 3000) {
				t.Errorf("a row came out as %+v", u)
			}
			if u := row.After; u.ID > 3 && u.Tidy != "***" {
				t.Errorf("the column that is generated from the masked one came out as %q", u.Tidy)
			}
			ids = append(ids, fmt.Sprint(row.After.ID))
		}
		return len(ids) < 4
	})
	requireLines(t, ids, "1", "3", "4", "5")
	requirePrints(t, g, "dead-letters list -i crm", "crm.user")
	requirePrints(t, g, "dead-letters list -i trimmed", "bulk.t")

	client := canaltest.Dial(t, canal, "crm").Subscribe("")
	if id := client.NextRow(); id != "3" {
		t.Fatalf("the Canal client went on at row %v", id)
	}
}

type frozenUser struct {
	ID                       int
	Email, Tidy, Note, Stamp string
}

func addUnreadBinlog(t *testing.T, g *gateway.Gateway) {
	requireNoError(t, os.Rename(filepath.Join(g.Dir, "unread"), filepath.Join(g.Dir, "binlogs", "binlog.000002")))
}

func TestDataOfANewerVersionIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	g := thaw(t, "testdata/frozen/1.zip")
	file := filepath.Join(g.Dir, "instances", "shop.yaml")
	requireNoError(t, os.Rename(file, file+".off"))
	g.Start()
	g.WaitLog("listening")
	js := g.Admin()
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
