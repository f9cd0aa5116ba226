package e2e

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

func TestARewindThatWouldHaltSaysSoFirst(t *testing.T) {
	t.Parallel()
	for _, version := range mysqld.Versions() {
		t.Run(version, func(t *testing.T) { rewindBeforeAnAlter(t, mysqld.New(t, mysqld.Options{Version: version})) })
	}
}

func rewindBeforeAnAlter(t *testing.T, db *mysqld.Server) {
	g := gateway.New(t)
	db.Exec(t, shopT+"CREATE TABLE shop.other (a INT PRIMARY KEY)")
	early := binlogPosition(t, db)
	db.Exec(t, "INSERT shop.other VALUES (1); ALTER TABLE shop.other ADD b INT; INSERT shop.t VALUES (1)")
	afterRows := binlogPosition(t, db)
	db.Exec(t, "ALTER TABLE shop.t ADD b INT")
	afterDDL := binlogPosition(t, db)
	db.Exec(t, "INSERT shop.t VALUES (2, 2)")
	g.Instance("shop", "source: "+db.URL(), `tables: {exclude: ['shop\.other']}`)
	g.Instance("lenient", "source: "+db.URL(), "on_table_error: skip")
	g.StartReady()
	js := gateway.Connect(t, g.NATS)

	refusal := requireExit(t, g, 1, "cursor set -i shop --yes "+early)
	requirePatterns(t, refusal, "shop.t, from …until "+afterDDL, "shop will halt", "add --force")
	if strings.Contains(refusal, "shop.other") {
		t.Errorf("a table that is not captured is named:\n%s", refusal)
	}
	token, err := os.ReadFile(filepath.Join(g.Dir, "data", "api-token"))
	requireNoError(t, err)
	caller := newAPIContract(t).caller(t, g, strings.TrimSpace(string(token)))
	caller.ok("POST /instances/shop/cursor", `{"to":"`+early+`"}`, `"until":"`+afterDDL+`"}],"halts":true`)
	caller.refused("POST /instances/shop/cursor", `{"to":"`+early+`","confirmed":true}`, http.StatusUnprocessableEntity, api.Refused, "would halt")
	caller.refused("POST /instances/shop/cursor", `{"to":"now","kind":"back"}`, http.StatusBadRequest, api.Invalid, "kind must be")
	file, offset, _ := strings.Cut(early, ":")
	g.Write("past.yaml", "source: {url: '"+db.URL()+"', start: {file: "+file+", offset: "+offset+"}}")
	requirePatterns(t, requireExit(t, g, 1, "instance apply past.yaml"), "would halt at "+early+", where the definition of shop.other is not known", "--force")
	requirePrints(t, g, "cursor set -i lenient --yes "+early, "shop.other, from "+early, "will be skipped")

	// Without rows before it, the ALTER does no harm.
	requirePrints(t, g, "cursor set -i shop --yes "+afterRows, "read afresh")
	requireStory(t, js, db, "shop", "alter~rewind a2,b2~rewind")

	requirePrints(t, g, "cursor set -i shop --yes --force "+early, "shop will halt")
	requireHalt(t, g, "shop", "cannot decode rows of shop.t")
	requirePrints(t, g, "cursor set -i shop --yes "+afterDDL, "skips")
	g.WaitReady("shop")
	// The history reaches that far now, and still lacks the table.
	requirePatterns(t, requireExit(t, g, 1, "cursor set -i shop --yes "+early), "shop will halt")
}

// dialogue is a command that runs while the test goes on.
type dialogue struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Scanner
}

func startDialogue(t *testing.T, g *gateway.Gateway, args ...string) *dialogue {
	ctx, cancel := context.WithTimeout(t.Context(), gateway.Patience)
	cmd := exec.CommandContext(ctx, gateway.Binary(), args...)
	cmd.Dir, cmd.Env = g.Dir, append(os.Environ(), "SLUICE_CONFIG="+filepath.Join(g.Dir, "sluice.yaml"))
	input, err := cmd.StdinPipe()
	requireNoError(t, err)
	output, err := cmd.StdoutPipe()
	requireNoError(t, err)
	cmd.Stderr = cmd.Stdout
	requireNoError(t, cmd.Start())
	t.Cleanup(func() { cancel(); _ = cmd.Wait() })
	return &dialogue{t, cmd, input, bufio.NewScanner(output)}
}

// await reads up to the next line that has the text.
func (d *dialogue) await(text string) {
	d.t.Helper()
	var passed []string
	for d.output.Scan() {
		if passed = append(passed, d.output.Text()); strings.Contains(d.output.Text(), text) {
			return
		}
	}
	d.t.Fatalf("%s did not print %q, only %q", d.cmd.Args[1:], text, passed)
}

func (d *dialogue) agree() {
	_, err := io.WriteString(d.input, "y\n")
	requireNoError(d.t, err)
}

func startPausedShop(t *testing.T) (*mysqld.Server, *gateway.Gateway) {
	t.Helper()
	db, g := mysqld.New(t, mysqld.Options{}), gateway.New(t)
	db.Exec(t, shopT)
	g.Instance("shop", "source: "+db.URL(), "paused: true")
	g.Start()
	awaitStatus(t, g, "paused")
	return db, g
}

func TestAConfirmedMoveIsTheOneThatWasDescribed(t *testing.T) {
	t.Parallel()
	db, g := startPausedShop(t)
	js := gateway.Connect(t, g.NATS)

	stay := startDialogue(t, g, "cursor", "set", "now")
	stay.await("Nothing repeats")
	db.Exec(t, "INSERT shop.t VALUES (1)")
	skip := startDialogue(t, g, "cursor", "set", "now")
	skip.await("will be missed")

	g.Instance("shop", "source: "+db.URL())
	db.Exec(t, "INSERT shop.t VALUES (2)")
	requireStory(t, js, db, "shop", "a1 a2")
	skip.agree()
	skip.await("the skip would be a rewind")
	stay.agree()
	stay.await("goes on from")
	db.Exec(t, "INSERT shop.t VALUES (3)")
	requireStory(t, js, db, "shop", "a1 a2 a3")
}

func TestASkipInAScriptDoesNotFailWhenReadingPassesIt(t *testing.T) {
	t.Parallel()
	db, g := startPausedShop(t)
	db.Exec(t, "INSERT shop.t VALUES (1)")

	// The proxy holds the confirmation back until the instance has read on.
	var posts atomic.Int32
	readOn := make(chan struct{})
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(&url.URL{Scheme: "http", Host: g.HTTP}); r.In.Method == http.MethodPost && posts.Add(1) == 2 {
			wait.On(t.Context(), readOn)
		}
	}})
	t.Cleanup(proxy.Close)
	skip := startDialogue(t, g, "cursor", "set", "now", "--yes", "--api", proxy.URL)
	skip.await("will be missed")
	g.Await("the confirmation", func() bool { return posts.Load() == 2 })
	g.Instance("shop", "source: "+db.URL())
	db.Exec(t, "INSERT shop.t VALUES (2)")
	js := gateway.Connect(t, g.NATS)
	requireStory(t, js, db, "shop", "a1 a2")
	close(readOn)
	skip.await("nothing was skipped")
	skip.await("goes on from")
	requireStory(t, js, db, "shop", "a1 a2")
}
