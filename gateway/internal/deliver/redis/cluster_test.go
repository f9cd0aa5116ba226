package redis_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	. "github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/canaltest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
)

// startCluster gives the first node the slots below 8192, and the second the rest.
func startCluster(t *testing.T) (first, second *targets.RedisServer) {
	first, second = startNode(t), startNode(t)
	do(t, first, "cluster", "addslotsrange", 0, 8191)
	do(t, second, "cluster", "addslotsrange", 8192, 16383)
	do(t, first, "cluster", "set-config-epoch", 1)
	do(t, second, "cluster", "set-config-epoch", 2)
	meet(t, first, second)
	return first, second
}

func startNode(t *testing.T) *targets.RedisServer {
	return start(t, "cluster-enabled yes", "cluster-port SECOND_PORT", "repl-diskless-sync-delay 0", loginOfTheManual)
}

func meet(t *testing.T, a, b *targets.RedisServer) {
	host, port, _ := strings.Cut(b.Addr, ":")
	do(t, a, "cluster", "meet", host, port, b.SecondPort)
	knows := func(a, b *targets.RedisServer) bool {
		return strings.Contains(a.Client.ClusterNodes(t.Context()).Val(), idOf(t, b).(string))
	}
	await(t, "the nodes to meet", func() bool { return knows(a, b) && knows(b, a) })
	awaitCluster(t, a, b)
}

