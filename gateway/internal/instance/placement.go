package instance

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/lease"
)

// HandoverCommand passes an instance to the named gateway, or with "" to any, and returns which.
const HandoverCommand control.Command[string, string] = "handover"

const (
	placementInterval = time.Second
	probeTimeout      = 3 * time.Second
)

func (s *session) handOver(_ context.Context, named string) (string, error) {
	if named == s.gateway.ID {
		return named, nil
	}
	to, err := s.gateway.Roster.Successor(s.name, named)
	if err == nil {
		s.gateway.Roster.Rest()
		s.stop(lease.Handover{To: to})
	}
	return to, err
}

// keepPlaced passes the instance on when another gateway has more room, a better right or a way to the sources, and
// otherwise keeps track of whether this gateway's sources are those of the stream.
func (i *Instance) keepPlaced(ctx context.Context, k *kinship) {
	ticker := time.NewTicker(placementInterval)
	defer ticker.Stop()
	roster := i.gateway.Roster
	defer roster.SetReach(i.name, "")
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		i.checkKinship(ctx, k)
		s := i.currentSession()
		reach := i.reach(ctx, s != nil)
		roster.SetReach(i.name, reach)
		if s == nil {
			continue
		}
		to := roster.Surplus(i.name)
		if i.stranger.Load() != nil {
			to, _ = roster.Successor(i.name, "")
		} else if relief := roster.Reaching(i.name, lease.Standby, lease.Connected); relief != "" && reach == lease.CutOff {
			to = relief
			roster.Rest()
		}
		if to != "" {
			s.stop(lease.Handover{To: to})
		}
	}
}

// reach tries the sources when they fail this leader, or when they are out of another leader's reach.
func (i *Instance) reach(ctx context.Context, leading bool) lease.Reach {
	retrying := func(s SourceStatus) bool { return s.State == Retrying }
	switch {
	case leading && slices.ContainsFunc(i.Status().Sources, retrying) && !reachesAll(ctx, i.Config()):
		return lease.CutOff
	case !leading && i.gateway.Roster.Reaching(i.name, lease.Leader, lease.CutOff) != "" && reachesAll(ctx, i.Config()):
		return lease.Connected
	}
	return ""
}

func reachesAll(ctx context.Context, c *conf.Instance) bool {
	answers := func(settings conf.Source) bool {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		src, err := source.Open(ctx, settings)
		if err == nil {
			src.Close()
		}
		return err == nil
	}
	for _, settings := range c.Sources {
		if !slices.ContainsFunc(atEachAddress(settings), answers) {
			return false
		}
	}
	return true
}

// mayBid keeps a stranger from the lease while any other gateway could hold it. Alone it may
// lead, halted, so that an operator who has replaced the source can move the cursor.
func (i *Instance) mayBid() bool {
	roster := i.gateway.Roster
	return i.stranger.Load() == nil || len(roster.Others(i.name, lease.Leader))+len(roster.Others(i.name, lease.Standby)) == 0
}

func (i *Instance) standBy(leader string) {
	i.mu.Lock()
	i.leader = leader
	i.mu.Unlock()
	if refusal := i.stranger.Load(); refusal != nil {
		i.gateway.Roster.Set(i.name, "")
		i.condition.fail(*refusal)
		return
	}
	i.gateway.Roster.Set(i.name, lease.Standby)
	if i.begun.Load() {
		i.condition.set(Standby, "leader", leader)
	} else {
		i.condition.set(Starting)
	}
}
