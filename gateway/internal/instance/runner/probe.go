package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// ProbeTimeout bounds a question to a source that this gateway is not reading.
const ProbeTimeout = 3 * time.Second

// describe asks an open source for the facts that decisions need.
func describe(src source.Source, address string) (s decide.Server, err error) {
	_, live := src.(*source.Server)
	node := src.Info().Node
	s = decide.Server{Identity: node.Identity, Address: address, Folder: !live, HasGTIDs: node.HasGTIDs, Galera: node.Galera, ClusterDomain: node.ClusterDomain}
	s.Executed, s.Purged, err = src.GTIDs()
	return s, err
}

// openAny opens the first address that answers.
func openAny(ctx context.Context, candidates ...conf.Source) (source.Source, decide.Server, error) {
	var failures []error
	for _, candidate := range candidates {
		src, err := source.Open(ctx, candidate)
		if err == nil {
			var server decide.Server
			if server, err = describe(src, candidate.Address); err == nil {
				return src, server, nil
			}
			src.Close()
		}
		failures = append(failures, err)
	}
	return nil, decide.Server{}, errors.Join(failures...)
}

func answers(ctx context.Context, settings conf.Source) bool {
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	src, err := source.Open(ctx, settings)
	if err == nil {
		src.Close()
	}
	return err == nil
}

// ReachesAll reports whether every source answers at one of its addresses.
func ReachesAll(ctx context.Context, c *conf.Instance) bool {
	for _, settings := range c.Sources {
		if !slices.ContainsFunc(decide.Candidates(settings, settings.Address), func(s conf.Source) bool { return answers(ctx, s) }) {
			return false
		}
	}
	return true
}

// CheckSources halts if a configuration reads other databases than those that the cursors are of. Any other error leaves that open.
func CheckSources(ctx context.Context, c *conf.Instance, cursors map[string]*cursor.Cursor) error {
	if err := decide.CheckNames(stream.Name(c.Name), c.Sources, slices.Sorted(maps.Keys(cursors))); err != nil {
		return err
	}
	for name, at := range cursors {
		if settings, ok := c.Sources[name]; ok && settings.Dir == "" {
			if err := checkSource(ctx, stream.Name(c.Name), settings, at); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSource halts only if every address answers, and none has the cursor's server or a replica of it.
func checkSource(ctx context.Context, streamName string, settings conf.Source, c *cursor.Cursor) error {
	var unanswered, refusal error
	for _, candidate := range decide.Candidates(settings, settings.Address) {
		src, server, err := openAny(ctx, candidate)
		if err != nil {
			unanswered = errors.New(err.Error()) // a refused login is a halt too, but says nothing about the server
			continue
		}
		src.Close()
		if err = decide.CheckServer(streamName, c, server); err == nil {
			return nil
		}
		if refusal == nil || errors.Is(err, decide.ErrBehind) {
			refusal = err
		}
	}
	return cmp.Or(unanswered, refusal)
}

// CanRewind asks the server that would be read next whether it has all that lies between two cursors of a source.
func CanRewind(ctx context.Context, settings conf.Source, from, to *cursor.Cursor) (bool, error) {
	src, server, err := openAny(ctx, decide.Candidates(settings, from.Address)...)
	if err != nil {
		return false, fmt.Errorf("it has lost messages, and the source must be asked for them: %w", err)
	}
	defer src.Close()
	at, possible := decide.RewindTo(from, to, server)
	if !possible {
		return false, nil
	}
	if err = source.Verify(src, at); fault.IsHalt(err) {
		return false, nil
	}
	return err == nil, err
}
