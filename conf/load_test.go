package conf_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/knadh/koanf/providers/confmap"

	"github.com/sluice-cdc/sluice/conf"
)

var defaultFailover = conf.Failover{Attempts: 3, Interval: time.Second, Wait: 30 * time.Second, Rewind: time.Minute}

func write(t *testing.T, files map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func loadShop(dir string) (*conf.Instance, error) {
	c, err := conf.Load(filepath.Join(dir, "sluice.yaml"), nil)
	if err != nil {
		return nil, err
	}
	files, err := c.InstanceFiles()
	if err != nil {
		return nil, err
	}
	return c.LoadInstance("shop", files["shop"])
}

func mustLoadShop(t *testing.T, dir string) *conf.Instance {
	t.Helper()
	in, err := loadShop(dir)
	if err != nil {
		t.Fatal(err)
	}
	return in
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestSampleFilesLoad(t *testing.T) {
	t.Setenv("CDC_PASSWORD", "p@:/#%41 ?")
	in := mustLoadShop(t, ".")
	in.Path = ""
	equal(t, in, &conf.Instance{
		Name: "shop",
		Sources: map[string]conf.Source{"shop": {
			Address: "127.0.0.1:3306", User: "cdc", Password: "p@:/#%41 ?",
			TLS: conf.TLS{Mode: "preferred"}, Start: conf.Start{At: "now"}, Timeout: 15 * time.Second,
			Failover: defaultFailover, OnPurged: "halt",
		}},
		Tables: conf.Tables{Include: []string{`shop\..*`}, Exclude: []string{}},
		Plugins: []conf.Plugin{{
			Use: "mask", OnError: "halt", With: map[string]any{"columns": map[string]any{"shop.user.email": "redact"}},
			Limits: conf.Limits{Memory: 128 << 20, Time: 5 * time.Second, Output: 64 << 20},
		}},
		Outputs:    []conf.Output{{Format: "json", Prefix: "cdc.shop", MaxMessageBytes: 512 << 10}},
		Stream:     conf.Stream{MaxBytes: 10 << 30, MaxAge: 7 * 24 * time.Hour, WhenFull: "pause", MaxBytesIsDefault: true},
		Snapshot:   conf.Snapshot{ChunkRows: 20000},
		History:    conf.History{SnapshotEvery: 1000, MaxAge: 15 * 24 * time.Hour},
		Statements: "halt", OnTableError: "halt", Cascades: "publish",
	})
	if printed := fmt.Sprintf("%+v", in); strings.Contains(printed, "p@:") {
		t.Errorf("the password is printed: %s", printed)
	}
}

func TestFlagsBeatVariablesBeatTheFile(t *testing.T) {
	dir := write(t, map[string]string{"sluice.yaml": "data_dir: here\nnats: {url: 'nats://file', user: file}\nhttp: {listen: ':1'}\ncanal: {listen: ':1'}"})
	t.Setenv("SLUICE_HTTP_LISTEN", ":2")
	t.Setenv("SLUICE_CANAL_LISTEN", ":2")
	t.Setenv("SLUICE_NATS_PASSWORD", "${literal}")
	c, err := conf.Load(filepath.Join(dir, "sluice.yaml"), confmap.Provider(map[string]any{"canal.listen": ":3", "nats.listen": ":3"}, "."))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []string{c.DataDir, c.HTTP.Listen, c.Canal.Listen}, []string{filepath.Join(dir, "here"), ":2", ":3"})
	equal(t, c.NATS, conf.NATS{Listen: ":3", User: "file", Password: "${literal}", AdminTokenFile: filepath.Join(dir, "here", "nats-token")})

	if c, err = conf.Load("", confmap.Provider(map[string]any{"nats.url": "nats://flag"}, ".")); err != nil {
		t.Fatal(err)
	}
	equal(t, []string{c.NATS.Listen, c.NATS.URL}, []string{"", "nats://flag"})
}

func TestInstancesInheritDefaults(t *testing.T) {
	dir := write(t, map[string]string{
		"sluice.yaml": `
defaults:
  source: {user: shared, password_file: secret, start: {gtid: 'a:1'}, tls: {ca: ca.pem}}
  stream: {max_age: 1d12h, max_bytes: 1GiB}
  plugins: [{use: inherited}]`,
		"secret": "\ufeffp@:/#% \r\n",
		"instances/shop.yml": `
sources:
  a: {url: 'mysql://[::1]'}
  b: {url: 'mysql://own:007@b:3307/', start: {file: binlog.000002}}
  c: {url: 'file://logs', start: {time: 2026-12-25 18:00:00 +08:00}}
stream: {max_bytes: 2MB}
plugins: [{use: own.wasm, with: {n: 1, zip: 007, on: true, none: null, text: '$${x}'}}]`,
	})
	in := mustLoadShop(t, dir)
	tls := conf.TLS{Mode: "verify_ca", CA: filepath.Join(dir, "ca.pem")}
	const timeout = 15 * time.Second
	secret := filepath.Join(dir, "secret")
	if password, err := in.Sources["a"].CurrentPassword(); err != nil || password != "p@:/#% " {
		t.Errorf("the file's password is %q, %v", string(password), err)
	}
	equal(t, in.Sources, map[string]conf.Source{
		"a": {Address: "[::1]:3306", User: "shared", PasswordFile: secret, TLS: tls, Timeout: timeout, Failover: defaultFailover, OnPurged: "halt", Start: conf.Start{GTID: "a:1"}},
		"b": {Address: "b:3307", User: "own", Password: "007", TLS: tls, Timeout: timeout, Failover: defaultFailover, OnPurged: "halt", Start: conf.Start{File: "binlog.000002", Offset: 4}},
		"c": {
			Dir: filepath.Join(dir, "instances", "logs"), User: "shared", PasswordFile: secret, TLS: tls, Timeout: timeout, Failover: defaultFailover, OnPurged: "halt",
			Start: conf.Start{Time: time.Date(2026, 12, 25, 10, 0, 0, 0, time.UTC)},
		},
	})
	equal(t, in.Stream, conf.Stream{MaxBytes: 2e6, MaxAge: 36 * time.Hour, WhenFull: "pause"})
	equal(t, len(in.Plugins), 1)
	equal(t, in.Plugins[0].Use, filepath.Join(dir, "instances", "own.wasm"))
	equal(t, in.Plugins[0].With, map[string]any{"n": 1, "zip": "007", "on": true, "none": nil, "text": "${x}"})
}

func TestInheritingIgnoresHowKeysAreWritten(t *testing.T) {
	in := mustLoadShop(t, write(t, map[string]string{
		"sluice.yaml": `
defaults:
  Source: mysql://shared:007@main
  Stream: {MaxAge: 1d, when-full: drop}
  lookups: {a.b: {sql: SELECT 1, timeout: 1s}}
  outputs: {prefix: inherited, pack: true}`,
		"instances/shop.yaml": `
source: {server_id: 7}
stream: {max_age: 2d}
lookups: {a.b: {timeout: 3s}}
outputs: {prefix: own}`,
	}))
	source := in.Sources["shop"]
	equal(t, []any{source.Address, source.Password, source.ServerID}, []any{"main:3306", conf.Secret("007"), uint32(7)})
	equal(t, []any{in.Stream.MaxAge, in.Stream.WhenFull}, []any{48 * time.Hour, "drop"})
	equal(t, in.Lookups, map[string]conf.Lookup{"a.b": {SQL: "SELECT 1", Timeout: 3 * time.Second}})
	equal(t, in.Outputs, []conf.Output{{Format: "json", Prefix: "own", MaxMessageBytes: 512 << 10}})
}

func TestSourceURLs(t *testing.T) {
	for url, password := range map[string]conf.Secret{
		"mysql://u:a@b:c/d#e?f@h":  "a@b:c/d#e?f",
		"MySQL://u:%25%40+@h:3306": "%@+",
		" mysql://u:${X}@h/ ":      "${X}",
		"mariadb://u@h":            "",
	} {
		in, err := new(conf.Config).SourceInstance(url)
		if err != nil {
			t.Fatalf("%s: %v", url, err)
		}
		source := in.Sources["default"]
		equal(t, []string{source.Address, source.User, string(source.Password)}, []string{"h:3306", "u", string(password)})
	}
}

func TestInstanceFilesPassOverLitter(t *testing.T) {
	dir := write(t, map[string]string{
		"sluice.yaml": "", "instances/a.yaml": "", "instances/b.YML": "", "instances/..data/c.yaml": "",
		"instances/.a.yaml.swp": "", "instances/a.yaml~": "", "instances/.#a.yaml": "", "instances/._a.yaml": "",
		"instances/README.md": "", "instances/folder.yaml/x": "",
	})
	in := func(name string) string { return filepath.Join(dir, "instances", name) }
	if err := os.Symlink("..data/c.yaml", in("c.yaml")); err != nil {
		t.Fatal(err)
	}
	c, err := conf.Load(filepath.Join(dir, "sluice.yaml"), nil)
	if err != nil {
		t.Fatal(err)
	}
	files, err := c.InstanceFiles()
	if err != nil {
		t.Fatal(err)
	}
	equal(t, files, map[string]string{"a": in("a.yaml"), "b": in("b.YML"), "c": in("c.yaml")})

	if err := os.Symlink("a.yaml", in("a.yml")); err != nil {
		t.Fatal(err)
	}
	_, err = c.InstanceFiles()
	wantError(t, err, "both define the instance a")
}

func TestMatcher(t *testing.T) {
	for _, test := range []struct {
		tables        conf.Tables
		schema, table string
		want          bool
	}{
		{conf.Tables{}, "shop", "book", true},
		{conf.Tables{}, "MySQL", "user", false},
		{conf.Tables{Include: []string{`mysql\.user`}}, "mysql", "user", true},
		{conf.Tables{Include: []string{`shop\..*`}}, "SHOP", "a\nb", true},
		{conf.Tables{Include: []string{`shop\.a|shop\.b`}}, "shop", "ab", false},
		{conf.Tables{Include: []string{`shop\..*`}}, "workshop", "book", false},
		{conf.Tables{Exclude: []string{`.*\.tmp_.*`}}, "shop", "TMP_1", false},
	} {
		matcher, err := test.tables.Matcher()
		if err != nil || matcher.Match(test.schema, test.table) != test.want {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
