package instance

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

func TestAlarmIsRaisedOnceAndClearedOnce(t *testing.T) {
	leading := func(source status.Source) status.Instance {
		source.Name = "east"
		s := status.Instance{LeaderSince: time.Now(), Sources: []status.Source{source}}
		s.SumUp()
		return s
	}
	notLeading := func(state status.State) status.Instance {
		return status.Instance{State: state, Sources: []status.Source{{Name: "east", State: state}}}
	}
	in := func(state status.State) status.Instance { return leading(status.Source{State: state}) }
	full := in(status.Stalled)
	full.BlockedBy = "billing"
	type step struct {
		status status.Instance
		want   string
	}
	for name, steps := range map[string][]step{
		"a source halts, is tried again, and streams": {
			{in(status.Halted), "+halted east"}, {in(status.Halted), ""}, {in(status.Starting), ""}, {in(status.Retrying), ""}, {in(status.Streaming), "-halted east"},
		},
		"a halted source is handed over": {{in(status.Halted), "+halted east"}, {notLeading(status.Starting), ""}, {notLeading(status.Standby), "-halted east"}},
		"the definition does not load":   {{notLeading(status.Halted), "+halted"}, {in(status.Starting), ""}, {in(status.Streaming), "-halted"}},
		"a full stream is not a stall":   {{full, "+stream_full"}, {in(status.Stalled), "+stalled east, -stream_full"}, {in(status.Streaming), "-stalled east"}},
		"lag lasts until it is known to be gone": {
			{leading(status.Source{State: status.Retrying, Behind: time.Hour}), "+lag east"}, {in(status.Streaming), ""},
			{leading(status.Source{State: status.Streaming, Reached: time.Now()}), "-lag east"},
		},
		"a paused source nears the end of its binlog": {
			{leading(status.Source{State: status.Paused, Paused: true, Behind: 3 * time.Hour, Retention: 4 * time.Hour}), ""},
			{leading(status.Source{State: status.Paused, Paused: true, Behind: 3*time.Hour + time.Second, Retention: 4 * time.Hour}), "+retention east"},
		},
	} {
		raised := raisedAlarms{}
		for n, step := range steps {
			var got []string
			for _, a := range raised.update(step.status, time.Minute) {
				sign := map[bool]string{false: "+", true: "-"}[a.Cleared]
				got = append(got, strings.TrimSpace(fmt.Sprintf("%s%s %s", sign, a.Kind, a.Source)))
			}
			if slices.Sort(got); strings.Join(got, ", ") != step.want {
				t.Errorf("%s, step %d: got %q, want %q", name, n+1, got, step.want)
			}
		}
	}
}
