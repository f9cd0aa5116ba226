// Command engine compiles QuickJS and the C files beside it into engine.wasm, and records what that was compiled from.
// It needs Debian 12's packages clang, lld, wasi-libc, libclang-rt-14-dev-wasm32 and xz-utils.
package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const (
	version  = "2025.04.26"
	release  = "http://deb.debian.org/debian/pool/main/q/quickjs/quickjs_" + version + ".orig.tar.xz"
	checksum = "ec81da5b3249ed648dbc7df4a1654988910e66a118d9b71cb63534216efcfbbe"
)

var flags = []string{
	"--target=wasm32-wasi", "-mexec-model=reactor", "-O3", "-flto", "-mbulk-memory", "-msign-ext", "-mnontrapping-fptoint", "-fwrapv", "-DNDEBUG",
	// EMSCRIPTEN leaves out threads. It also leaves out the stack check, which turns endless recursion into an error with a line.
	"-DEMSCRIPTEN", "-DCONFIG_STACK_CHECK", `-DCONFIG_VERSION="` + version + `"`, "-Dgettimeofday=commit_time",
	"-Wl,--stack-first,-z,stack-size=1048576,--strip-all",
}

func main() {
	if err := generate(); err != nil {
		log.Fatal(err)
	}
}

func generate() error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "quickjs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := unpackRelease(ctx, dir); err != nil {
		return err
	}
	// WASI has no such header. QuickJS includes it, and uses nothing of it.
	if err := os.WriteFile(filepath.Join(dir, "setjmp.h"), nil, 0o644); err != nil {
		return err
	}
	sources, _ := filepath.Glob("c/*.c")
	for _, name := range []string{"libregexp.c", "libunicode.c", "cutils.c", "dtoa.c"} {
		sources = append(sources, filepath.Join(dir, name))
	}
	module := filepath.Join(dir, "engine.wasm")
	if err := run(exec.CommandContext(ctx, "clang", slices.Concat(flags, []string{"-I", dir, "-o", module}, sources)...)); err != nil {
		return err
	}
	for _, name := range []string{"engine.wasm", "LICENSE"} {
		content, err := os.ReadFile(filepath.Join(dir, name))
		if err == nil {
			err = os.WriteFile(name, content, 0o644)
		}
		if err != nil {
			return err
		}
	}
	sum, err := digest()
	if err != nil {
		return err
	}
	return os.WriteFile("engine.sum", []byte(sum+"\n"), 0o644)
}

func unpackRelease(ctx context.Context, dir string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, release, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	archive, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(archive)); sum != checksum {
		return fmt.Errorf("%s answered %s with the SHA-256 %s, not the pinned %s", release, response.Status, sum, checksum)
	}
	tar := exec.CommandContext(ctx, "tar", "-xJf", "-", "--strip-components=1", "-C", dir)
	tar.Stdin = bytes.NewReader(archive)
	return run(tar)
}

func run(cmd *exec.Cmd) error {
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w", cmd.Args[0], err)
	}
	return nil
}

// digest hashes the module together with all that goes into it.
func digest() (string, error) {
	files, _ := filepath.Glob("c/*.[ch]")
	sum := sha256.New()
	fmt.Fprintln(sum, checksum, flags)
	for _, file := range append(files, "engine.wasm") {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(sum, "%s %x\n", filepath.Base(file), sha256.Sum256(bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}
