// Package tcp serves Canal's client protocol from the instances' streams.
package tcp

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/semaphore"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

const (
	maxConnections = 4096
	// maxGuests bounds the connections that have not logged in. The oldest makes way for a new one.
	maxGuests   = 256
	acceptPause = 100 * time.Millisecond
)

// Destinations returns the canal-proto output of the instance with the given name.
type Destinations func(name string) (conf.Output, bool)

// Server serves Canal's clients. It needs only JetStream, so it works on a standby gateway too.
type Server struct {
	js           jetstream.JetStream
	destinations Destinations
	login        login
	metrics      *metrics
	log          *slog.Logger
	budget       *reader.Budget
	disk         *semaphore.Weighted
	spoolDir     string

	mu      sync.Mutex
	clients map[clientKey]*client
	guests  []*session
	open    int
}

// New checks the settings and returns a server. Replies that must leave memory wait in spoolDir.
func New(js jetstream.JetStream, settings conf.Canal, destinations Destinations, spoolDir string, log *slog.Logger) (*Server, error) {
	login, err := newLogin(settings)
	if err != nil {
		return nil, err
	}
	return &Server{js: js, destinations: destinations, login: login, metrics: newMetrics(), log: log,
		budget: reader.NewBudget(memoryBudget), disk: semaphore.NewWeighted(diskBudget), spoolDir: spoolDir, clients: map[clientKey]*client{}}, nil
}

// Serve accepts clients until ctx ends, and returns once their positions are stored.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var sessions sync.WaitGroup
	defer sessions.Wait()
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			s.log.Warn("cannot accept a Canal client", "reason", err)
			time.Sleep(acceptPause)
			continue
		}
		session := newSession(ctx, s, conn)
		if !s.admit(session) {
			session.close()
			continue
		}
		sessions.Go(func() {
			defer s.dismiss(session)
			session.run()
		})
	}
}

func (s *Server) admit(guest *session) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open >= maxConnections {
		return false
	}
	if len(s.guests) >= maxGuests {
		s.guests[0].close()
		s.guests = s.guests[1:]
	}
	s.open++
	s.guests = append(s.guests, guest)
	return true
}

func (s *Server) welcome(guest *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.guests = slices.DeleteFunc(s.guests, func(other *session) bool { return other == guest })
}

func (s *Server) dismiss(ended *session) {
	s.welcome(ended)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open--
}

// take gives a client's state to one session, after ending the session that had it.
func (s *Server) take(key clientKey, taker *session) (*client, error) {
	for {
		s.mu.Lock()
		c := s.clients[key]
		if c == nil {
			c = &client{key: key, metrics: s.metrics.of(key.destination)}
			s.clients[key] = c
		}
		owner := c.owner
		if owner == nil {
			c.owner = taker
		}
		s.mu.Unlock()
		if owner == nil {
			return c, nil
		}
		s.log.Info("a Canal client id moves to a new connection", "destination", key.destination, "client", key.id)
		owner.end()
		select {
		case <-owner.done:
		case <-taker.closed.Done():
			return nil, net.ErrClosed
		}
	}
}

// give takes a client's state back from its session.
func (s *Server) give(c *client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.owner = nil
	if c.lastBatch == 0 {
		delete(s.clients, c.key)
	}
}
