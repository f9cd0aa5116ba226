//go:build !linux

package tcp

import "net"

// acknowledgeNow does nothing, since only Linux has TCP_QUICKACK.
func acknowledgeNow(net.Conn) {}
