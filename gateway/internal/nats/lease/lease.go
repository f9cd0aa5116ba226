// Package lease picks the one gateway that runs an instance.
// It only picks: the fence in the stream is what keeps two leaders from both writing.
package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

const (
	formatVersion = 1
	renewEvery    = time.Second
	// duration is how long a lease must stand unchanged, on the watcher's own clock, before it may be taken.
	duration  = 3 * time.Second
	pollEvery = 200 * time.Millisecond
	// requestTimeout is short of duration, so that a renewal lost in a NATS election is repeated in time.
	requestTimeout = 2 * time.Second
)

// ErrLost is the cause with which a leader's context ends when another gateway takes its lease.
var ErrLost = errors.New("another gateway took the lease")

// Handover is the error with which a leader ends in favour of another gateway.
type Handover struct{ To string }

func (h Handover) Error() string { return "handed over to " + h.To }

type claim struct {
	Format int    `json:"format"`
	Holder string `json:"holder,omitempty"` // empty once released
	Epoch  uint64 `json:"epoch"`
	// Successor is the gateway for which a released lease is kept, until it lapses.
	Successor string `json:"heir,omitempty"`
}

// Candidate is one gateway that wants to lead one instance.
type Candidate struct {
	KV       jetstream.KeyValue
	Instance string
	// Gateway is the same across restarts, so that a restart need not wait for its own lease to lapse.
	Gateway string
	// Alone spares the renewals where there can be no other gateway.
	Alone bool
	// CanLead is asked before each attempt to take the lease.
	CanLead func() bool
	// OnStandby is told who leads, while the candidate waits.
	OnStandby func(leader string)

	// renewed is when the last claim that was stored had been sent.
	renewed atomic.Pointer[time.Time]
}

type renewedKey struct{}

// Held reports whether no other gateway can have taken the lease of a leader's context yet.
// A leader that wakes from a freeze learns that here, before its context ends.
func Held(ctx context.Context) bool {
	renewed, shared := ctx.Value(renewedKey{}).(*atomic.Pointer[time.Time])
	return !shared || time.Since(*renewed.Load()) < duration
}

func (c *Candidate) key() string { return "lease." + c.Instance }

// Lead waits for the lease and runs lead, with an epoch above both the last lease's and minEpoch,
// and a context that ends if the lease is lost.
func (c *Candidate) Lead(ctx context.Context, minEpoch uint64, lead func(ctx context.Context, epoch uint64) error) error {
	held, revision, err := c.acquire(ctx, minEpoch)
	if err != nil {
		return fmt.Errorf("take the lease: %w", err)
	}
	ctx, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	finished := make(chan Handover, 1)
	var holding sync.WaitGroup
	if !c.Alone {
		ctx = context.WithValue(ctx, renewedKey{}, &c.renewed)
		holding.Go(func() { c.hold(held, revision, finished, lose) })
	}
	err = lead(ctx, held.Epoch)
	handover, _ := errors.AsType[Handover](err)
	finished <- handover
	holding.Wait()
	if errors.Is(context.Cause(ctx), ErrLost) {
		return ErrLost
	}
	return err
}

func (c *Candidate) acquire(ctx context.Context, minEpoch uint64) (claim, uint64, error) {
	var seen uint64
	var since time.Time
	for {
		current, revision, err := c.read(ctx)
		if err != nil {
			return claim{}, 0, err
		}
		if revision != seen {
			seen, since = revision, time.Now()
		}
		owner := cmp.Or(current.Holder, current.Successor)
		if c.Alone || (owner == "" || owner == c.Gateway || time.Since(since) > duration) && c.CanLead() {
			mine := claim{Holder: c.Gateway, Epoch: max(current.Epoch, minEpoch) + 1}
			if revision, err = c.write(ctx, mine, revision); !store.Raced(err) {
				return mine, revision, err
			}
		} else {
			c.OnStandby(owner)
		}
		if !wait.For(ctx, pollEvery) {
			return claim{}, 0, ctx.Err()
		}
	}
}

// hold renews the lease until the leader has finished, and then releases it.
func (c *Candidate) hold(held claim, revision uint64, finished <-chan Handover, lose context.CancelCauseFunc) {
	for ticks := time.Tick(renewEvery); ; {
		select {
		case handover := <-finished:
			_, _ = c.write(context.Background(), claim{Epoch: held.Epoch, Successor: handover.To}, revision) // or else it lapses
			return
		case <-ticks:
		}
		renewed, err := c.write(context.Background(), held, revision)
		if err == nil {
			revision = renewed
			continue
		}
		// The renewal may have been stored though its answer was lost.
		if current, latest, err := c.read(context.Background()); err == nil && latest != 0 && (current.Epoch != held.Epoch || current.Holder != held.Holder) {
			lose(ErrLost)
			return
		} else if err == nil {
			revision = latest
		}
	}
}

func (c *Candidate) read(ctx context.Context) (current claim, revision uint64, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	revision, err = store.ReadRecord(ctx, c.KV, c.key(), "the lease", formatVersion, &current)
	return current, revision, err
}

func (c *Candidate) write(ctx context.Context, next claim, revision uint64) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	next.Format = formatVersion
	sent := time.Now()
	revision, err := store.ReplaceRecord(ctx, c.KV, c.key(), next, revision)
	if err == nil {
		c.renewed.Store(&sent)
	}
	return revision, err
}
