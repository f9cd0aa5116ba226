package conf

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

func sinkConfig(t *testing.T) *Config {
	t.Helper()
	c, err := Load("", nil)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestASinkNeedsOnlyItsURL(t *testing.T) {
	in, err := sinkConfig(t).ParseInstance("shop", []byte(`
source: mysql://cdc@db
outputs: [{prefix: nested, nested_json: true}, {prefix: plain}]
sinks:
  docs: ' MongoDB://app:p%2Fa@ss@a:1,b/admin?replicaSet=rs '
  copy: {url: 'postgres://pg/db', mappings: [{table: shop.book, rename: {Title: name, a.b: c}}]}
`))
	if err != nil {
		t.Fatal(err)
	}
	s := in.Sinks["docs"]
	got := fmt.Sprintln(s.Endpoint, s.Endpoint.Query, s.User, string(s.Password), s.Output, s.OnError, in.Sinks["copy"].Mappings[0].Rename)
	if want := "mongodb://a:1,b/admin map[replicaSet:[rs]] app p/a@ss plain halt map[Title:name a.b:c]\n"; got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

func TestSinksOfTheCommandLineAreNamedByTheirKind(t *testing.T) {
	in, err := sinkConfig(t).SourceInstance("mysql://cdc@db", "redis://a", "solr+https://b", "redis://c")
	if err != nil {
		t.Fatal(err)
	}
	if names := slices.Sorted(maps.Keys(in.Sinks)); !slices.Equal(names, []string{"redis", "redis-2", "solr"}) || in.Sinks["redis-2"].Endpoint.Hosts[0] != "c" {
		t.Errorf("got %v", in.Sinks)
	}
}

func TestABadSinkIsRefusedWithoutItsPassword(t *testing.T) {
	for settings, want := range map[string]string{
		`{on_error: skip}`:                                           "sinks.s.url: expected a URL",
		`'app:hunter2@host'`:                                         "sinks.s.url: expected a URL",
		`'redis://app:hunter2'`:                                      "port",
		`'redis://app:hunter2%@host'`:                                "%25",
		`'postgres://host/db?password=hunter2'`:                      "use the password key",
		`{url: 'redis://h', output: other}`:                          "sinks.s.output: a sink reads a json output",
		`{url: 'mysql://h', redis: {as: hash}}`:                      "only for a redis URL",
		`{url: 'redis://h', mappings: [{table: book}]}`:              "mappings[0].table: expected schema.table",
		`{url: 'redis://h', tables: {include: ['(']}}`:               "sinks.s.tables.include[0]",
		`{url: 'redis://h', mappings: [{table: a.b}, {table: A.B}]}`: "has a mapping already",
	} {
		_, err := sinkConfig(t).ParseInstance("shop", []byte("source: mysql://cdc@db\nsinks:\n  s: "+settings))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestALoneWordBeforeARedisHostIsAPassword(t *testing.T) {
	definition := []byte("source: mysql://cdc@db\nsinks: {a: 'redis://hunter2@host:6379', b: 'rediss://app:hunter2@host'}\n")
	in, err := sinkConfig(t).ParseInstance("shop", definition)
	if err != nil || in.Sinks["a"].User != "" || in.Sinks["a"].Password != "hunter2" {
		t.Fatalf("got %v, %v", in, err)
	}
	shown, err := Redact(definition, nil)
	for _, want := range []string{"mysql://cdc@db", "redis://***@host:6379", "rediss://app:***@host"} {
		if err != nil || !strings.Contains(string(shown), want) {
			t.Errorf("%s lacks %s: %v", shown, want, err)
		}
	}
}
