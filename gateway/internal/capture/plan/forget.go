package plan

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

// keptChains allows for a transaction that began some swaps ago and is in no cursor yet.
const keptChains = 16

// Forget deletes the instance's saved definitions, but for the newest and the versions in use.
func (b *Builder) Forget(ctx context.Context, inUse []string) error {
	keys, err := b.Store.Keys(ctx, b.key("*"))
	if err != nil {
		return err
	}
	for _, key := range keys[:max(len(keys)-keptChains, 0)] {
		if slices.ContainsFunc(inUse, func(version string) bool { return b.key(version) == key }) {
			continue
		}
		if err := b.Store.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// ForgetModules deletes the modules that were last stored before a time, unless any instance's saved
// definition or a stored plugin's versions or candidate name them.
func ForgetModules(ctx context.Context, s *store.Store, before time.Time) error {
	named := map[string]bool{}
	keys, err := s.Keys(ctx, (&Builder{Instance: "*"}).key("*"))
	if err != nil {
		return err
	}
	for _, key := range keys {
		var d Definition
		if err := s.Get(ctx, key, &d); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		for _, p := range d.custom() {
			named[p.SHA256] = true
		}
	}
	pushed, err := s.Plugins(ctx)
	if err != nil {
		return err
	}
	for _, p := range pushed {
		for _, v := range p.Versions {
			named[v.SHA256] = true
		}
		if p.Candidate != nil {
			named[p.Candidate.SHA256] = true
		}
	}
	return s.DeleteModules(ctx, before, named)
}
