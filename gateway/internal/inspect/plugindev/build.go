package plugindev

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const rustTarget = "wasm32-unknown-unknown"

// modulePath returns DIR/NAME.wasm, where NAME is the folder's name.
func modulePath(dir string) (string, error) {
	name, err := nameOf(dir)
	return filepath.Join(dir, name+".wasm"), err
}

// Build compiles the plugin in a folder and returns its module's path and bytes. The compiler's messages go to log.
// A script, which path may also name, is its own module and is only checked.
func Build(ctx context.Context, path string, log io.Writer) (module string, wasm []byte, err error) {
	if module, err = findScript(path); err != nil {
		return "", nil, err
	}
	if module != "" {
		wasm, err = checkScript(ctx, module)
		return module, wasm, err
	}
	if module, err = modulePath(path); err != nil {
		return "", nil, err
	}
	if wasm, err = compile(ctx, path, log); err != nil {
		return "", nil, err
	}
	// A gateway may be watching the module, so it is replaced in one step.
	draft := fmt.Sprintf("%s.%d.tmp", module, os.Getpid())
	defer os.Remove(draft)
	if err := os.WriteFile(draft, wasm, 0o666); err != nil {
		return "", nil, err
	}
	return module, wasm, os.Rename(draft, module)
}

func compile(ctx context.Context, dir string, log io.Writer) ([]byte, error) {
	switch {
	case holds(dir, "Cargo.toml"):
		return compileRust(ctx, dir, log)
	case holds(dir, ".go"):
		return compileGo(ctx, dir, log)
	}
	return nil, fmt.Errorf("%s holds no script, no Cargo.toml and no .go file: name a plugin's folder, or make one with `sluice plugin new`", dir)
}

func compileGo(ctx context.Context, dir string, log io.Writer) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "sluice-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	module := filepath.Join(scratch, "plugin.wasm")
	// The same sources give the same bytes wherever they are built, so a digest can be pinned.
	cmd := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", module, ".")
	cmd.Dir, cmd.Stderr = dir, log
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if err := cmd.Run(); err != nil {
		return nil, explainTool(err, "go build", "Go 1.26 or later from https://go.dev/dl")
	}
	return os.ReadFile(module)
}

func compileRust(ctx context.Context, dir string, log io.Writer) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "cargo", "build", "--quiet", "--release", "--target", rustTarget, "--message-format=json-render-diagnostics")
	cmd.Dir, cmd.Stderr = dir, log
	messages, err := cmd.Output()
	if err != nil {
		return nil, explainTool(err, "cargo build", "Rust from https://rustup.rs, then run `rustup target add "+rustTarget+"`")
	}
	// Cargo's settings may put the module anywhere. A package is reported after its dependencies.
	for _, line := range slices.Backward(slices.Collect(bytes.Lines(messages))) {
		var artifact struct{ Filenames []string }
		_ = json.Unmarshal(line, &artifact) // a macro may print lines of its own
		for _, file := range artifact.Filenames {
			if filepath.Ext(file) == ".wasm" {
				return os.ReadFile(file)
			}
		}
	}
	return nil, errors.New(`cargo made no module: set crate-type = ["cdylib"] under [lib] in Cargo.toml`)
}

func explainTool(err error, command, install string) error {
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%w: install %s", err, install)
	}
	return fmt.Errorf("%s failed: %w", command, err)
}

// newerSource returns a source file in dir that was changed after the module was built, or "".
func newerSource(dir string, module fs.FileInfo) (newer string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() == "target" && entry.IsDir() {
			return fs.SkipDir
		}
		isSource := strings.HasSuffix(file, ".rs") || strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go")
		if info, err := entry.Info(); isSource && err == nil && info.ModTime().After(module.ModTime()) {
			newer = file
			return fs.SkipAll
		}
		return nil
	})
	return newer
}
