package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// kinship is what the sources were last compared with, so that they are asked only when that changes.
type kinship struct {
	config  *conf.Instance
	servers map[string]string
}

func (i *Instance) checkKinship(ctx context.Context, k *kinship) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	cursors, err := i.highWater.Cursors(ctx, i.gateway.JetStream, i.name)
	if err != nil {
		return
	}
	now := kinship{i.Config(), map[string]string{}}
	lacksCursor := func(source string) bool { return cursors[source] == nil }
	i.begun.Store(!slices.ContainsFunc(slices.Collect(maps.Keys(now.config.Sources)), lacksCursor))
	for name, c := range cursors {
		now.servers[name] = fmt.Sprint(c.Position.Server, c.Read().IsZero())
	}
	if now.config == k.config && maps.Equal(now.servers, k.servers) {
		return
	}
	switch err := compareSources(ctx, now.config, cursors); {
	case err == nil:
		*k = now
		i.stranger.Store(nil)
	case fault.IsHalt(err):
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
			return fault.Haltf("stream %s is fed from server %s, and %s is neither that server nor a replica of it:"+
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
	return fault.Haltf("stream %s is fed from other sources (%s): keep their names, give this instance another name, or say where to begin with `sluice cursor set`",
		stream.Name(config.Name), strings.Join(stored, ", "))
}

func isRelated(ctx context.Context, settings conf.Source, c *cursor.Cursor) (bool, error) {
	var failures []error
	for _, candidate := range atEachAddress(settings) {
		related, err := holdsSome(ctx, candidate, c)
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
	read := c.Read()
	if src.Info().Identity == c.Position.Server || read.IsZero() && settings.Address == c.Address {
		return true, nil
	}
	executed, _, err := src.GTIDs()
	return err == nil && !read.Without(read.Without(executed)).IsZero(), err
}
