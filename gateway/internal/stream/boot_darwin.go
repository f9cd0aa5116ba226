package stream

import (
	"sync"
	"syscall"
)

// bootID changes each time that the machine starts.
var bootID = sync.OnceValue(func() string {
	id, _ := syscall.Sysctl("kern.bootsessionuuid")
	return id
})
