package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/control"
	"github.com/sluice-cdc/sluice/gateway/internal/cursor"
	"github.com/sluice-cdc/sluice/gateway/internal/halt"
	"github.com/sluice-cdc/sluice/gateway/internal/lease"
	"github.com/sluice-cdc/sluice/gateway/internal/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// HandoverCommand passes an instance to the named gateway, or with "" to any, and returns which.
const HandoverCommand control.Command[string, string] = "handover"

const (
	placementInterval = time.Second
	kinshipTimeout    = 3 * time.Second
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

// keepPlaced passes the instance on when another gateway has more room or a better right, and
// otherwise keeps track of whether this gateway's sources are those of the stream.
func (i *Instance) keepPlaced(ctx context.Context, k *kinship) {
	ticker := time.NewTicker(placementInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		i.checkKinship(ctx, k)
		s := i.currentSession()
		if s == nil {
			continue
		}
		to := i.gateway.Roster.Surplus(i.name)
		if i.stranger.Load() != nil {
			to, _ = i.gateway.Roster.Successor(i.name, "")
		}
		if to != "" {
			s.stop(lease.Handover{To: to})
		}
	}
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
	i.condition.set(Standby, "leader", leader)
}

// kinship is what the sources were last compared with, so that they are asked only when that changes.
type kinship struct {
	config  *conf.Instance
	servers map[string]string
}

func (i *Instance) checkKinship(ctx context.Context, k *kinship) {
	ctx, cancel := context.WithTimeout(ctx, kinshipTimeout)
	defer cancel()
	cursors, err := stream.Cursors(ctx, i.gateway.JetStream, i.name)
	if err != nil {
		return
	}
	now := kinship{i.Config(), map[string]string{}}
	for name, c := range cursors {
		now.servers[name] = fmt.Sprint(c.Position.Server, c.Position.GTIDs.IsZero())
	}
	if now.config == k.config && maps.Equal(now.servers, k.servers) {
		return
	}
	switch err := compareSources(ctx, now.config, cursors); {
	case err == nil:
		*k = now
		i.stranger.Store(nil)
	case halt.Is(err):
		*k = now
		i.stranger.Store(&err)
	}
}

// compareSources halts if a configuration reads other databases than those that the cursors are of.
func compareSources(ctx context.Context, config *conf.Instance, cursors map[string]*cursor.Cursor) error {
	if err := compareNames(config, slices.Sorted(maps.Keys(cursors))); err != nil {
		return err
	}
	for name, c := range cursors {
		settings, ok := config.Sources[name]
		if !ok || settings.Dir != "" {
			continue
		}
		related, err := isRelated(ctx, settings, c)
		if err != nil {
			return errors.New(err.Error()) // a refused login says nothing of kinship
		}
		if !related {
			return halt.Errorf("stream %s is fed from server %s, and %s is neither that server nor a replica of it:"+
				" correct source.url, or give this deployment's instance another name", stream.Name(config.Name), c.Position.Server, settings.Address)
		}
	}
	return nil
}

// compareNames halts if a stream has cursors, and none is of a configured source.
func compareNames(config *conf.Instance, stored []string) error {
	if len(stored) == 0 || slices.ContainsFunc(stored, func(name string) bool { _, ok := config.Sources[name]; return ok }) {
		return nil
	}
	return halt.Errorf("stream %s is fed from other sources (%s): keep their names, give this instance another name, or say where to begin with `sluice cursor set`",
		stream.Name(config.Name), strings.Join(stored, ", "))
}

func isRelated(ctx context.Context, settings conf.Source, c *cursor.Cursor) (bool, error) {
	var failures []error
	for _, address := range slices.Concat([]string{settings.Address}, settings.Standby) {
		settings.Address = address
		related, err := holdsSome(ctx, settings, c)
		if related {
			return true, nil
		}
		failures = append(failures, err)
	}
	return false, errors.Join(failures...)
}

func holdsSome(ctx context.Context, settings conf.Source, c *cursor.Cursor) (bool, error) {
	src, err := source.Open(ctx, settings)
	if err != nil {
		return false, err
	}
	defer src.Close()
	read := c.Position.GTIDs
	if src.Info().Identity == c.Position.Server || read.IsZero() && settings.Address == c.Address {
		return true, nil
	}
	executed, _, err := src.GTIDs()
	return err == nil && !read.Without(read.Without(executed)).IsZero(), err
}
