package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// memoryLimit is what one busy instance may take, in MiB.
const memoryLimit = 256

// needTestAll keeps a test out of `make test`, which must end within ten minutes.
func needTestAll(t *testing.T, why string) {
	t.Helper()
	if os.Getenv("SLUICE_TEST_ALL") == "" {
		t.Skip(why + ": set SLUICE_TEST_ALL=1")
	}
}

// scaled chooses between a size that shows a fault quickly, and the full one.
func scaled(quick, full int) int {
	if os.Getenv("SLUICE_TEST_ALL") == "" {
		return quick
	}
	return full
}

// memoryKiB reads VmHWM, the peak of resident memory, or VmRSS, its present size.
func memoryKiB(t *testing.T, g *gateway.Gateway, field string) int {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.Process().Pid))
	if err != nil {
		t.Skip("memory is read from /proc, which this system lacks")
	}
	kiB, _ := strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(status)[1]))
	return kiB
}

func peakMemoryKiB(t *testing.T, g *gateway.Gateway) int { return memoryKiB(t, g, "VmHWM") }

func requirePeakWithin(t *testing.T, g *gateway.Gateway, limitMiB int) {
	t.Helper()
	peak := peakMemoryKiB(t, g) >> 10
	if t.Logf("peak memory: %d MiB", peak); peak > limitMiB && !gateway.DetectsRaces() {
		t.Errorf("that is over the limit of %d", limitMiB)
	}
}
