package targets

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// RedisPassword is that of the default user on every RedisServer.
const RedisPassword = "redis-secret"

// RedisServer is a process of redis-server, which may be a replica, a Sentinel or a node of a Cluster.
type RedisServer struct {
	Addr, Dir string
	// SecondPort is free for the server's TLS or its Cluster's bus.
	SecondPort string
	Client     *redis.Client

	args []string
	lock sync.Mutex
	kill func()
}

// StartRedis adds lines to the server's configuration, in which SECOND_PORT stands for SecondPort.
// A line that begins with "sentinel" makes it a Sentinel.
func StartRedis(dir string, lines ...string) (s *RedisServer, err error) {
	// Another process may take a port before the server does.
	for range 3 {
		if s, err = startRedis(dir, lines); err == nil || !strings.Contains(err.Error(), "Address already in use") {
			break
		}
	}
	return s, err
}

func startRedis(dir string, lines []string) (*RedisServer, error) {
	ports, err := redisPorts()
	if err != nil {
		return nil, err
	}
	s := &RedisServer{Addr: "127.0.0.1:" + ports[0], Dir: dir, SecondPort: ports[1], args: []string{filepath.Join(dir, "redis.conf")}}
	if slices.ContainsFunc(lines, func(line string) bool { return strings.HasPrefix(line, "sentinel") }) {
		s.args = append(s.args, "--sentinel")
	} else {
		lines = append([]string{`save ""`, "masterauth " + RedisPassword}, lines...)
	}
	lines = append([]string{"bind 127.0.0.1", "port " + ports[0], fmt.Sprintf("dir %q", dir), "logfile log", "requirepass " + RedisPassword}, lines...)
	text := strings.ReplaceAll(strings.Join(lines, "\n"), "SECOND_PORT", s.SecondPort)
	if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(s.args[0], []byte(text), 0o600)); err != nil {
		return nil, err
	}
	s.Client = redis.NewClient(&redis.Options{Addr: s.Addr, Password: RedisPassword, Protocol: 2, ReadTimeout: time.Minute})
	if err := s.Restart(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func redisPorts() (ports [2]string, err error) {
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return ports, err
		}
		defer listener.Close()
		ports[i] = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func (s *RedisServer) Restart() error {
	s.Kill()
	s.lock.Lock()
	defer s.lock.Unlock()
	var output strings.Builder
	cmd := exec.Command("redis-server", s.args...)
	cmd.SysProcAttr, cmd.Stdout, cmd.Stderr = redisAttributes(), &output, &output
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The parent-death signal follows the thread that forked, so keep that thread alive.
		runtime.LockOSThread()
		defer close(exited)
		err := cmd.Start()
		if started <- err; err == nil {
			_ = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("%w; install the package redis-server", err)
	}
	s.kill = func() { _ = cmd.Process.Kill(); <-exited }
	for deadline := time.After(time.Minute); !s.ready(cmd.Process.Pid); {
		select {
		case <-exited:
			log, _ := os.ReadFile(filepath.Join(s.Dir, "log"))
			return fmt.Errorf("redis-server exited: %s%s", &output, log)
		case <-deadline:
			return errors.New("redis-server does not answer")
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

// ready dials by itself first, since the client logs and then waits after each refused connection.
func (s *RedisServer) ready(pid int) bool {
	conn, err := net.Dial("tcp", s.Addr)
	if err != nil {
		return false
	}
	_ = conn.Close()
	info := s.Client.InfoMap(context.Background())
	return info.Item("Server", "process_id") == strconv.Itoa(pid) && info.Item("Persistence", "loading") != "1"
}

func (s *RedisServer) Kill() {
	s.lock.Lock()
	defer s.lock.Unlock()
	if s.kill != nil {
		s.kill()
	}
}

func (s *RedisServer) Close() {
	s.Kill()
	_ = s.Client.Close()
}
