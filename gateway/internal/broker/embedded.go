package broker

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	// Folder is where in the data directory the embedded server keeps its files.
	Folder = "nats"
	// SyncInterval is how often the embedded server syncs its files, and so the most that a power cut undoes.
	SyncInterval = time.Second
	// Sluice bounds each stream itself. The server would add up their limits and refuse any past the free disk.
	unlimitedStore = 1 << 60
	startTimeout   = 5 * time.Minute
)

// Embedded is a NATS server inside this process.
type Embedded struct {
	server *server.Server
	// stopSweeping returns once releaseBlocks has.
	stopSweeping func()
}

// Embed starts a server that listens on address and keeps its files in dir.
func Embed(address, dir string, log *slog.Logger) (*Embedded, error) {
	listen, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("nats.listen: %w", err)
	}
	host, _, _ := net.SplitHostPort(address)
	port := listen.Port
	if port == 0 {
		port = server.RANDOM_PORT
	}
	s, err := server.NewServer(&server.Options{
		ServerName:        "sluice",
		Host:              host,
		Port:              port,
		JetStream:         true,
		JetStreamMaxStore: unlimitedStore,
		StoreDir:          dir,
		SyncInterval:      SyncInterval,
		NoSigs:            true,
	})
	if err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	logger := &serverLog{log: log, fatal: make(chan string, 1)}
	s.SetLogger(logger, false, false)
	s.Start()
	select {
	case reason := <-logger.fatal:
		s.Shutdown()
		return nil, fmt.Errorf("embedded NATS cannot start: %s: choose another nats.listen (--nats-listen) or data_dir, or stop what holds it", reason)
	default:
	}
	if !s.ReadyForConnections(startTimeout) {
		s.Shutdown()
		return nil, fmt.Errorf("embedded NATS was not ready after %s", startTimeout)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() { releaseBlocks(ctx, s) })
	return &Embedded{server: s, stopSweeping: func() { cancel(); sweeping.Wait() }}, nil
}

// Address is where the server listens.
func (e *Embedded) Address() string {
	addr := e.server.Addr().(*net.TCPAddr)
	return net.JoinHostPort(addr.IP.String(), strconv.Itoa(addr.Port))
}

// InProcess is the option that makes Connect reach this server without a socket.
func (e *Embedded) InProcess() nats.Option {
	return nats.InProcessServer(e.server)
}

// Close flushes the server's files and stops it.
func (e *Embedded) Close() {
	e.stopSweeping()
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

// serverLog passes on the server's warnings and keeps its first fatal error.
type serverLog struct {
	log   *slog.Logger
	fatal chan string
}

func (l *serverLog) Noticef(string, ...any) {}
func (l *serverLog) Debugf(string, ...any)  {}
func (l *serverLog) Tracef(string, ...any)  {}

func (l *serverLog) Warnf(format string, args ...any) {
	l.log.Warn("embedded NATS: " + fmt.Sprintf(format, args...))
}

func (l *serverLog) Errorf(format string, args ...any) {
	l.log.Error("embedded NATS: " + fmt.Sprintf(format, args...))
}

func (l *serverLog) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Sprintf(format, args...):
	default:
	}
}
