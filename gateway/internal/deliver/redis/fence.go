package redis

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

var (
	errSuperseded = errors.New("a later leader has claimed the target")
	errLost       = errors.New("Redis no longer has what the sink wrote last")
)

// A fence is a hash that guards the keys that one script can reach: all of one server's, or those of one slot of a Cluster.
// Its claim is the version of the only writer, and its stamp grows with each script, so that a lost or late one shows.
//
// The first fence also holds the marker, and the stamps that the others had at that Commit.
type fences struct {
	keys []string
	// evicts says that Redis may remove a fence by itself, so that a missing one proves nothing.
	evicts bool

	claim, clock uint64
	// stamps is what each fence must hold, and committed what the first says of it.
	stamps, committed []uint64
	marker            sink.Marker
	// audited is set once Marker has read all fences after the claim, and lost if it has found one behind since.
	audited, lost bool
}

func newFences(owner string, cluster, evicts bool) fences {
	keys := []string{ownPrefix + owner}
	if cluster {
		keys = nil
		for _, tag := range slotTags() {
			keys = append(keys, ownPrefix+owner+":{"+tag+"}")
		}
	}
	return fences{keys: keys, evicts: evicts, stamps: make([]uint64, len(keys)), committed: make([]uint64, len(keys))}
}

func (f *fences) fenceOf(key string) int {
	if len(f.keys) == 1 {
		return 0
	}
	return slotOf(key)
}

var claimScript = newScript(`
local fence = redis.call('HMGET', KEYS[1], 'claim', 'stamp')
if tonumber(fence[1] or 0) > tonumber(ARGV[1]) then return redis.error_reply('SUPERSEDED by a claim') end
redis.call('HSET', KEYS[1], 'claim', ARGV[1])
return fence[2] or '0'`)

func (t *target) Claim(ctx context.Context, version uint64) error {
	calls := make([]*call, len(t.keys))
	for i, key := range t.keys {
		calls[i] = &call{keys: []string{key}, args: []any{version}}
	}
	err := t.run(ctx, claimScript, calls)
	for i := 0; i < len(calls) && err == nil; i++ {
		t.stamps[i], err = calls[i].reply.Uint64()
	}
	t.claim, t.clock, t.audited = version, max(version, slices.Max(t.stamps)), false
	return err
}

// Marker returns the zero Marker also if one node of a Cluster has lost writes.
func (t *target) Marker(ctx context.Context) (sink.Marker, error) {
	var err error
	var behind bool
	if t.audited {
		behind, err = t.checkNodes(ctx)
		t.lost = t.lost || behind
	} else {
		behind, err = t.audit(ctx)
	}
	if err != nil || behind || t.lost {
		return sink.Marker{}, err
	}
	var first *redis.SliceCmd
	if err := t.pipeline(ctx, func(p redis.Pipeliner) { first = p.HMGet(ctx, t.keys[0], "version", "position") }); err != nil {
		return sink.Marker{}, err
	}
	if position, found := field(first, 1); found || !t.evicts {
		return sink.Marker{Version: number(first, 0), Position: position}, nil
	}
	return t.marker, nil
}

// audit compares every other fence with what the last Commit said of it.
func (t *target) audit(ctx context.Context) (behind bool, err error) {
	var first *redis.MapStringStringCmd
	if err := t.pipeline(ctx, func(p redis.Pipeliner) { first = p.HGetAll(ctx, t.keys[0]) }); err != nil {
		return false, err
	}
	var written []int
	for i := 1; i < len(t.keys); i++ {
		if t.committed[i], _ = strconv.ParseUint(first.Val()[strconv.Itoa(i)], 10, 64); t.committed[i] > 0 {
			written = append(written, i)
		}
	}
	t.audited = true
	return t.anyBehind(ctx, written, t.committed)
}

// checkNodes reads on each node only the fence that was written last, since a node loses its latest writes first.
func (t *target) checkNodes(ctx context.Context) (behind bool, err error) {
	if t.cluster == nil {
		return false, nil
	}
	latest, err := t.latestFences(ctx)
	if err != nil {
		return false, err
	}
	return t.anyBehind(ctx, slices.Collect(maps.Values(latest)), t.stamps)
}

// latestFences has an entry for each node that owns a slot.
func (t *target) latestFences(ctx context.Context) (map[*redis.Client]int, error) {
	latest := map[*redis.Client]int{}
	for i, key := range t.keys {
		node, err := t.cluster.MasterForKey(ctx, key)
		if err != nil {
			return nil, explain(ctx, fmt.Errorf("find the node of slot %d: %w", i, err))
		}
		if known, found := latest[node]; !found || t.stamps[i] > t.stamps[known] {
			latest[node] = i
		}
	}
	return latest, nil
}

func (t *target) anyBehind(ctx context.Context, fences []int, want []uint64) (behind bool, err error) {
	replies := make([]*redis.SliceCmd, len(fences))
	err = t.pipeline(ctx, func(p redis.Pipeliner) {
		for n, i := range fences {
			replies[n] = p.HMGet(ctx, t.keys[i], "stamp")
		}
	})
	for n, i := range fences {
		stamp := number(replies[n], 0)
		behind = behind || stamp < want[i] && (stamp > 0 || !t.evicts)
	}
	return behind && err == nil, err
}

func (t *target) Commit(ctx context.Context, m sink.Marker) error {
	if t.lost {
		return errLost
	}
	c := t.newWrite(0)
	c.args = append(c.args, "version", m.Version, "position", m.Position)
	for i := 1; i < len(t.keys); i++ {
		if t.committed[i] != t.stamps[i] {
			c.args = append(c.args, i, t.stamps[i])
		}
	}
	t.stamp(c, "mark")
	copy(t.committed, t.stamps)
	t.marker = m
	return t.run(ctx, writeScript, []*call{c})
}

func field(reply *redis.SliceCmd, i int) (text string, found bool) {
	if values := reply.Val(); i < len(values) {
		text, found = values[i].(string)
	}
	return text, found
}

func number(reply *redis.SliceCmd, i int) uint64 {
	text, _ := field(reply, i)
	n, _ := strconv.ParseUint(text, 10, 64)
	return n
}
