package e2e

import (
	"context"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// requireNoSecret relies on every password of these tests ending in -secret.
func requireNoSecret(t *testing.T, output string) {
	t.Helper()
	if lines := append(linesWith(output, "-secret"), linesWith(output, "private note")...); lines != nil {
		t.Errorf("a secret was printed: %q", lines)
	}
}

func linesWith(output, text string) (lines []string) {
	for line := range strings.Lines(output) {
		if strings.Contains(line, text) {
			lines = append(lines, line)
		}
	}
	return lines
}

func requireSingle(t *testing.T, lines []string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if len(lines) != 1 || !strings.Contains(lines[0], text) {
			t.Errorf("want one line with %q, got %q", text, lines)
		}
	}
}

// requireOneLine runs a command in a gateway's folder, and requires status 1 and one line besides those of level INFO.
// Only without --source is the configuration read.
func requireOneLine(t *testing.T, g *gateway.Gateway, args []string, texts ...string) {
	t.Helper()
	if !strings.Contains(strings.Join(args, " "), "--source") {
		args = append(args, "--config", "sluice.yaml")
	}
	ctx, cancel := context.WithTimeout(t.Context(), gateway.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, gateway.Binary(), args...)
	cmd.Dir = g.Dir
	output, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 {
		t.Errorf("%v ended with %v", args, cmd.ProcessState)
	}
	var lines []string
	for line := range strings.Lines(string(output)) {
		if !strings.Contains(line, "level=INFO") {
			lines = append(lines, line)
		}
	}
	requireSingle(t, lines, texts...)
	requireNoSecret(t, string(output))
}

// requireHalt waits for an instance to halt, and requires one line that says why.
func requireHalt(t *testing.T, g *gateway.Gateway, instance string, texts ...string) {
	t.Helper()
	halted := "msg=halted instance=" + instance + " "
	g.WaitLog(halted)
	requireSingle(t, linesWith(g.Log(), halted), texts...)
	if _, body := g.Get("/readyz/" + instance); !strings.Contains(body, "halted") {
		t.Errorf("/readyz/%s says %q", instance, body)
	}
}

// runAlone is `sluice run --source` on a gateway's ports.
func runAlone(g *gateway.Gateway, url string) []string {
	return []string{"run", "--source", url, "--http-listen", g.HTTP, "--nats-listen", g.NATS}
}

func TestBadSourcesHaltAloneWithOneClearLine(t *testing.T) {
	t.Parallel()
	db, unlogged := mysqld.New(t, mysqld.Options{}), mysqld.New(t, mysqld.Options{NoGTID: true, Args: []string{"--skip-log-bin"}})
	db.Exec(t, "CREATE USER weak IDENTIFIED BY 'weak-secret'; GRANT SELECT ON *.* TO weak")
	g, sound, behind := gateway.New(t), newLedger(t, db, "sound"), newLedger(t, db, "behind")
	behind.configure(g, behind.url())
	g.StartReady()
	g.Stop()
	behind.write(1)
	purgeBinlog(t, db)

	bad := map[string]struct{ url, cause, fix string }{
		"password": {"mysql://cdc:wrong-secret@" + db.Addr, "refused the login", "check the user and password"},
		"grant":    {"mysql://weak:weak-secret@" + db.Addr, "lacks", "GRANT REPLICATION SLAVE, REPLICATION CLIENT"},
		"binlog":   {unlogged.URL(), "the binlog is off", "log_bin"},
	}
	for name, source := range bad {
		alone := gateway.New(t)
		requireOneLine(t, alone, runAlone(alone, source.url), source.cause, source.fix)
		g.Instance(name, "source: {url: '"+source.url+"'}")
	}
	sound.configure(g, sound.url())
	g.Instance("late", "source: {"+sound.url()+", start: {file: binlog.000001, offset: 4}}")
	g.Start()
	for name, source := range bad {
		requireHalt(t, g, name, source.cause, source.fix)
	}
	requireHalt(t, g, "behind", "has been purged", "sluice cursor set")
	requireHalt(t, g, "late", "has been purged", "choose another source.start")
	g.WaitReady("sound")
	sound.requireFrom(gateway.Connect(t, g.NATS), 1)
	requireAliveButNotReady(t, g)

	report, _ := g.Run("check")
	requireSingle(t, linesWith(report, "sluice cursor set"), "error", "has been purged")
	requireSingle(t, linesWith(report, "choose another source.start"), "error", "has been purged")
	requireSingle(t, linesWith(report, "is in the binlog"), "ok")
	requireNoSecret(t, report+g.Log())
}

func TestSourceFlagAloneRunsAndRefusesClearly(t *testing.T) {
	t.Parallel()
	db, g := mysqld.New(t, mysqld.Options{}), gateway.New(t)
	g.Env = []string{"SLUICE_CONFIG=", "SLUICE_SOURCE=" + db.URL(), "SLUICE_HTTP_LISTEN=" + g.HTTP, "SLUICE_NATS_LISTEN=" + g.NATS}
	g.StartReady()
	db.Exec(t, "CREATE DATABASE shop; CREATE TABLE shop.book (id INT PRIMARY KEY); INSERT INTO shop.book VALUES (1)")
	requireFolds(t, gateway.Connect(t, g.NATS), db, "default")

	requireOneLine(t, g, runAlone(gateway.New(t), db.URL()), "another Sluice process is using the data directory", "--data-dir")
	other := gateway.New(t)
	requireOneLine(t, other, append(runAlone(other, db.URL()), "--http-listen", g.HTTP), "address already in use", "--http-listen")
	requireOneLine(t, other, append(runAlone(other, db.URL()), "--nats-listen", g.NATS), "address already in use", "--nats-listen")

	g.Stop()
	db.Exec(t, "INSERT INTO shop.book VALUES (2)")
	purgeBinlog(t, db)
	requireOneLine(t, g, runAlone(g, db.URL()), "has been purged", "sluice cursor set")
}
