// Command stock compiles the stock plugins into stock.wasm, and records what they were compiled from.
package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const plugins = "github.com/sluice-cdc/sluice/plugins"

func main() {
	if _, err := goWasm("build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-s -w -buildid=", "-o", "stock.wasm", plugins); err != nil {
		log.Fatal(err)
	}
	if err := os.Chmod("stock.wasm", 0o644); err != nil {
		log.Fatal(err)
	}
	sum, err := digest("stock.wasm")
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile("stock.sum", []byte(sum), 0o644); err != nil {
		log.Fatal(err)
	}
}

// digest hashes the module together with every file of this project that goes into it.
func digest(module string) (string, error) {
	files, err := goWasm("list", "-deps", "-f", `{{if not .Standard}}{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`, plugins)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, file := range strings.Split(files+module, "\n") {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
		sum.Write(fmt.Appendf(nil, "%s %x\n", filepath.Base(file), sha256.Sum256(content)))
	}
	return fmt.Sprintf("%x\n", sum.Sum(nil)), nil
}

func goWasm(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return string(out), nil
}
