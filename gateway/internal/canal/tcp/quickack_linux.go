package tcp

import (
	"net"
	"syscall"
)

// acknowledgeNow sends the TCP acknowledgement that the kernel would delay for 40 ms. The Java client leaves
// Nagle's algorithm on and writes a frame in two parts, so it waits for one in the middle of every request.
func acknowledgeNow(conn net.Conn) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		// A failure costs only speed, and a closed socket fails the next read.
		_ = raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) })
	}
}
