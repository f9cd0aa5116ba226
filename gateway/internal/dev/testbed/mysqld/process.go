package mysqld

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

// patience bounds a start or a stop. It is long because test machines are busy.
const patience = 3 * time.Minute

var errPortTaken = errors.New("the port is taken")

type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func spawn(cmd *exec.Cmd) (*process, error) {
	p := &process{cmd: cmd, exited: make(chan struct{})}
	cmd.SysProcAttr = childAttributes()
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so keep that thread alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait()
		}
	}()
	return p, <-started
}

func (s *Server) launch(ctx context.Context) error {
	log, err := os.Create(filepath.Join(s.root, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(s.install.server, s.args()...)
	cmd.Env, cmd.Stdout, cmd.Stderr = s.install.environ(), log, log
	p, err := spawn(cmd)
	if err != nil {
		return err
	}
	s.process = p
	if err := s.awaitReady(ctx); err != nil {
		output, _ := os.ReadFile(log.Name())
		if bytes.Contains(output, []byte("Address already in use")) {
			err = errPortTaken
		}
		return fmt.Errorf("start %s: %w\n%s", s.install.server, err, output)
	}
	return nil
}

// awaitReady asks on the Unix socket, where no other server can answer.
func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	db, err := openAsRoot("unix", s.socket())
	if err != nil {
		return err
	}
	defer db.Close()
	for db.PingContext(ctx) != nil {
		select {
		case <-s.process.exited:
			return errors.New("the server exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	return nil
}

// Stop shuts the server down cleanly and waits for it. Restart brings it back.
func (s *Server) Stop() error { return s.end(syscall.SIGTERM) }

// Kill ends the server as a crash would. Restart brings it back.
func (s *Server) Kill() error { return s.end(syscall.SIGKILL) }

func (s *Server) end(signal os.Signal) error {
	if s.process == nil {
		return nil
	}
	if err := s.process.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-s.process.exited:
		s.process = nil
		return nil
	case <-time.After(patience):
		return fmt.Errorf("the server on %s still runs %v after the signal %q", s.Addr, patience, signal)
	}
}
