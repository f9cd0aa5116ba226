package discovery

import (
	"context"
	"io"
	"log"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

// sessionTimeout is how long clients are still sent to a gateway that has died.
const sessionTimeout = 10 * time.Second

// session keeps a client connected. It starts a new one once a session must have expired: a ZooKeeper
// that was restored or lost its data turns the old one away for ever, for having seen later changes.
type session struct {
	servers []string
	client  atomic.Pointer[zk.Conn]
	// close returns once the session has ended.
	close func()
}

func openSession(servers []string) (*session, error) {
	s := &session{servers: servers}
	events, disconnect, err := s.connect()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var renewing sync.WaitGroup
	renewing.Go(func() {
		for s.awaitLoss(ctx, events) {
			closeLost := disconnect
			events, disconnect, _ = s.connect() // only an empty list of servers fails
			closeLost()
		}
		disconnect()
	})
	s.close = func() { cancel(); renewing.Wait() }
	return s, nil
}

func (s *session) conn() *zk.Conn { return s.client.Load() }

// connect starts a client. Its disconnect also closes the socket: a ZooKeeper that is starting may never
// answer, and the client would keep its watches waiting for over a minute after Close.
func (s *session) connect() (events <-chan zk.Event, disconnect func(), err error) {
	ctx, closeSockets := context.WithCancel(context.Background())
	dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
		socket, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = socket.Close() })
		}
		return socket, err
	}
	conn, events, err := zk.Connect(s.servers, sessionTimeout, zk.WithHostProvider(&rotation{}), zk.WithDialer(dial), zk.WithLogger(log.New(io.Discard, "", 0)))
	s.client.Store(conn)
	return events, func() { conn.Close(); closeSockets() }, err
}

// awaitLoss returns true once the client has been without its session for the whole timeout, and false when ctx ends.
func (s *session) awaitLoss(ctx context.Context, events <-chan zk.Event) bool {
	var lost <-chan time.Time
	for {
		select {
		case <-events:
			if s.conn().State() == zk.StateHasSession {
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
