package discovery

import (
	"context"
	"io"
	"log"
	"net"
	"time"

	"github.com/go-zookeeper/zk"
)

// sessionTimeout is how long clients are still sent to a gateway that has died.
const sessionTimeout = 10 * time.Second

// keepConnected starts a new client once a session must have expired: a ZooKeeper that was
// restored or lost its data turns the old one away for ever, for having seen later changes.
func (r *Registry) keepConnected(ctx context.Context, events <-chan zk.Event, disconnect func()) {
	for r.awaitLoss(ctx, events) {
		closeLost := disconnect
		events, disconnect, _ = r.connect() // only an empty list of servers fails
		closeLost()
	}
	disconnect()
}

func (r *Registry) conn() *zk.Conn { return r.client.Load() }

// connect starts a client. Its disconnect also closes the socket: a ZooKeeper that is starting may never
// answer, and the client would keep its watches waiting for over a minute after Close.
func (r *Registry) connect() (events <-chan zk.Event, disconnect func(), err error) {
	ctx, closeSockets := context.WithCancel(context.Background())
	dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
		socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = socket.Close() })
		}
		return socket, err
	}
	conn, events, err := zk.Connect(r.servers, sessionTimeout, zk.WithHostProvider(&rotation{}), zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	r.client.Store(conn)
	return events, func() { conn.Close(); closeSockets() }, err
}

// awaitLoss returns true once the client has been without its session for the whole timeout, and false when ctx ends.
func (r *Registry) awaitLoss(ctx context.Context, events <-chan zk.Event) bool {
	var lost <-chan time.Time
	for {
		select {
		case <-events:
			if r.conn().State() == zk.StateHasSession {
				lost = nil
			} else if lost == nil {
				lost = time.After(sessionTimeout)
			}
		case <-lost:
			return true
		case <-ctx.Done():
			return false
		}
	}
}

// rotation offers the servers in turn, by name. The library's own provider resolves them once,
// so a name that is not there yet would stop the gateway, and a new address would never be seen.
type rotation struct {
	servers        []string
	next, failures int
}

func (r *rotation) Init(servers []string) error { r.servers = servers; return nil }
func (r *rotation) Len() int                    { return len(r.servers) }
func (r *rotation) Connected()                  { r.failures = 0 }

func (r *rotation) Next() (server string, triedAll bool) {
	server, triedAll = r.servers[r.next], r.failures > 0 && r.failures%len(r.servers) == 0
	r.next, r.failures = (r.next+1)%len(r.servers), r.failures+1
	return server, triedAll
}
