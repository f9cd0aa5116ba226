package redis_test

import (
	"net"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/redis"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var book = tableOf("shop:book", 1, column("id", abi.Int), column("title", abi.Text))

func column(name string, kind abi.Kind) sink.Column {
	return sink.Column{Column: abi.Column{Name: name, Kind: kind, Nullable: true}}
}

// tableOf makes a table whose key is its first columns.
func tableOf(target string, key int, columns ...sink.Column) *sink.Table {
	return &sink.Table{Target: schema.Name{Schema: target}, Columns: columns, Key: []int{0, 1, 2}[:key], Own: true}
}

func put(table *sink.Table, values ...string) sink.Change {
	var row sink.Row
	for _, text := range values {
		row = append(row, sink.Value{Text: text})
	}
	return sink.Change{Table: table, ID: sink.JoinKey(table, row), Row: row}
}

// books gives the rows from 0 to count-1 one title.
func books(count int, title string) (changes []sink.Change) {
	for id := range count {
		changes = append(changes, put(book, strconv.Itoa(id), title))
	}
	return changes
}

func start(t *testing.T, lines ...string) *targets.RedisServer {
	t.Helper()
	s, err := targets.StartRedis(t.TempDir(), lines...)
	Must(t, err)
	t.Cleanup(s.Close)
	return s
}

func do(t *testing.T, s *targets.RedisServer, args ...any) any {
	t.Helper()
	reply, err := s.Client.Do(t.Context(), args...).Result()
	Must(t, err)
	return reply
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func optionsFor(hosts ...string) sink.Options {
	return sink.Options{
		Sink:  conf.Sink{Endpoint: conf.Endpoint{Scheme: "redis", Hosts: hosts}, Password: targets.RedisPassword},
		Owner: "shop.cache", Dial: new(net.Dialer).DialContext,
	}
}

// session is a connected target, used as the runner uses it.
type session struct {
	sink.Target
	t       *testing.T
	traits  sink.Traits
	version uint64
	// found is the marker that the target held at the claim.
	found sink.Marker
}

func tryConnect(t *testing.T, o sink.Options) (*session, error) {
	t.Helper()
	target, err := redis.New(o)
	Must(t, err)
	s := &session{Target: target, t: t}
	if s.traits, err = target.Connect(t.Context()); err == nil {
		t.Cleanup(target.Close)
	}
	return s, err
}

func lead(t *testing.T, o sink.Options, claim uint64) *session {
	t.Helper()
	s, err := tryConnect(t, o)
	Must(t, err)
	s.version = claim
	s.marker()
	Must(t, s.Claim(t.Context(), claim))
	s.found = s.marker()
	return s
}

func (s *session) marker() sink.Marker {
	s.t.Helper()
	m, err := s.Marker(s.t.Context())
	Must(s.t, err)
	return m
}

func (s *session) write(changes ...sink.Change) ([]sink.Refusal, error) {
	s.version++
	return s.Write(s.t.Context(), s.version, changes)
}

func (s *session) commit() (sink.Marker, error) {
	m := sink.Marker{Version: s.version, Position: "at " + strconv.FormatUint(s.version, 10)}
	return m, s.Commit(s.t.Context(), m)
}

// store writes and commits changes that must all be taken.
func (s *session) store(changes ...sink.Change) sink.Marker {
	s.t.Helper()
	refusals, err := s.write(changes...)
	Must(s.t, err)
	same(s.t, refusals, nil)
	m, err := s.commit()
	Must(s.t, err)
	return m
}

// holds checks that Get returns the rows of changes to one table.
func (s *session) holds(changes ...sink.Change) {
	s.t.Helper()
	var ids []string
	for _, c := range changes {
		ids = append(ids, c.ID)
	}
	rows, err := s.Get(s.t.Context(), changes[0].Table, ids)
	Must(s.t, err)
	for i, c := range changes {
		if !slices.Equal(rows[i], c.Row) {
			s.t.Fatalf("row %.80s is %.80v, want %.80v", c.ID, rows[i], c.Row)
		}
	}
}

func (s *session) ids(table *sink.Table) (ids []string) {
	s.t.Helper()
	Must(s.t, s.Scan(s.t.Context(), table, func(id string) error { ids = append(ids, id); return nil }))
	slices.Sort(ids)
	return slices.Compact(ids)
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// fails checks an error's words, and whether it needs an operator.
func fails(t *testing.T, err error, halt bool, words string) {
	t.Helper()
	if err == nil || fault.IsHalt(err) != halt || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "-secret") {
		t.Fatalf("got %v (halt: %v), want an error with %q (halt: %v)", err, fault.IsHalt(err), words, halt)
	}
}
