package targets

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/schema"
)

// ClickHouse is the engine of ClickHouse 26.7, from chdb, behind a small HTTP server of ours.
// Its user may not create the database forbidden, nor anything in it, has no right on system.contributors, and may not alter shop.fixed.
var ClickHouse = Kind{Name: "clickhouse", Heavy: true, Start: func(dir string) (Server, error) { return startClickHouse(dir, false) }}

// ClickHouse18 is Debian's server. Beside the login in its URL it has the user reader, who has the same password and may only read.
var ClickHouse18 = Kind{Name: "clickhouse18", Heavy: true, Start: func(dir string) (Server, error) { return startClickHouse(dir, true) }}

const (
	clickhouseLogin = "sluice:click-secret"
	// The time zone shows a value that is read in the server's zone by mistake.
	clickhouseConfig = `<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>127.0.0.1</listen_host><http_port>%s</http_port><keep_alive_timeout>3</keep_alive_timeout>
<path>./</path><mark_cache_size>67108864</mark_cache_size><timezone>Asia/Shanghai</timezone>
<users_config>config.xml</users_config>
<profiles><default/><reader><readonly>2</readonly></reader></profiles><quotas><default/></quotas>
<users>
<sluice><password>click-secret</password><networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota></sluice>
<reader><password>click-secret</password><networks><ip>127.0.0.1</ip></networks><profile>reader</profile><quota>default</quota></reader>
</users>
</yandex>`
	// The first grant is what the manual asks for, and the second is for the tests themselves.
	clickhouseEngineConfig = `<clickhouse>
<users_config>config.xml</users_config><profiles><default/></profiles><quotas><default/></quotas>
<users><default><password/><profile>default</profile><quota>default</quota><grants>
<query>GRANT SELECT, INSERT, CREATE DATABASE, CREATE TABLE, ALTER TABLE, DROP TABLE ON *.*</query>
<query>GRANT DROP DATABASE, TRUNCATE, OPTIMIZE ON *.*</query>
<query>REVOKE CREATE ON forbidden.*</query>
<query>REVOKE ALL ON system.contributors</query>
<query>REVOKE ALTER TABLE ON shop.fixed</query>
</grants></default></users>
</clickhouse>`
)

//go:embed clickhouse_chdb.cjs
var clickhouseScript []byte

type clickhouse struct {
	old          bool
	dir, address string
	command      []string
	client       http.Client

	mu   sync.Mutex
	kill func()
}

func startClickHouse(dir string, old bool) (Server, error) {
	home, err := clickhouseInstall(map[bool]string{true: "clickhouse", false: "chdb"}[old])
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	listener.Close()
	s := &clickhouse{old: old, dir: dir, address: listener.Addr().String(), kill: func() {}}
	s.client.Transport = &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	_, port, _ := net.SplitHostPort(s.address)
	files := map[string][]byte{"chdb.cjs": clickhouseScript, "config.xml": []byte(clickhouseEngineConfig)}
	s.command = []string{"env", "UV_THREADPOOL_SIZE=16", "node", "chdb.cjs", filepath.Join(home, "node_modules", "chdb"), dir, port, clickhouseLogin}
	if old {
		libraries, _ := filepath.Glob(filepath.Join(home, "lib", "*-linux-*"))
		more, _ := filepath.Glob(filepath.Join(home, "usr", "lib", "*-linux-*"))
		files = map[string][]byte{"config.xml": fmt.Appendf(nil, clickhouseConfig, port)}
		s.command = []string{"env", "LD_LIBRARY_PATH=" + strings.Join(append(libraries, more...), ":"),
			filepath.Join(home, "usr", "sbin", "clickhouse-server"), "--config-file=config.xml"}
	}
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, name), content, 0o600)); err != nil {
			return nil, err
		}
	}
	return s, s.Restart()
}

func clickhouseInstall(tool string) (home string, err error) {
	module, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", err
	}
	if output, err := exec.Command(filepath.Join(filepath.Dir(string(module)), ".ci", "install"), tool).CombinedOutput(); err != nil {
		return "", fmt.Errorf(".ci/install %s: %w\n%s", tool, err, output)
	}
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "sluice", tool), err
}

func (s *clickhouse) URL() string { return "clickhouse://" + clickhouseLogin + "@" + s.address }

func (s *clickhouse) Kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
}

func (s *clickhouse) Close() { s.Kill() }

func (s *clickhouse) Restart() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kill()
	// The shell ends the server when its input closes, as it also does if this process dies.
	cmd := exec.Command("sh", append([]string{"-c", `"$@" >log 2>&1 & read -r _; kill -9 $!; wait`, "sh"}, s.command...)...)
	cmd.Dir = s.dir
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	s.kill = sync.OnceFunc(func() {
		input.Close()
		_ = cmd.Wait()
	})
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for s.exec(ctx, "SELECT 1") != nil {
		if ctx.Err() != nil {
			s.kill()
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			return fmt.Errorf("ClickHouse did not start:\n%s", log)
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

func (s *clickhouse) post(ctx context.Context, body []byte) (string, error) {
	url := "http://" + clickhouseLogin + "@" + s.address + "/?wait_end_of_query=1&max_query_size=10000000"
	if !s.old {
		url += "&async_insert=0"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	reply, err := s.client.Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if reply.StatusCode != http.StatusOK {
		return "", errors.New(string(text))
	}
	return string(text), err
}

func (s *clickhouse) exec(ctx context.Context, statements ...string) error {
	for _, sql := range statements {
		if _, err := s.post(ctx, []byte(sql)); err != nil {
			return err
		}
	}
	return nil
}

func (s *clickhouse) Provide(context.Context, schema.Name) error { return nil }

func (s *clickhouse) Empty(ctx context.Context, table schema.Name) error {
	return s.exec(ctx, "TRUNCATE TABLE "+clickhouseTable(table.Schema, table.Table))
}

func (s *clickhouse) Wipe(ctx context.Context) error {
	databases, err := s.lines(ctx, "SELECT name FROM system.databases WHERE lower(name) NOT IN ('system', 'default', 'information_schema')")
	for _, name := range databases {
		err = errors.Join(err, s.exec(ctx, "DROP DATABASE "+clickhouseQuote(*name[0])))
	}
	return err
}

func (s *clickhouse) Picky(ctx context.Context, table schema.Name) error {
	return s.create(ctx, table, []string{"id Int32", "note Nullable(Int64)"}, []string{"id"})
}
