package sinks

import (
	"bytes"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// link is the network between the gateways and the target.
type link struct {
	// settings are those of a sink that uses the link.
	settings string
	server   string
	// delay is added to each request.
	delay time.Duration
	// trap, if set, takes the next request that has its text.
	trap atomic.Pointer[trap]

	mu      sync.Mutex
	cut     bool
	clients []net.Conn
}

// trap holds a request back, with all that follows it on its connection, and delivers it late.
type trap struct {
	text string
	// sprung is set once it holds a request, and answered once the target has replied or hung up after the release.
	sprung, answered atomic.Bool
	released         chan struct{}
	release          func()
}

func (r *rig) newLink(delay time.Duration) *link {
	address, err := url.Parse(r.target.URL())
	check(r.t, err)
	l := &link{server: address.Host, delay: delay}
	address.Host = gateway.FreeAddress(r.t)
	if l.settings = "url: '" + address.String() + "'"; r.transactional() {
		l.settings += ", tls: {mode: disabled}" // so that a trap can read requests
	}
	listener, err := net.Listen("tcp", address.Host)
	check(r.t, err)
	r.t.Cleanup(func() { _ = listener.Close(); l.setCut(true) })
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.carry(client)
		}
	}()
	return l
}

// setCut closes all connections, and the new ones too until the link is mended.
func (l *link) setCut(cut bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, client := range l.clients {
		_ = client.Close()
	}
	l.cut, l.clients = cut, nil
}

func (r *rig) setTrap(l *link, text string) *trap {
	t := &trap{text: text, released: make(chan struct{})}
	t.release = sync.OnceFunc(func() { close(t.released) })
	r.t.Cleanup(t.release)
	l.trap.Store(t)
	return t
}

func (l *link) carry(client net.Conn) {
	defer client.Close()
	l.mu.Lock()
	cut := l.cut
	l.clients = append(l.clients, client)
	l.mu.Unlock()
	if cut {
		return
	}
	server, err := net.Dial("tcp", l.server)
	if err != nil {
		return
	}
	defer server.Close()
	var late atomic.Pointer[trap]
	go func() {
		_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
			time.Sleep(l.delay)
			if t := l.trap.Load(); t != nil && bytes.Contains(request, []byte(t.text)) && l.trap.CompareAndSwap(t, nil) {
				t.sprung.Store(true)
				<-t.released
				late.Store(t)
				// The target may have hung up long ago.
				if _, err := server.Write(request); err != nil {
					t.answered.Store(true)
				}
				return len(request), nil
			}
			return server.Write(request)
		}), client)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	answered := func() {
		if t := late.Load(); t != nil {
			t.answered.Store(true)
		}
	}
	_, _ = io.Copy(writerFunc(func(reply []byte) (int, error) { answered(); return client.Write(reply) }), server)
	_ = server.Close()
	answered()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
