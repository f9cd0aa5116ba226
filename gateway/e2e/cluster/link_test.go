package cluster

import (
	"net"
	"sync"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

type linkState int

const (
	up linkState = iota
	// cut closes connections, old and new.
	cut
	// stalled holds bytes back, and delivers them late.
	stalled
	// halfOpen loses what the server says on the connections that are open. New ones work.
	halfOpen
)

// link is the network between one gateway and one server.
type link struct {
	address string

	mu      sync.Mutex
	server  string
	changed *sync.Cond
	state   linkState
	// deaf holds each open connection's client end, and whether it no longer hears the server.
	deaf map[net.Conn]bool
}

func newLink(t *testing.T, server string) *link {
	l := &link{address: gateway.FreeAddress(t), server: server, deaf: map[net.Conn]bool{}}
	l.changed = sync.NewCond(&l.mu)
	listener, err := net.Listen("tcp", l.address)
	check(t, err)
	t.Cleanup(func() { _ = listener.Close(); l.set(cut) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.carry(client)
		}
	}()
	return l
}

func (l *link) set(state linkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.state = state
	for client, deaf := range l.deaf {
		if state == cut || deaf {
			_ = client.Close()
		}
		l.deaf[client] = deaf || state == halfOpen
	}
	l.changed.Broadcast()
}

// leadTo sends new connections to another server.
func (l *link) leadTo(server string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.server = server
}

func (l *link) carry(client net.Conn) {
	defer client.Close()
	l.mu.Lock()
	target := l.server
	l.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	l.mu.Lock()
	l.deaf[client] = false
	open := l.state != cut
	l.mu.Unlock()
	if open {
		go func() {
			l.forward(server, client)
			_ = client.Close()
		}()
		l.forward(client, server)
	}
	l.mu.Lock()
	delete(l.deaf, client)
	l.mu.Unlock()
}

func (l *link) forward(from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.mu.Lock()
		for l.state == stalled {
			l.changed.Wait()
		}
		lost := l.deaf[to]
		l.mu.Unlock()
		if err != nil {
			return
		}
		if !lost {
			_, _ = to.Write(buffer[:n]) // what the other side still sends must get through
		}
	}
}

func setAll(links []*link, state linkState) {
	for _, l := range links {
		l.set(state)
	}
}
