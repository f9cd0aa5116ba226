package tcp

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
)

const (
	// frameTimeout is the time allowed for logging in, and for the rest of a frame once it has begun.
	frameTimeout = 5 * time.Second
	defaultIdle  = time.Hour
	// closeDelay lets a connection that must end finish the acks that it has already sent.
	closeDelay = 200 * time.Millisecond
	seedsSize  = 8
)

// session is one connection.
type session struct {
	server *Server
	conn   net.Conn
	// ending ends a waiting get. closed follows it, when the socket is closed.
	ending, closed context.Context
	end, close     context.CancelFunc
	done           chan struct{}

	seeds        []byte
	loggedIn     bool
	failedLogins int
	clients      map[clientKey]*client
	// wanted is closed if memory has been wanted since the session last let go of its own.
	wanted <-chan struct{}

	// Each timer closes the connection unless it is reset in time.
	readTimer, writeTimer *time.Timer
	readIdle, writeIdle   time.Duration
}

func newSession(ctx context.Context, server *Server, conn net.Conn) *session {
	s := &session{server: server, conn: conn, done: make(chan struct{}), seeds: make([]byte, seedsSize), clients: map[clientKey]*client{}}
	s.wanted = server.budget.Wanted()
	_, _ = rand.Read(s.seeds) // it never fails
	s.ending, s.end = context.WithCancel(ctx)
	s.closed, s.close = context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(s.ending, func() { time.AfterFunc(closeDelay, s.close) })
	context.AfterFunc(s.closed, func() {
		s.end()
		_ = conn.Close()
	})
	return s
}

func (s *session) run() {
	defer close(s.done)
	s.readTimer, s.writeTimer = time.AfterFunc(frameTimeout, s.close), time.AfterFunc(frameTimeout, s.close)
	defer s.readTimer.Stop()
	defer s.writeTimer.Stop()

	// Reading apart from answering is how a waiting get learns that its client has gone.
	packets := make(chan wire.Packet)
	var receiver sync.WaitGroup
	receiver.Go(func() { s.receive(packets) })
	_, err := s.send(wire.AppendHandshake(nil, s.seeds))
	for packet, ok := s.await(packets); ok; packet, ok = s.await(packets) {
		// After a failed reply the client has gone, but an ack that it sent still counts.
		if err == nil || packet.Type == wire.ClientAck && s.loggedIn {
			err = errors.Join(err, s.handle(packet))
		}
		if err != nil {
			s.close()
		}
	}
	s.close()
	receiver.Wait()
	for _, c := range s.clients {
		c.detach()
		s.server.release(c)
	}
}

func (s *session) await(packets <-chan wire.Packet) (packet wire.Packet, ok bool) {
	for {
		select {
		case packet, ok = <-packets:
			return packet, ok
		case <-s.wanted:
			s.wanted = s.server.budget.Wanted()
			s.freeMemory(nil)
		}
	}
}

// Read reads from the socket.
func (s *session) Read(buf []byte) (int, error) {
	n, err := s.conn.Read(buf)
	acknowledgeNow(s.conn)
	return n, err
}

func (s *session) receive(packets chan<- wire.Packet) {
	defer close(packets)
	defer s.end()
	for input := bufio.NewReader(s); ; {
		if _, err := input.Peek(1); err != nil {
			return
		}
		slow := time.AfterFunc(frameTimeout, s.close)
		packet, err := readPacket(input)
		slow.Stop()
		if errors.Is(err, wire.ErrMalformed) {
			s.server.log.Debug("closing a Canal connection", "from", s.conn.RemoteAddr(), "reason", err)
		}
		if err != nil {
			return
		}
		packets <- packet
	}
}

// send writes one frame, and returns its size. It leaves nothing pointing into the parts.
func (s *session) send(parts ...[]byte) (int, error) {
	size := sizeOf(parts)
	frame := append(net.Buffers{binary.BigEndian.AppendUint32(nil, uint32(size))}, parts...)
	clear(parts)
	err := s.write(frame)
	for _, c := range s.clients {
		c.releaseFreed()
	}
	if s.loggedIn {
		s.writeTimer.Reset(s.writeIdle)
	}
	return lengthSize + size, err
}

func idleTime(milliseconds int32) time.Duration {
	if milliseconds <= 0 {
		return defaultIdle
	}
	return time.Duration(milliseconds) * time.Millisecond
}
