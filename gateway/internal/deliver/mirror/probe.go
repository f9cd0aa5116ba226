package mirror

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
)

// A target's marker shows that all of it was emptied or restored. That one table was emptied shows in its witnesses:
// a few rows that it must have. One that is missing may be an operator's edit, so only the loss of most counts.
const (
	maxWitnesses = 8
	// Every probeInterval, tables are looked at in turn for up to probeTime.
	probeInterval, probeTime = 2 * time.Second, 100 * time.Millisecond
)

var errMarker = errors.New("the target has lost data or was restored, so the sink starts over")

// probe looks for losses in the target. Nothing may be uncommitted.
func (s *session) probe(ctx context.Context) error {
	if time.Since(s.lastProbe) < probeInterval {
		return nil
	}
	defer func() { s.lastProbe = time.Now() }()
	if marker, err := s.readMarker(ctx); err != nil {
		return err
	} else if marker != s.marker {
		return errMarker
	}
	if len(s.unprobed) == 0 {
		for _, t := range s.byName {
			s.unprobed = append(s.unprobed, t)
		}
	}
	for began := time.Now(); len(s.unprobed) > 0 && time.Since(began) < probeTime; s.unprobed = s.unprobed[1:] {
		// A table that waits for its copy may have a shape that is out of date.
		if t := s.unprobed[0]; s.byName[t.Name] == t && (t.Copy == nil || t.Copy.Begun) && !t.gone {
			if err := s.inspect(ctx, t); err != nil {
				return err
			}
			if err := s.checkWitnesses(ctx, t); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) checkWitnesses(ctx context.Context, t *table) error {
	if len(t.Witnesses) == 0 || s.traits.Expires {
		return nil
	}
	var found bool
	if len(t.layout.Key) == 0 {
		done := s.allow(callTimeout)
		occupied, err := s.target.Occupied(ctx, []*sink.Table{&t.layout.Table})
		if done(); err != nil {
			return err
		}
		found = occupied[0]
	} else {
		rows, err := s.get(ctx, t, t.Witnesses)
		if err != nil {
			return err
		}
		found = 2*len(slices.DeleteFunc(rows, func(row sink.Row) bool { return row == nil })) >= len(t.Witnesses)
	}
	if !found {
		s.recopy(t, "the target has lost its rows")
	}
	return nil
}

// guardWitnesses comes before entries are written. A write that stores a witness again, or makes a new one,
// would hide a loss, so the table is checked first.
func (s *session) guardWitnesses(ctx context.Context, entries []entry) error {
	checked := map[*table]bool{}
	stride := len(entries)/maxWitnesses + 1 // rows that are far apart are seldom edited together
	for i := range entries {
		e, t := &entries[i], entries[i].table
		keyless := len(t.layout.Key) == 0
		same := func(id string) bool { return keyless || id == e.id }
		isWitness := slices.ContainsFunc(t.Witnesses, same)
		mayBe := !isWitness && !e.deletes && len(t.Witnesses)+len(t.candidates) < maxWitnesses && (i%stride == 0 || !checked[t] || keyless)
		if (isWitness || mayBe) && !checked[t] {
			if err := s.checkWitnesses(ctx, t); err != nil {
				return err
			}
			checked[t] = true
		}
		switch {
		case e.deletes:
			if t.candidates = slices.DeleteFunc(t.candidates, same); isWitness {
				t.Witnesses, s.unsaved[t] = slices.DeleteFunc(t.Witnesses, same), true
			}
		case mayBe && !slices.ContainsFunc(t.candidates, same):
			id := ""
			if !keyless {
				id = strings.Clone(e.id)
			}
			if strings.ToValidUTF8(id, "") == id { // or it could not be stored
				t.candidates, s.witnessed[t] = append(t.candidates, id), true
			}
		}
	}
	return nil
}

// adoptWitnesses follows a commit.
func (s *session) adoptWitnesses() {
	for t := range s.witnessed {
		t.Witnesses, t.candidates, s.unsaved[t] = append(t.Witnesses, t.candidates...), nil, true
	}
	clear(s.witnessed)
}
