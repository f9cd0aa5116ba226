package wasm

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// installed also puts the folder that .ci/install fills on PATH, as the Makefile does.
var installed = sync.OnceValue(func() bool {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	if os.Setenv("PATH", filepath.Join(cache, "sluice", "rust", "bin")+string(os.PathListSeparator)+os.Getenv("PATH")) != nil {
		return false
	}
	library, _ := exec.Command("rustc", "--print", "target-libdir", "--target", "wasm32-unknown-unknown").Output()
	_, err := os.Stat(strings.TrimSpace(string(library)))
	return err == nil
})

// RequireRust makes cargo available to the test's commands, or else skips the test. Under `make test-all` it fails it.
func RequireRust(tb testing.TB) {
	tb.Helper()
	const missing = "Rust and its wasm32-unknown-unknown target are not installed: run .ci/install rust"
	switch {
	case installed():
	case os.Getenv("SLUICE_TEST_ALL") == "1":
		tb.Fatal(missing)
	default:
		tb.Skip(missing)
	}
}
