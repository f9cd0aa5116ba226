package targets

import "syscall"

// redisAttributes ends the server with a test that crashes.
func redisAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
