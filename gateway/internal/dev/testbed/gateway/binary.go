package gateway

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

var binaryPath string

// Main builds the binary, runs a package's tests and removes it. Call it from TestMain.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "sluice-test-")
	if err == nil {
		defer os.RemoveAll(dir)
		binaryPath = filepath.Join(dir, "sluice")
		build := exec.Command("go", "build", fmt.Sprint("-race=", DetectsRaces()), "-o", binaryPath, "github.com/sluice-cdc/sluice/gateway/cmd/sluice")
		build.Stderr = os.Stderr
		err = build.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "build sluice:", err)
		return 1
	}
	return m.Run()
}

// DetectsRaces reports whether the tests run with the race detector, as the gateway then does too.
func DetectsRaces() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// Binary is the path of the sluice binary.
func Binary() string { return binaryPath }
