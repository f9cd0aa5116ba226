package mysqlconn

import (
	"errors"
	"net"
)

const packetHeaderSize = 4

var errCleartext = errors.New("the server asks for the password in clear")

// passwordGuard is a socket that refuses to carry a readable password during the login. go-mysql sends one whenever
// the server switches to mysql_clear_password, and has no option against that. Under TLS the socket never sees it.
type passwordGuard struct {
	net.Conn
	// password is empty when there is nothing to guard.
	password string
	refused  bool
}

func (g *passwordGuard) Write(packet []byte) (int, error) {
	if g.password != "" && len(packet) > packetHeaderSize && string(packet[packetHeaderSize:]) == g.password+"\x00" {
		g.refused = true
		return 0, errCleartext
	}
	return g.Conn.Write(packet)
}
