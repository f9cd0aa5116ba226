package cursor

import (
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

func TestReplayByTimeCoversASourceWhoseClockIsAhead(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	checkpointed := now.Add(time.Hour)
	published := checkpointed.Add(time.Second)
	c := &Cursor{Position: binlog.Position{Time: checkpointed}, Newest: "binlog.000001:400"}
	first := c.ReplayByTime("failover", now, time.Minute)
	rewound := &Cursor{Position: binlog.Position{Time: now.Add(-time.Hour)}, Replay: first}
	for name, replay := range map[string]*Replay{"first": first, "second": rewound.ReplayByTime("failover", now, time.Minute)} {
		if replay.Repeats("", binlog.Point{}, published) == "" {
			t.Errorf("after the %s failover a repeat is not marked", name)
		}
	}
}
