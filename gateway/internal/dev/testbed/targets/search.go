package targets

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

const searchUser, searchPassword = "sluice", "search-secret"

var errSearchMissing = errors.New("404 Not Found")

// searchServer is what OpenSearch and Solr share: a Java process that speaks HTTP.
type searchServer struct {
	base, dir string
	command   []string
	ready     func(context.Context) error

	mu   sync.Mutex
	stop func()
}

// searchPrefix finds a package that .ci/install has put in place.
func searchPrefix(name string) (string, error) {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	for _, cache := range []string{"/var/cache", cache} {
		prefix := filepath.Join(cache, "sluice", name)
		if _, err := os.Stat(filepath.Join(prefix, "libexec")); err == nil {
			return prefix, nil
		}
	}
	return "", fmt.Errorf("%s is not installed: run .ci/install %[1]s", name)
}

func searchPort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port, listener.Close()
}

func (s *searchServer) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		s.stop()
		s.stop = nil
	}
}

func (s *searchServer) Restart() error {
	s.Kill()
	s.mu.Lock()
	defer s.mu.Unlock()
	log, err := os.Create(filepath.Join(s.dir, "output"))
	if err != nil {
		return err
	}
	defer log.Close()
	// The server is killed when its input closes, so it cannot outlive a test that crashed.
	const watched = `exec 3<&0; (read -r _ <&3; kill -9 $$) & exec "$@" </dev/null`
	cmd := exec.Command("sh", append([]string{"-c", watched, "sh"}, s.command...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	exited := make(chan struct{})
	go func() { _ = cmd.Wait(); cancel(); close(exited) }()
	s.stop = func() { _ = input.Close(); <-exited }
	for err = s.ready(ctx); err != nil; err = s.ready(ctx) {
		select {
		case <-ctx.Done():
			output, _ := os.ReadFile(log.Name())
			return fmt.Errorf("the server did not start: %w\n%.6000s", err, output)
		case <-time.After(200 * time.Millisecond):
		}
	}
	return nil
}

// call sends bytes as they are, and anything else as JSON.
func (s *searchServer) call(ctx context.Context, method, path string, value, result any) (err error) {
	body, isBytes := value.([]byte)
	if !isBytes && value != nil {
		if body, err = json.Marshal(value); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, s.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Close = true // a kept connection would fail once after a restart
	request.Header.Set("Content-Type", "application/json")
	request.SetBasicAuth(searchUser, searchPassword)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	switch data, err := io.ReadAll(reply.Body); {
	case err != nil:
		return err
	case reply.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s: %w", path, errSearchMissing)
	case reply.StatusCode/100 != 2:
		return fmt.Errorf("%s: %s: %.1000s", path, reply.Status, data)
	case result != nil:
		return json.Unmarshal(data, result)
	}
	return nil
}

func searchUnlessMissing(err error) error {
	if errors.Is(err, errSearchMissing) {
		return nil
	}
	return err
}

// searchText reads a JSON value as a Row holds it.
func searchText(raw json.RawMessage, kind abi.Kind) (*string, error) {
	text := string(raw)
	if text == "" || text == "null" {
		return nil, nil
	}
	if text[0] != '"' {
		return &text, nil
	}
	if kind != abi.Bytes {
		return &text, json.Unmarshal(raw, &text)
	}
	var data []byte
	err := json.Unmarshal(raw, &data)
	return new(string(data)), err
}

// searchQuote appends a value as a JSON string.
func searchQuote(dst []byte, text string, kind abi.Kind) []byte {
	if kind == abi.Bytes {
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // a string always can be
	return append(dst, quoted...)
}

// searchID joins a key, which in a load is short and plain.
func searchID(table *abi.Table, row Row) string {
	parts := make([]string, len(table.Key))
	for n, i := range table.Key {
		parts[n] = *row[table.Columns[i].Name]
	}
	return strings.Join(parts, ":")
}

// searchScale returns the last number of a type such as decimal(10,2) or datetime(3).
func searchScale(c abi.Column) int {
	size, _, _ := strings.Cut(c.Type, ")")
	scale, _ := strconv.Atoi(size[strings.LastIndexAny(size, "(,")+1:])
	return scale
}
