package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
)

// desk is a folder outside the repository, from which nothing can be downloaded.
type desk struct {
	*testing.T
	dir string
	env []string
}

// newDesk puts sluice, and the programs in the given folders, on the PATH.
func newDesk(t *testing.T, folders ...string) *desk {
	path := strings.Join(append(folders, filepath.Dir(gateway.Binary()), os.Getenv("PATH")), string(os.PathListSeparator))
	return &desk{t, t.TempDir(), append(os.Environ(), "PATH="+path, "GOPROXY=off", "GOMODCACHE="+t.TempDir(), "CARGO_NET_OFFLINE=true")}
}

func (d *desk) shell(script string) *exec.Cmd {
	cmd := exec.CommandContext(d.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Env = d.dir, d.env
	return cmd
}

// expect runs a script and matches all that it prints, followed by "exit N", with a pattern.
func (d *desk) expect(script, pattern string) {
	d.Helper()
	cmd := d.shell(script)
	output, _ := cmd.CombinedOutput()
	got := string(output) + strings.Replace(cmd.ProcessState.String(), " status", "", 1)
	if !regexp.MustCompile("(?s)" + pattern + "$").MatchString(got) {
		d.Fatalf("%s\ngave\n%s\nwhich does not match %s", script, got, pattern)
	}
}

// The tutorial's test takes a Go plugin through the same commands.
func TestNewRustPlugin(t *testing.T) {
	wasm.RequireRust(t)
	d := newDesk(t)
	d.expect("sluice plugin new My-plugin --lang rust", "made My-plugin.*exit 0")
	d.expect("sluice plugin new My-plugin --lang go", "exists and is not empty.*exit 1")
	d.expect("sluice plugin new other --lang zig", "use --lang ts, --lang go or --lang rust\n.*exit 2")
	d.expect("sluice plugin new 'a b'", "cannot name a plugin.*exit 1")
	d.expect("sluice plugin build", "holds no script, no Cargo.toml and no .go file.*exit 1")
	d.expect("sluice plugin test My-plugin", "run `sluice plugin build My-plugin` first\nexit 1")
	d.expect("sluice plugin build My-plugin/", "^built My-plugin/My-plugin.wasm\nexit 0")

	d.dir = filepath.Join(d.dir, "My-plugin")
	d.expect("sluice plugin test --json", `^ok +testdata/example.jsonl\n\[\{"case":"testdata/example.jsonl","verdict":"ok"\}\]\nexit 0`)
	d.expect("sluice plugin bench --for 1ms", `^testdata/example.jsonl +[\d.]+ µs per row +[\d,]+ rows/s\nexit 0`)
	d.expect(`for f in testdata/*; do { printf '\357\273\277'; awk '{ printf "%s \r\n", $0 }' $f; } >saved; mv saved $f; done; sluice plugin test`, "^ok .*exit 0")

	d.expect("echo 'with: {column: title}' >testdata/example.yaml; sluice plugin test", `^FAIL .*\n +-[^\n]*"Emma".*\n +\+[^\n]*"emma".*1 of 1 cases failed\nexit 1`)
	d.expect("sluice plugin test --update; sluice plugin test", "^updated .*\nok .*exit 0")
	d.expect("echo 'with: {column: id}' >testdata/example.yaml; sluice plugin test", "column id is bigint, and its value cannot be read as &str.*exit 1")
	d.expect("echo 'with: {column: none}' >testdata/example.yaml; sluice plugin bench", "asks for none of these rows\nexit 0")
	d.expect("rm testdata/example.yaml testdata/example.expected; sluice plugin test", "write it with --update.*exit 1")

	d.expect("echo mistake >>src/lib.rs; sluice plugin build", "mistake.*cargo build failed.*exit 1")
	d.expect("sluice plugin test --update", "^warning: src/lib.rs is newer than My-plugin.wasm.*\nupdated .*exit 0")
	d.expect("echo text >My-plugin.wasm; sluice plugin test --update", "^FAIL .*WebAssembly.*exit 1")
}