func awaitCluster(t *testing.T, nodes ...*targets.RedisServer) {
	for _, node := range nodes {
		await(t, "the Cluster", func() bool { return strings.Contains(node.Client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
}

func idOf(t *testing.T, node *targets.RedisServer) any { return do(t, node, "cluster", "myid") }

func TestAClusterIsFoundAndFenced(t *testing.T) {
	t.Parallel()
	first, second := startCluster(t)
	gone := start(t)
	gone.Kill()
	former := lead(t, optionsFor(gone.Addr, second.Addr), 1)
	Must(t, former.Permitted(t.Context(), []*sink.Table{book}))
	stored := former.store(books(3000, "first")...)
	same(t, len(former.ids(book)), 3000)

	o := optionsFor(first.Addr)
	o.Redis.As = "hash"
	later := lead(t, o, 100_000)
	same(t, later.found, stored)
	_, err := former.write(books(3000, "late")...)
	fails(t, err, false, "later leader")
	former.holds(books(3000, "first")...)

	// Braces in a key choose its slot.
	tags := tableOf("tag", 1, book.Columns[1])
	braced := []sink.Change{put(tags, "{a}1"), put(tags, "2{a}"), put(tags, "{}{a}"), put(tags, "{{a}}"), put(tags, "}{")}
	stored = later.store(append(braced, books(3000, "second")...)...)
	later.holds(braced...)
	later.holds(books(3000, "second")...)
	same(t, later.marker(), stored)
	Must(t, later.Drop(t.Context(), book))
	occupied, err := later.Occupied(t.Context(), []*sink.Table{book, tags})
	Must(t, err)
	same(t, occupied, []bool{false, true})

	o.Endpoint.Path = "1"
	_, err = tryConnect(t, o)
	fails(t, err, true, "path of url")
}

func TestOneNodeThatLostWritesShows(t *testing.T) {
	t.Parallel()
	first, second := startCluster(t)
	o := optionsFor(first.Addr)
	s := lead(t, o, 1)
	s.store(books(100, "saved")...)
	do(t, second, "save")
	s.store(books(10, "lost")...)
	Must(t, second.Restart())
	awaitCluster(t, first, second)
	same(t, s.marker(), sink.Marker{})
	_, err := s.commit()
	fails(t, err, false, "no longer has")

	// The loss shows on each connection until a Commit.
	same(t, lead(t, o, 1000).found, sink.Marker{})
	s = lead(t, o, 2000)
	same(t, s.found, sink.Marker{})
	stored := s.store()
	s = lead(t, o, 3000)
	same(t, s.found, stored)

	do(t, second, "flushall")
	_, err = s.write(books(100, "refused")...)
	fails(t, err, false, "no longer has")
	same[any](t, do(t, second, "dbsize"), int64(0))
	same(t, lead(t, o, 4000).found, sink.Marker{})
}

func TestWritesFollowASlotThatMoves(t *testing.T) {
	t.Parallel()
	from, to := startCluster(t)
	o := optionsFor(from.Addr)
	o.Redis.As = "hash"
	s := lead(t, o, 1)
	table := tableOf("{b}", 1, book.Columns...)
	s.store(put(table, "1", "a"), put(table, "2", "a"))
	slot := do(t, from, "cluster", "keyslot", "b")
	do(t, to, "cluster", "setslot", slot, "importing", idOf(t, from))
	do(t, from, "cluster", "setslot", slot, "migrating", idOf(t, to))
	move := func(keys ...any) {
		host, port, _ := strings.Cut(to.Addr, ":")
		do(t, from, append([]any{"migrate", host, port, "", 0, 60_000, "auth", targets.RedisPassword, "keys"}, keys...)...)
	}

	// A row that is still beside its fence is written at once, and one that has moved can be read.
	move("{b}:2")
	s.store(put(table, "1", "b"))
	s.holds(put(table, "1", "b"), put(table, "2", "a"))
	same(t, s.ids(table), []string{"1", "2"})

	// There are enough rows for several scripts, which must keep their order.
	var changes []sink.Change
	for id := range 1200 {
		changes = append(changes, put(table, strconv.Itoa(id), "c"))
	}
	written := make(chan error, 1)
	go func() { _, err := s.write(changes...); written <- err }()
	await(t, "the write to be put off", func() bool { return from.Client.InfoMap(t.Context()).Item("Errorstats", "errorstat_TRYAGAIN") != "" })
	move(do(t, from, "cluster", "getkeysinslot", slot, 100).([]any)...)
	do(t, to, "cluster", "setslot", slot, "node", idOf(t, to))
	do(t, from, "cluster", "setslot", slot, "node", idOf(t, to))
	Must(t, <-written)
	stored := s.store()
	s.holds(changes...)
	same(t, s.marker(), stored)
	same(t, lead(t, o, 1000).found, stored)
}

func TestAClusterFailoverThatLosesNothingNeedsNoCopy(t *testing.T) {
	t.Parallel()
	first, second := startCluster(t)
	replica := startNode(t)
	meet(t, first, replica)
	meet(t, second, replica)
	do(t, replica, "cluster", "replicate", idOf(t, second))
	o := optionsFor(first.Addr)
	o.User, o.Password = "sluice", "own-secret"
	stored := lead(t, o, 1).store(books(100, "a")...)
	awaitReplica(t, second, replica)
	second.Kill()
	do(t, replica, "cluster", "failover", "takeover")
	await(t, "the new master", func() bool {
		return regexp.MustCompile(regexp.QuoteMeta(replica.Addr) + "@.* 8192-16383").MatchString(first.Client.ClusterNodes(t.Context()).Val())
	})

	// The dead node is still listed, as a master without slots.
	s := lead(t, o, 1000)
	same(t, s.found, stored)
	same(t, len(s.ids(book)), 100)
	stored = s.store(books(100, "b")...)
	s.holds(books(100, "b")...)
	same(t, s.marker(), stored)
}

func awaitReplica(t *testing.T, master, replica *targets.RedisServer) {
	await(t, "the replica", func() bool {
		ours, theirs := master.Client.InfoMap(t.Context()), replica.Client.InfoMap(t.Context())
		return theirs.Item("Replication", "master_link_status") == "up" &&
			theirs.Item("Replication", "master_repl_offset") == ours.Item("Replication", "master_repl_offset")
	})
}

func TestASentinelFailoverIsFollowedAndItsLossShows(t *testing.T) {
	t.Parallel()
	master := start(t, "repl-diskless-sync-delay 0", "user copier on >copy +@all")
	address := strings.Replace(master.Addr, ":", " ", 1)
	replica := start(t, "replicaof "+address, "masteruser copier", "masterauth copy")
	awaitReplica(t, master, replica)
	sentinel := start(t, "sentinel monitor books "+address+" 1", "sentinel auth-pass books "+targets.RedisPassword)

	o := optionsFor(sentinel.Addr)
	_, err := tryConnect(t, o)
	fails(t, err, true, "set redis.master")
	o.Redis.Master, o.Redis.SentinelPassword = "books", "wrong-secret"
	_, err = tryConnect(t, o)
	fails(t, err, true, "refused the login")
	o.Redis.Master, o.Redis.SentinelPassword = "boks", targets.RedisPassword
	_, err = tryConnect(t, o)
	fails(t, err, true, `no master "boks"`)

	o.Redis.Master = "books"
	s := lead(t, o, 1)
	kept := s.store(books(10, "kept")...)
	awaitReplica(t, master, replica)
	do(t, master, "acl", "deluser", "copier")
	s.store(books(10, "lost")...)
	await(t, "a failover to begin", func() bool { return sentinel.Client.Do(t.Context(), "sentinel", "failover", "books").Err() == nil })
	master.Kill()
	await(t, "the new master", func() bool {
		named, _ := sentinel.Client.Do(t.Context(), "sentinel", "get-master-addr-by-name", "books").StringSlice()
		return strings.Join(named, ":") == replica.Addr
	})
	if _, err = s.write(books(10, "after a gap")...); err == nil {
		t.Fatal("the new master took a write although it lacks the one before")
	}
	s = lead(t, o, 100)
	same(t, s.found, kept)
	s.holds(books(10, "kept")...)
	s.store(books(10, "again")...)
	same[any](t, do(t, replica, "get", "shop:book:1"), `{"id":1,"title":"again"}`)
}
