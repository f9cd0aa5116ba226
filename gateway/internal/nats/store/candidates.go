package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// candidateKeys are apart from pluginKeys, so that no instance reloads for a candidate.
const candidateKeys = "_candidates."

// errOtherCandidate refuses to promote a module that the operator has not seen.
var errOtherCandidate = fault.Conflict.Errorf("another candidate was uploaded meanwhile: preview that one first")

// PutCandidate stores a module that may become a plugin's next version, in place of any earlier candidate.
func (s *Store) PutCandidate(ctx context.Context, name string, module []byte) error {
	if err := CheckPluginName(name); err != nil {
		return err
	}
	if err := s.PutModule(ctx, module); err != nil {
		return err
	}
	return s.Put(ctx, candidateKeys+name, Version{SHA256: Digest(module), Size: len(module), Pushed: time.Now().UTC()})
}

// PluginWithCandidate returns a plugin that was pushed, has a candidate, or both.
func (s *Store) PluginWithCandidate(ctx context.Context, name string) (Plugin, error) {
	candidate, err := s.candidate(ctx, name)
	if err != nil {
		return Plugin{}, err
	}
	p, err := s.Plugin(ctx, name)
	if errors.Is(err, ErrNotFound) && candidate != nil {
		p, err = Plugin{Name: name, Versions: []Version{}}, nil
	}
	p.Candidate = candidate
	return p, err
}

// candidate returns nil if there is none.
func (s *Store) candidate(ctx context.Context, name string) (candidate *Version, err error) {
	if err = s.Get(ctx, candidateKeys+name, &candidate); errors.Is(err, ErrNotFound) {
		err = nil
	}
	return candidate, err
}

// PromoteCandidate pushes a plugin's candidate, which must have the digest unless that is empty.
func (s *Store) PromoteCandidate(ctx context.Context, name, digest string, try Trial) error {
	candidate, err := s.candidate(ctx, name)
	switch {
	case err != nil:
		return err
	case candidate == nil:
		return fault.Wrap(ErrNotFound, fault.Fix{}, name+" has no candidate: upload one with `sluice plugin push --candidate`")
	case digest != "" && !strings.EqualFold(digest, candidate.SHA256):
		return errOtherCandidate
	}
	module, err := s.Module(ctx, candidate.SHA256)
	if err != nil {
		return err
	}
	if err := s.PushPlugin(ctx, name, module, try); err != nil {
		return err
	}
	return s.Delete(ctx, candidateKeys+name)
}
