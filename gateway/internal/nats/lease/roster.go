package lease

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
)

// Role is what a gateway does for an instance.
type Role string

// A gateway that is neither of these has no role, and is given nothing.
const (
	Leader  Role = "leader"
	Standby Role = "standby"
)

// Reach says whether a gateway can connect to an instance's sources.
type Reach string

// A leader says that it is CutOff, and a standby that has heard so answers if it is Connected.
const (
	CutOff    Reach = "cut_off"
	Connected Reach = "connected"
)

const (
	rosterSubject = "_sluice.gateways"
	// settleTime is how long nothing must have changed before an instance is moved for balance.
	settleTime = 5 * time.Second
	// restTime is how long a gateway is spared by balancing, once an instance was taken from it for another reason.
	restTime = 10 * time.Minute
)

// presence is what each gateway says of itself every second.
type presence struct {
	Format  int             `json:"format"`
	Gateway string          `json:"gateway"`
	Roles   map[string]Role `json:"roles"`
	Resting bool            `json:"resting,omitempty"`
	// Reach is said only of an instance whose leader cannot reach a source.
	Reach map[string]Reach `json:"reach,omitempty"`

	heard time.Time
}

func (p presence) load() (led int) {
	for _, role := range p.Roles {
		if role == Leader {
			led++
		}
	}
	return led
}

func lighter(a, b presence) int {
	return cmp.Or(cmp.Compare(a.load(), b.load()), cmp.Compare(a.Gateway, b.Gateway))
}

// Roster knows which gateways are up and what each does. It is only advice: leases decide.
// A nil Roster is that of a gateway which is alone.
type Roster struct {
	nc *nats.Conn

	mu        sync.Mutex
	self      presence
	restUntil time.Time
	peers     map[string]presence
	changed   time.Time
}

// NewRoster returns a roster that is kept up while Run runs.
func NewRoster(nc *nats.Conn, gateway string) *Roster {
	self := presence{Format: formatVersion, Gateway: gateway, Roles: map[string]Role{}, Reach: map[string]Reach{}}
	return &Roster{nc: nc, self: self, peers: map[string]presence{}, changed: time.Now()}
}

// Run announces this gateway and listens for the others until ctx ends.
func (r *Roster) Run(ctx context.Context) error {
	if r == nil {
		return nil
	}
	sub, err := r.nc.Subscribe(rosterSubject, r.hear)
	if err != nil {
		return err
	}
	for ticks := time.Tick(renewEvery); ; {
		r.update(func() {})
		if !wait.On(ctx, ticks) {
			_ = sub.Unsubscribe() // it fails only when the connection is gone
			return nil
		}
	}
}

func (r *Roster) hear(msg *nats.Msg) {
	p := presence{heard: time.Now()}
	if json.Unmarshal(msg.Data, &p) != nil || p.Format != formatVersion || p.Gateway == r.self.Gateway {
		return
	}
	r.mu.Lock()
	old, known := r.peers[p.Gateway]
	if !known || !maps.Equal(old.Roles, p.Roles) {
		r.changed = p.heard
	}
	r.peers[p.Gateway] = p
	r.mu.Unlock()
	if !known {
		r.update(func() {}) // so that the newcomer need not wait to learn of this gateway
	}
}

// update changes what this gateway says, and says it.
func (r *Roster) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	r.self.Resting = time.Now().Before(r.restUntil)
	for name, p := range r.peers {
		if time.Since(p.heard) > duration {
			delete(r.peers, name)
			r.changed = time.Now()
		}
	}
	if data, err := json.Marshal(r.self); err == nil {
		_ = r.nc.Publish(rosterSubject, data) // it is said again in a second
	}
}

// Set announces this gateway's role for an instance, or with "" that it has none.
func (r *Roster) Set(instance string, role Role) {
	if r == nil {
		return
	}
	r.mu.Lock()
	same := r.self.Roles[instance] == role
	r.mu.Unlock()
	if same {
		return
	}
	r.update(func() {
		if r.self.Roles[instance], r.changed = role, time.Now(); role == "" {
			delete(r.self.Roles, instance)
		}
	})
}

// SetReach announces this gateway's reach for an instance with its next presence, or with "" withdraws it.
func (r *Roster) SetReach(instance string, reach Reach) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.self.Reach[instance] = reach; reach == "" {
		delete(r.self.Reach, instance)
	}
}

// Rest keeps balancing from undoing a handover that was made for another reason.
func (r *Roster) Rest() { r.update(func() { r.restUntil = time.Now().Add(restTime) }) }

// Peers lists the other gateways that were heard from lately.
func (r *Roster) Peers() []string {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.peers))
}

// Others lists the other gateways that have a role for an instance, and one of the reaches if any are given. The least loaded comes first.
func (r *Roster) Others(instance string, role Role, reaches ...Reach) (names []string) {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range slices.SortedFunc(maps.Values(r.peers), lighter) {
		if p.Roles[instance] == role && (len(reaches) == 0 || slices.Contains(reaches, p.Reach[instance])) {
			names = append(names, p.Gateway)
		}
	}
	return names
}

// Successor returns the named standby of an instance, or with no name the least loaded.
func (r *Roster) Successor(instance, named string) (string, error) {
	standbys := r.Others(instance, Standby)
	switch {
	case len(standbys) == 0:
		return "", fmt.Errorf("no other gateway stands by for %s: start one on the same NATS", instance)
	case named == "":
		return standbys[0], nil
	case slices.Contains(standbys, named):
		return named, nil
	}
	return "", fmt.Errorf("%s does not stand by for %s; these do: %s", named, instance, strings.Join(standbys, ", "))
}

// Surplus returns the gateway that should have an instance which this one leads, or "" if it should stay.
func (r *Roster) Surplus(instance string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.changed) < settleTime {
		return ""
	}
	if moved, to := nextMove(append(slices.Collect(maps.Values(r.peers)), r.self)); moved == instance {
		return to
	}
	return ""
}

// nextMove picks the one move that all gateways agree on. Each move narrows a gap of two or more, so moves end.
func nextMove(gateways []presence) (instance, to string) {
	slices.SortFunc(gateways, lighter)
	for _, from := range slices.Backward(gateways) {
		for _, to := range gateways {
			if to.Resting || to.load()+2 > from.load() {
				continue
			}
			for _, instance := range slices.Sorted(maps.Keys(from.Roles)) {
				if from.Roles[instance] == Leader && to.Roles[instance] == Standby {
					return instance, to.Gateway
				}
			}
		}
	}
	return "", ""
}
