package targets

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
)

// Postgres is PostgreSQL from .ci/install. It chooses its own folder, which the user nobody can reach.
var Postgres = Kind{Name: "postgres", Heavy: true, Start: postgresStart}

const (
	postgresPassword = "sink-secret"
	postgresNobody   = 65534
)

type postgresServer struct {
	bin, dir string
	port     int

	mu   sync.Mutex
	stop func()
}

func postgresStart(string) (_ Server, err error) {
	s := &postgresServer{bin: "/var/cache/sluice/postgresql/bin"}
	if _, err := os.Stat(s.bin); err != nil {
		s.bin = filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), os.Getenv("HOME")+"/.cache"), "sluice", "postgresql", "bin")
	}
	if _, err := os.Stat(s.bin); err != nil {
		return nil, fmt.Errorf("PostgreSQL is not installed (%w): run .ci/install postgresql", err)
	}
	if s.dir, err = os.MkdirTemp("", "sluice-postgres-"); err != nil {
		return nil, err
	}
	if err := s.initialize(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *postgresServer) initialize() (err error) {
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(postgresPassword), 0o644); err != nil {
		return err
	}
	if os.Geteuid() == 0 {
		if err := os.Chown(s.dir, postgresNobody, postgresNobody); err != nil {
			return err
		}
	}
	cmd := s.command(`exec "$@"`, "initdb", "-D", "data", "-U", "sink", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	for range 5 { // the port may be taken
		// Below the ephemeral range, so that no outgoing connection takes the port during a restart.
		s.port = 12000 + rand.IntN(8000)
		if err = s.Restart(); err == nil {
			break
		}
	}
	return err
}

// command runs one of the server's programs through a script. They refuse to run as root.
func (s *postgresServer) command(script, program string, args ...string) *exec.Cmd {
	words := append([]string{"sh", "-c", script, "sh", filepath.Join(s.bin, program)}, args...)
	if id := strconv.Itoa(postgresNobody); os.Geteuid() == 0 {
		words = append([]string{"setpriv", "--reuid", id, "--regid", id, "--clear-groups"}, words...)
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = s.dir
	return cmd
}

func (s *postgresServer) URL() string {
	return fmt.Sprintf("postgres://sink:%s@127.0.0.1:%d/postgres", postgresPassword, s.port)
}

func (s *postgresServer) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

func (s *postgresServer) Restart() error {
	s.Kill()
	s.mu.Lock()
	defer s.mu.Unlock()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	// The server quits when its input closes, so it cannot outlive a test. After that signal it must recover as from a crash.
	const watched = `exec 3<&0; (read -r _ <&3; kill -QUIT $$) & exec "$@" </dev/null`
	cmd := s.command(watched, "postgres", "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", "", "-c", "fsync=off")
	cmd.Stdout, cmd.Stderr = log, log
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	defer cancel()
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); cancel(); close(exited) }()
	s.stop = func() { _ = input.Close(); <-exited }
	for s.exec(ctx, "SELECT 1") != nil {
		select {
		case <-ctx.Done():
			output, _ := os.ReadFile(log.Name())
			return fmt.Errorf("PostgreSQL did not start:\n%s", output)
		case <-time.After(50 * time.Millisecond):
		}
	}
	return nil
}

func (s *postgresServer) Close() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

func (s *postgresServer) with(ctx context.Context, work func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, s.URL()+"?timezone=UTC")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return work(conn)
}

func (s *postgresServer) exec(ctx context.Context, statements string) error {
	return s.with(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statements)
		return err
	})
}
