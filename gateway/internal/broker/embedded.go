package broker

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/conf"
)

const (
	// Folder is where in the data directory the embedded server keeps its files.
	Folder = "nats"
	// SyncInterval is how often the embedded server syncs its files, and so the most that a power cut undoes.
	SyncInterval = time.Second
	// Sluice bounds each stream itself. The server would add up their limits and refuse any past the free disk.
	unlimitedStore = 1 << 60
	startTimeout   = 5 * time.Minute
	loginTimeout   = 15 * time.Second
)

// Embedded is a NATS server inside this process.
type Embedded struct {
	server *server.Server
	logins *logins
	gate   []*nats.Conn
	// stopSweeping returns once releaseBlocks has.
	stopSweeping func()
}

// Embed is Serve without logins or TLS.
func Embed(address, dir string, log *slog.Logger) (*Embedded, error) {
	return Serve(conf.NATS{Listen: address}, dir, log)
}

// Serve starts a server that keeps its files in dir.
func Serve(c conf.NATS, dir string, log *slog.Logger) (*Embedded, error) {
	if err := checkFormat(dir); err != nil {
		return nil, err
	}
	e := &Embedded{logins: newLogins(c)}
	options, err := serverOptions(c, dir)
	if err != nil {
		return nil, err
	}
	if e.logins.required() {
		options.CustomClientAuthentication = e.logins
	}
	if e.server, err = start(options, log); err != nil {
		close(e.logins.gateOpen)
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() { releaseBlocks(ctx, e.server) })
	e.stopSweeping = func() { cancel(); sweeping.Wait() }
	if err := e.openGate(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func serverOptions(c conf.NATS, dir string) (*server.Options, error) {
	listen, err := net.ResolveTCPAddr("tcp", c.Listen)
	if err != nil {
		return nil, fmt.Errorf("nats.listen: %w", err)
	}
	host, _, _ := net.SplitHostPort(c.Listen)
	port := listen.Port
	if port == 0 {
		port = server.RANDOM_PORT
	}
	options := &server.Options{
		ServerName:        "sluice",
		Host:              host,
		Port:              port,
		JetStream:         true,
		JetStreamMaxStore: unlimitedStore,
		StoreDir:          dir,
		SyncInterval:      SyncInterval,
		NoSigs:            true,
		AuthTimeout:       loginTimeout.Seconds(),
		TLSTimeout:        loginTimeout.Seconds(),
	}
	if c.TLS.Cert != "" {
		certificate, err := tls.LoadX509KeyPair(c.TLS.Cert, c.TLS.Key)
		if err != nil {
			return nil, fmt.Errorf("%w: check nats.tls.cert and nats.tls.key", err)
		}
		options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	return options, nil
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
		return nil, fmt.Errorf("embedded NATS cannot start: %s: choose another nats.listen (--nats-listen) or data_dir, or stop what holds it", reason)
	default:
	}
	if !s.ReadyForConnections(startTimeout) {
		s.Shutdown()
		return nil, fmt.Errorf("embedded NATS was not ready after %s", startTimeout)
	}
	return s, nil
}

// Address is where the server listens.
func (e *Embedded) Address() string {
	addr := e.server.Addr().(*net.TCPAddr)
	return net.JoinHostPort(addr.IP.String(), strconv.Itoa(addr.Port))
}

// InProcess is the option that makes Connect reach this server without a socket, and so without TLS. It must come last.
func (e *Embedded) InProcess() nats.Option {
	return func(o *nats.Options) error {
		o.InProcessServer, o.Secure = e.server, false
		o.User, o.Password, o.Token = "", "", e.logins.ownToken
		return nil
	}
}

// Close flushes the server's files and stops it.
func (e *Embedded) Close() {
	for _, nc := range e.gate {
		nc.Close()
	}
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
