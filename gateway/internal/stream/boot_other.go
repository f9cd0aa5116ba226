//go:build !darwin

package stream

import (
	"os"
	"strings"
	"sync"
)

// bootID changes each time that the machine starts. It is empty where the system does not tell.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
})
