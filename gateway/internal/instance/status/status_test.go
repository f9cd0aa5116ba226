package status

import (
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

func TestInstanceShowsItsWorstSource(t *testing.T) {
	streaming := Source{Name: "east", State: Streaming}
	purged := Source{Name: "west", State: Halted, Reason: "purged", Fix: fault.SetCursor("")}
	for name, c := range map[string]struct {
		sources []Source
		want    Condition
		fix     string
		ready   bool
	}{
		"all stream":         {[]Source{streaming}, Condition{State: Streaming}, "", true},
		"one is stalled":     {[]Source{streaming, {State: Stalled, Reason: "full"}}, Condition{State: Stalled, Reason: "full"}, "", true},
		"one is starting":    {[]Source{{State: Starting}, streaming}, Condition{State: Starting}, "", false},
		"the only one halts": {[]Source{purged}, Condition{State: Halted, Reason: "purged"}, "sluice cursor set POSITION --instance shop", false},
		"one of a group halts": {
			[]Source{{State: Retrying, Reason: "down"}, purged}, Condition{State: Halted, Reason: "purged"},
			"sluice cursor set POSITION --instance shop --member west", false,
		},
		"a halt only quotes a command": {
			[]Source{{State: Halted, Reason: "try `sluice cursor set now`"}}, Condition{State: Halted, Reason: "try `sluice cursor set now`"}, "", false,
		},
	} {
		i := Instance{Name: "shop", Sources: c.sources}
		if i.SumUp(); i.State != c.want.State || i.Reason != c.want.Reason || i.Fix != c.fix || i.Ready() != c.ready {
			t.Errorf("%s: got %s, %q, %q, ready %v", name, i.State, i.Reason, i.Fix, i.Ready())
		}
	}
}

func TestTrackerTellsEachHaltOnceAndCountsRecoveries(t *testing.T) {
	var told int
	tracker := NewTracker(slog.New(slog.DiscardHandler), func(*slog.Logger, error) { told++ })
	halt := fmt.Errorf("read: %w", fault.Resync("shop.t").Haltf("cannot decode"))
	tracker.Fail(halt)
	tracker.Fail(halt)
	if c, _ := tracker.Get(); told != 1 || c != (Condition{Halted, "read: cannot decode", fault.Resync("shop.t")}) {
		t.Errorf("told %d times of %+v", told, c)
	}
	tracker.Set(Streaming)
	tracker.Fail(errors.New("connection reset"))
	tracker.Set(Streaming)
	if c, recoveries := tracker.Get(); recoveries != 1 || c != (Condition{State: Streaming}) {
		t.Errorf("got %+v after %d recoveries", c, recoveries)
	}
}
