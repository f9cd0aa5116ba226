package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/schema"
)

// PurgeCommand removes stored messages, and leaves the cursor where it is.
const PurgeCommand control.Command[PurgeRequest, Purged] = "purge"

// PurgeRequest names one table, some subjects of an output, or all.
type PurgeRequest struct {
	Table   schema.Name `json:"table,omitzero"`
	Subject string      `json:"subject,omitempty"`
	All     bool        `json:"all,omitempty"`
	// Before, if set, spares what was stored from then on.
	Before time.Time `json:"before,omitzero"`
}

// Check refuses a request that does not name exactly one thing.
func (r PurgeRequest) Check() error {
	named := slices.DeleteFunc([]bool{r.Table != schema.Name{}, r.Subject != "", r.All}, func(given bool) bool { return !given })
	if len(named) != 1 {
		return errors.New("name one table, one subject, or all")
	}
	return nil
}

// Purged is what a purge removed, and the dead letters that still hold rows.
type Purged struct {
	Messages       uint64 `json:"messages"`
	WaitingLetters uint64 `json:"waiting_letters"`
}

func (s *session) purge(ctx context.Context, r PurgeRequest) (purged Purged, err error) {
	if err := r.Check(); err != nil {
		return purged, err
	}
	s.settingsMu.Lock()
	prefixes := s.settings.Prefixes
	s.settingsMu.Unlock()
	p := stream.Purge{Before: r.Before}
	switch {
	case r.Subject != "":
		within := func(prefix string) bool { return strings.HasPrefix(r.Subject, prefix+".") }
		if !server.IsValidSubject(r.Subject) || !slices.ContainsFunc(prefixes, within) {
			return purged, fmt.Errorf("%q is not a subject of an output: it must begin with %s.", r.Subject, strings.Join(prefixes, ". or "))
		}
		p.Subjects = []string{r.Subject}
	case !r.All:
		for _, prefix := range prefixes {
			own := change.TableSubject(prefix, r.Table.Schema, r.Table.Table)
			p.Subjects = append(p.Subjects, own, own+".*")
		}
		if p.Sequences, err = s.eraseLetters(ctx, r); err != nil {
			return purged, err
		}
	}
	purged.Messages, err = s.writer.Purge(ctx, p)
	s.countLetters(ctx, true)
	purged.WaitingLetters = s.letters.waiting.Load()
	return purged, err
}

// eraseLetters removes a table's dead letters from the shelf, and returns the IDs of those that the stream may hold.
func (s *session) eraseLetters(ctx context.Context, r PurgeRequest) (ids []uint64, err error) {
	s.letters.settling.Lock()
	defer s.letters.settling.Unlock()
	box, err := deadletter.Open(ctx, s.gateway.JetStream, s.name, 0)
	if err != nil {
		return nil, err
	}
	letter, err := box.First(ctx, 0)
	for ; err == nil && letter != nil; letter, err = box.First(ctx, letter.ID+1) {
		if letter.Table.Name == r.Table && (r.Before.IsZero() || letter.Time.Before(r.Before)) {
			ids = append(ids, letter.ID)
		}
	}
	if err != nil {
		return nil, err
	}
	return ids, box.Erase(ctx, ids)
}
