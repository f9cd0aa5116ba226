package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/gateway"
)

// fault strikes while a transaction is on its way. Changes must flow again before it is repaired.
type fault struct {
	name string
	// weight is how many of it are in each shuffled deck.
	weight int
	strike func(r *rig, leader *node) (repair func())
}

// everyday are the faults of the short run.
var everyday = []fault{
	{"leader killed", 3, func(_ *rig, g *node) func() { g.Kill(); return g.Start }},
	{"leader terminated", 3, func(_ *rig, g *node) func() { g.Stop(); return g.Start }},
	{"leader frozen", 3, freeze},
	{"handover", 3, handOver},
	{"NATS links reset", 3, func(_ *rig, g *node) func() { hold(g.toNATS, cut)(); return nil }},
	{"replica promoted", 2, promote},
}

var stallNATS = fault{"NATS links stalled", 2, func(_ *rig, g *node) func() { return hold(g.toNATS, stalled) }}

var faults = slices.Concat(everyday, []fault{
	{"leader killed and restarted", 3, func(_ *rig, g *node) func() { g.Kill(); g.Start(); return nil }},
	{"leader killed and replica promoted", 1, killAndPromote},
	{"NATS links cut", 1, func(_ *rig, g *node) func() { return hold(g.toNATS, cut) }},
	stallNATS,
	{"NATS links half open", 1, deafen},
	{"MySQL links reset", 3, func(_ *rig, g *node) func() { hold(g.toMySQL, cut)(); return nil }},
	{"MySQL links cut", 1, func(_ *rig, g *node) func() { return hold(g.toMySQL, cut) }},
	{"MySQL links stalled", 1, func(_ *rig, g *node) func() { return hold(g.toMySQL, stalled) }},
	{"MySQL links half open", 1, func(_ *rig, g *node) func() { return hold(g.toMySQL, halfOpen) }},
	{"NATS stream leader killed", 1, killStreamLeader},
	{"NATS stream leader frozen", 1, freezeStreamLeader},
	{"stream full", 1, fillStream},
	{"NATS store full", 1, fillStore},
})

func hold(links []*link, state linkState) (repair func()) {
	setAll(links, state)
	return func() { setAll(links, up) }
}

func freeze(r *rig, g *node) func() {
	check(r.t, g.Process().Signal(syscall.SIGSTOP))
	return func() { check(r.t, g.Process().Signal(syscall.SIGCONT)) }
}

func handOver(r *rig, g *node) func() {
	gateway.Eventually(r.t, "a handover", func() bool {
		_, err := g.Run("handover")
		return err == nil
	})
	return nil
}

// deafen lasts until a writer has given up, since what one sends on such a link is still stored.
func deafen(r *rig, g *node) func() {
	fence := r.awaitFenceAfter(0)
	repair := hold(g.toNATS, halfOpen)
	r.awaitFenceAfter(fence)
	return repair
}

func (r *rig) streamLeader() *natsNode {
	leader := r.streamInfo().Cluster.Leader
	return r.nats[slices.IndexFunc(r.nats, func(n *natsNode) bool { return n.name == leader })]
}

func killStreamLeader(r *rig, _ *node) func() {
	n := r.streamLeader()
	n.kill()
	return func() { n.start(); r.streamInfo() }
}

func freezeStreamLeader(r *rig, _ *node) func() {
	process := r.streamLeader().process.Process
	check(r.t, process.Signal(syscall.SIGSTOP))
	return func() { check(r.t, process.Signal(syscall.SIGCONT)); r.streamInfo() }
}

// fenceAfter returns the sequence of the newest fence, or an error unless that is a later one.
func (r *rig) fenceAfter(ctx context.Context, sequence uint64) (uint64, error) {
	msg, err := r.stream.GetLastMsgForSubject(ctx, "_sluice.shop.log.fence")
	if err != nil {
		return 0, err
	}
	if msg.Sequence <= sequence {
		return 0, errors.New("no other writer has opened the stream")
	}
	return msg.Sequence, nil
}

func (r *rig) awaitFenceAfter(sequence uint64) (newest uint64) {
	r.retry("a fence", func(ctx context.Context) (err error) {
		newest, err = r.fenceAfter(ctx, sequence)
		return err
	})
	return newest
}

// awaitLogged returns a function that waits until the gateways have logged a text once more than they have now.
func (r *rig) awaitLogged(text string) (wait func()) {
	count := func() (n int) {
		for _, g := range r.gateways {
			n += strings.Count(g.Log(), text)
		}
		return n
	}
	before := count()
	return func() {
		r.retry(fmt.Sprintf("%q in a log", text), func(context.Context) error {
			if count() == before {
				return context.DeadlineExceeded
			}
			return nil
		})
	}
}

// fillStream lowers stream.max_bytes under what the idle consumer holds, until reading pauses.
func fillStream(r *rig, _ *node) func() {
	const smallest = 1 << 20
	if stored := int(r.streamInfo().State.Bytes); stored < smallest {
		r.load.writeBytes(smallest - stored + 8<<10)
	}
	wait, roomy := r.awaitLogged("the stream is full"), r.maxBytes
	r.maxBytes = "1MiB"
	r.configure()
	wait()
	r.maxBytes = roomy
	r.configure()
	return nil
}

// fillStore makes the server itself refuse messages, until a writer has given up. A gateway raises
// that limit when it opens the stream again, and also when it swaps a plugin.
func fillStore(r *rig, _ *node) func() {
	const room = 256 << 10
	fence, limit := r.awaitFenceAfter(0), int64(0)
	r.retry("a writer to meet the server's limit", func(ctx context.Context) error {
		info, err := r.stream.Info(ctx)
		if err != nil {
			return err
		}
		if _, err = r.fenceAfter(ctx, fence); err != nil && info.Config.MaxBytes != limit {
			limit = int64(info.State.Bytes) + room
			info.Config.MaxBytes = limit
			_, refused := r.js.UpdateStream(ctx, info.Config)
			r.load.writeBytes(room + 32<<10)
			return errors.Join(err, refused)
		}
		return err
	})
	return nil
}

// promote hides the primary from the gateways, and kills it once the replica has all that it wrote.
func promote(r *rig, _ *node) func() {
	old, heir := r.dbs[r.primary], r.dbs[1-r.primary]
	var links []*link
	for _, g := range r.gateways {
		links = append(links, g.toMySQL[r.primary])
	}
	r.load.mu.Lock()
	defer r.load.mu.Unlock()
	r.load.commit(burst, 0)
	reveal := hold(links, cut)
	r.load.commit(1, 0)
	var executed string
	check(r.t, old.DB().QueryRow("SELECT @@global.gtid_executed").Scan(&executed))
	heir.Exec(r.t, "DO WAIT_FOR_EXECUTED_GTID_SET('"+executed+"')")
	check(r.t, old.Kill())
	heir.Promote(r.t)
	r.primary, r.load.db = 1-r.primary, heir
	return func() {
		check(r.t, old.Restart())
		old.Replicate(r.t, heir)
		reveal()
	}
}

func killAndPromote(r *rig, g *node) func() {
	g.Kill()
	repair := promote(r, g)
	return func() { g.Start(); repair() }
}
