package wasm

import (
	"fmt"
	"os"
	"os/exec"
)

// Build compiles the Go plugin in dir to path and returns the module. Its main.version, if it has one, is set.
func Build(dir, path, version string) ([]byte, error) {
	build := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-ldflags=-s -w -X main.version="+version, "-o", path, dir)
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if output, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build %s: %w\n%s", dir, err, output)
	}
	return os.ReadFile(path)
}
