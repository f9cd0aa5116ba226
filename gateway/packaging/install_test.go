// Package packaging holds what `make dist` packs, and tests that Sluice works once installed.
package packaging

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

const module, checkout = "github.com/sluice-cdc/sluice", "../.."

const longestBuild = 20 * time.Minute

// shell runs commands in a folder, with more variables.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	var complaints strings.Builder
	ctx, cancel := context.WithTimeout(s.t.Context(), longestBuild)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), s.env...), &complaints
	output, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s %q: %v\n%s%s", program, args, err, output, complaints.String())
	}
	return strings.TrimSpace(string(output))
}

func requireAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func TestInstall(t *testing.T) {
	if os.Getenv("SLUICE_TEST_ALL") != "1" {
		t.Skip("set SLUICE_TEST_ALL=1 to build and install the packages")
	}
	db := mysqld.New(t, mysqld.Options{})
	db.Exec(t, "CREATE DATABASE shop; CREATE TABLE shop.user (id INT PRIMARY KEY AUTO_INCREMENT, name TEXT, email TEXT)")
	t.Run("from the archive", func(t *testing.T) { requireMainJob(t, db, unpack(t)) })
	t.Run("by go install", func(t *testing.T) { requireMainJob(t, db, goInstall(t)) })
}

func unpack(t *testing.T) (program string) {
	const version = "1.2.3-rc.1"
	dist := shell{t: t, dir: t.TempDir()}
	shell{t: t, dir: checkout}.run("make", "dist", "DIST="+dist.dir, "VERSION=v"+version, "TARGETS="+runtime.GOOS+"/"+runtime.GOARCH)
	name := fmt.Sprintf("sluice_%s_%s_%s", version, runtime.GOOS, runtime.GOARCH)
	sums := dist.run("sha256sum", "--check", "SHA256SUMS")
	requireAll(t, sums, name+".tar.gz: OK")
	requireAll(t, dist.run("tar", "-xvzf", name+".tar.gz"), "/LICENSE", "/LICENSE.quickjs", "/docs/install.md", "/conf/monitoring/alerts.yaml", "/conf/schema/instance.schema.json")
	program = filepath.Join(dist.dir, name, "sluice")
	requireAll(t, dist.run(program, "version"), "sluice v"+version+" "+runtime.Version())

	if runtime.GOOS == "linux" {
		deb := fmt.Sprintf("sluice_%s_%s.deb", version, runtime.GOARCH)
		requireAll(t, sums, deb+": OK")
		requireAll(t, dist.run("dpkg-deb", "--field", deb), "Package: sluice", "Version: 1.2.3~rc.1", "Architecture: "+runtime.GOARCH)
		dist.run("dpkg-deb", "--extract", deb, "root")
		dist.run("cmp", program, "root/usr/bin/sluice")
		for _, word := range strings.Fields(dist.run("sed", "-n", "s/^ExecStart=//p", "root/usr/lib/systemd/system/sluice.service")) {
			if filepath.IsAbs(word) {
				dist.run("test", "-f", "root"+word)
			}
		}
	}
	return program
}

// goInstall commits the checkout's files to a repository of their own, which git reads in place of the module's URL.
// A module cache of its own keeps that version out of the user's, and is filled from it.
func goInstall(t *testing.T) (program string) {
	repository, home := t.TempDir(), t.TempDir()
	git := shell{t, checkout, []string{"GIT_DIR=" + repository, "GIT_CONFIG_GLOBAL=" + os.DevNull}}
	git.run("git", "init", "--bare")
	git.run("git", "--work-tree=.", "add", "--all")
	git.run("git", "--work-tree=.", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test")
	git.run("git", "tag", "v0.9.9")

	setting := func(name string) string { return shell{t: t}.run("go", "env", name) }
	outside := shell{t, home, []string{
		"GOBIN=" + home, "GOMODCACHE=" + filepath.Join(home, "modules"), "CGO_ENABLED=0", "GOSUMDB=off", "GOPRIVATE=github.com/sluice-cdc",
		"GOPROXY=file://" + setting("GOMODCACHE") + "/cache/download," + setting("GOPROXY"),
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}}
	outside.run("go", "install", "-trimpath", "-modcacherw", module+"/gateway/cmd/sluice@latest")
	program = filepath.Join(home, "sluice")
	requireAll(t, outside.run(program, "version"), "sluice v0.9.9 ")
	return program
}

// requireMainJob goes from `sluice init` to a masked row.
func requireMainJob(t *testing.T, db *mysqld.Server, program string) {
	g := gateway.New(t)
	g.Program, g.Dir = program, t.TempDir()
	g.Env = []string{"SLUICE_HTTP_LISTEN=" + g.HTTP, "SLUICE_NATS_LISTEN=" + g.NATS}
	user := shell{t, g.Dir, g.Env}
	user.run(program, "init")
	starter := user.run("cat", "instances/main.yaml")
	g.Write("instances/main.yaml", strings.Replace(starter, "mysql://cdc:${CDC_PASSWORD}@127.0.0.1:3306", db.URL(), 1)+
		"\nplugins: [{use: mask, with: {columns: {shop.user.email: redact}}}]\n")
	user.run(program, "check", "--config", "sluice.yaml")
	g.StartReady()
	db.Exec(t, "INSERT INTO shop.user (name, email) VALUES ('Ada', 'ada@example.com')")
	requireAll(t, user.run(program, "tail", "--config", "sluice.yaml", "--from-start", "--json", "--count", "1"), `"name":"Ada","email":"***"`)
	g.Stop()
}
