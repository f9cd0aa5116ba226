package mysqld

import "syscall"

// A group of its own keeps a terminal's Ctrl-C from the server, so that its owner decides when it ends.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
