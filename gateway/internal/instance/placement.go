package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/lease"
)

const placementInterval = time.Second

func (t *term) handOver(_ context.Context, named string) (string, error) {
	if named == t.gateway.ID {
		return named, nil
	}
	to, err := t.gateway.Roster.Successor(t.name, named)
	if err == nil {
		t.gateway.Roster.Rest()
		t.stop(lease.Handover{To: to})
	}
	return to, err
}

// keepPlaced keeps track of whether this gateway's sources are those of the stream, and
// passes the instance on when another gateway has the right sources, a way to them, or less to do.
func (i *Instance) keepPlaced(ctx context.Context, last *sourceCheck) {
	roster := i.gateway.Roster
	defer roster.SetReach(i.name, "")
	for ticks := time.Tick(placementInterval); wait.On(ctx, ticks); {
		i.checkSources(ctx, last)
		t := i.term.Load()
		reach := i.reach(ctx, t != nil)
		roster.SetReach(i.name, reach)
		if t == nil {
			continue
		}
		to, rest := decide.Placement{
			WrongSource: i.wrongSource.Load() != nil, CutOff: reach == lease.CutOff,
			Standbys: roster.Others(i.name, lease.Standby), Connected: roster.Others(i.name, lease.Standby, lease.Connected), Balance: roster.Surplus(i.name),
		}.HandOver()
		if rest {
			roster.Rest()
		}
		if to != "" {
			t.stop(lease.Handover{To: to})
		}
	}
}

// sourceCheck is what the sources were last compared with, so that they are asked only when that changes.
type sourceCheck struct {
	config  *conf.Instance
	servers map[string]string
}

// checkSources renews wrongSource and begun. While NATS or a source does not answer, the older result stays.
func (i *Instance) checkSources(ctx context.Context, last *sourceCheck) {
	ctx, cancel := context.WithTimeout(ctx, runner.ProbeTimeout)
	defer cancel()
	cursors, err := i.highWater.Cursors(ctx, i.gateway.JetStream, i.name)
	if err != nil {
		return
	}
	now := sourceCheck{i.Config(), map[string]string{}}
	lacksCursor := func(source string) bool { return cursors[source] == nil }
	i.begun.Store(!slices.ContainsFunc(slices.Collect(maps.Keys(now.config.Sources)), lacksCursor))
	for name, c := range cursors {
		now.servers[name] = fmt.Sprint(c.Position.Server, c.Read().IsZero())
	}
	if now.config == last.config && maps.Equal(now.servers, last.servers) {
		return
	}
	switch err := runner.CheckSources(ctx, now.config, cursors); {
	case err == nil:
		*last = now
		i.wrongSource.Store(nil)
	case fault.IsHalt(err):
		*last = now
		i.wrongSource.Store(&err)
	case errors.Is(err, decide.ErrBehind): // asked again at the next tick
		i.wrongSource.Store(&err)
	}
}

// reach tries the sources when they fail this leader, or when they are out of another leader's reach.
func (i *Instance) reach(ctx context.Context, leading bool) lease.Reach {
	retrying := func(s status.Source) bool { return s.State == status.Retrying }
	switch {
	case leading && slices.ContainsFunc(i.Status().Sources, retrying) && !runner.ReachesAll(ctx, i.Config()):
		return lease.CutOff
	case !leading && len(i.gateway.Roster.Others(i.name, lease.Leader, lease.CutOff)) > 0 && runner.ReachesAll(ctx, i.Config()):
		return lease.Connected
	}
	return ""
}

// canLead is false when this gateway's source is not the stream's server or a replica of it, and another gateway could lead.
// Alone it may lead, halted, so that an operator who has replaced the source can move the cursor.
func (i *Instance) canLead() bool {
	roster := i.gateway.Roster
	return i.wrongSource.Load() == nil || len(roster.Others(i.name, lease.Leader))+len(roster.Others(i.name, lease.Standby)) == 0
}

func (i *Instance) standBy(leader string) {
	i.mu.Lock()
	i.leader = leader
	i.mu.Unlock()
	if refusal := i.wrongSource.Load(); refusal != nil {
		i.gateway.Roster.Set(i.name, "")
		i.state.Fail(*refusal)
		return
	}
	i.gateway.Roster.Set(i.name, lease.Standby)
	if i.begun.Load() {
		i.state.Set(status.Standby, "leader", leader)
	} else {
		i.state.Set(status.Starting)
	}
}
