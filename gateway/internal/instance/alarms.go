package instance

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/monitor"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

const alarmInterval = time.Second

// problem names a condition that has an alarm. One of the instance as a whole has no source.
type problem struct {
	kind   alarm.Kind
	source string
}

// raisedAlarms holds the problems whose alarms are not cleared yet.
type raisedAlarms map[problem]bool

func (i *Instance) keepAlarmed(ctx context.Context) {
	raised := raisedAlarms{}
	for monitor.AwaitTick(ctx, alarmInterval, nil) {
		for _, a := range raised.update(i.Status(), i.gateway.MaxLag) {
			i.gateway.Alarms.Send(a)
		}
	}
}

// update returns one alarm when a problem begins, and one when it ends.
func (raised raisedAlarms) update(s status.Instance, maxLag time.Duration) (alarms []alarm.Alarm) {
	problems := problemsOf(s, maxLag)
	for p, text := range problems {
		if !raised[p] {
			raised[p] = true
			alarms = append(alarms, alarm.Alarm{Kind: p.kind, Instance: s.Name, Source: p.source, Text: text})
		}
	}
	for p := range raised {
		if _, lasts := problems[p]; !lasts && p.isOver(s) {
			delete(raised, p)
			alarms = append(alarms, alarm.Alarm{Kind: p.kind, Instance: s.Name, Source: p.source, Cleared: true})
		}
	}
	return alarms
}

// isOver keeps an alarm raised through the attempts to get past its cause.
func (p problem) isOver(s status.Instance) bool {
	for _, source := range s.Sources {
		if source.Name == p.source && s.Leading() {
			return source.State == status.Stalled || source.State == status.Streaming && (p.kind == alarm.Halted || p.kind == alarm.Stalled || !source.Reached.IsZero())
		}
	}
	return s.Ready()
}

func problemsOf(s status.Instance, maxLag time.Duration) map[problem]string {
	problems := map[problem]string{}
	if !s.Leading() {
		if s.State == status.Halted {
			problems[problem{kind: alarm.Halted}] = s.Reason
		}
		return problems
	}
	if s.BlockedBy != "" {
		problems[problem{kind: alarm.StreamFull}] = "the stream is full, and reading waits for consumer " + s.BlockedBy
	}
	for _, source := range s.Sources {
		if source.State == status.Halted {
			problems[problem{alarm.Halted, source.Name}] = source.Reason
		}
		if source.State == status.Stalled && s.BlockedBy == "" {
			problems[problem{alarm.Stalled, source.Name}] = source.Reason
		}
		lag, kept := source.Behind, source.Retention
		if maxLag > 0 && lag > maxLag && !source.Paused {
			problems[problem{alarm.Lag, source.Name}] = fmt.Sprintf("the stream is %s behind the source", lag.Round(time.Second))
		}
		if kept > 0 && lag > kept/4*3 {
			problems[problem{alarm.Retention, source.Name}] = fmt.Sprintf("the cursor is %s old, and the source keeps its binlog for %s: catch up, or keep it longer", lag.Round(time.Second), kept)
		}
	}
	return problems
}
