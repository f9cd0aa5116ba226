package pipeline

import (
	"testing"
	"time"
)

func TestLagStandsStillBetweenHeartbeats(t *testing.T) {
	stats, commit := NewStats(), time.Unix(1_800_000_000, 0)
	if _, known := stats.Lag(commit); known {
		t.Error("the lag is known before anything was read")
	}
	const ms = time.Millisecond
	for _, c := range []struct{ emitted, now, want time.Duration }{
		{emitted: 5 * ms, now: 6 * ms, want: 5 * ms},
		{emitted: 5 * ms, now: 1100 * ms, want: 5 * ms},
		{emitted: 5 * ms, now: time.Minute, want: time.Minute}, // no heartbeat came
		{emitted: time.Hour, now: time.Hour + ms, want: time.Hour},
		{emitted: -time.Second, now: -time.Second, want: 0}, // the source's clock is ahead
	} {
		stats.Reached.Store(commit.UnixNano())
		stats.emitted.Store(new(commit.Add(c.emitted)))
		if got, _ := stats.Lag(commit.Add(c.now)); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
