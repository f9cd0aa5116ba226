package broker

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/broker/gate"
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
	server  *server.Server
	gate    *gate.Gate
	address string
	// stopSweeping returns once releaseBlocks has.
	stopSweeping func()
}

// Embed starts a server for tests, on which every client is the administrator.
func Embed(address, dir string, log *slog.Logger) (*Embedded, error) {
	return serve(address, dir, gate.Options{RoleOf: func(server.ClientOpts) gate.Role { return gate.Administrator }, Log: log})
}

// Serve starts a server that keeps its files in dir.
func Serve(c conf.NATS, dir string, log *slog.Logger) (*Embedded, error) {
	logins, err := openLogins(c)
	if err != nil {
		return nil, err
	}
	o := gate.Options{RoleOf: logins.roleOf, Log: log}
	if o.TLS, err = c.TLS.Server(); err != nil {
		return nil, fmt.Errorf("nats.%w", err)
	}
	return serve(c.Listen, dir, o)
}

func serve(address, dir string, o gate.Options) (*Embedded, error) {
	if err := checkFormat(dir); err != nil {
		return nil, err
	}
	if err := dropStaleIndexes(dir); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("embedded NATS cannot start: %w: choose another nats.listen (--nats-listen), or stop what holds the port", err)
	}
	e := &Embedded{address: listener.Addr().String()}
	if e.server, err = start(serverOptions(dir), o.Log); err != nil {
		_ = listener.Close()
		return nil, err
	}
	o.Server = func() *server.Server { return e.server }
	if e.gate, err = gate.Open(listener, o); err != nil {
		_ = listener.Close()
		e.server.Shutdown()
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() { releaseBlocks(ctx, e.server) })
	e.stopSweeping = func() { cancel(); sweeping.Wait() }
	return e, nil
}

// serverOptions sets no login, since clients from outside the process come through the gate.
func serverOptions(dir string) *server.Options {
	return &server.Options{
		ServerName:        "sluice",
		DontListen:        true,
		JetStream:         true,
		JetStreamMaxStore: unlimitedStore,
		StoreDir:          dir,
		SyncInterval:      SyncInterval,
		NoSigs:            true,
	}
}

func start(options *server.Options, log *slog.Logger) (*server.Server, error) {
	s, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	logger := &serverLog{log: log, fatal: make(chan string, 1)}
	s.SetLogger(logger, false, false)
	s.Start()
	select {
	case reason := <-logger.fatal:
		s.Shutdown()
		return nil, fmt.Errorf("embedded NATS cannot start: %s", reason)
	default:
	}
	if !s.ReadyForConnections(startTimeout) {
		s.Shutdown()
		return nil, fmt.Errorf("embedded NATS was not ready after %s", startTimeout)
	}
	return s, nil
}

// Address is where the server listens.
func (e *Embedded) Address() string { return e.address }

// InProcess is the option that makes Connect reach this server without a socket, and so without TLS. It must come last.
func (e *Embedded) InProcess() nats.Option {
	return func(o *nats.Options) error {
		o.InProcessServer, o.InboxPrefix = e.server, gate.InboxPrefix
		o.Secure, o.TLSConfig, o.RootCAsCB, o.TLSCertCB = false, nil, nil, nil
		return nil
	}
}

// Close flushes the server's files and stops it.
func (e *Embedded) Close() {
	e.gate.Close()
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
