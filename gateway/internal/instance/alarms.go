package instance

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/instance/alarm"
)

const alarmInterval = time.Second

func (m *member) alarm(kind alarm.Kind, text string) {
	m.session.gateway.Bell.Ring(alarm.Alarm{Kind: kind, Instance: m.session.name, Source: m.name, Text: text})
}

func (s *session) alarm(kind alarm.Kind, text string) {
	s.gateway.Bell.Ring(alarm.Alarm{Kind: kind, Instance: s.name, Text: text})
}

// trouble names a condition that has an alarm. One of the instance as a whole has no source.
type trouble struct {
	kind   alarm.Kind
	source string
}

// keepAlarmed rings once when a trouble begins, and once when it ends.
func (i *Instance) keepAlarmed(ctx context.Context) {
	raised := map[trouble]bool{}
	for awaitBeat(ctx, alarmInterval, nil) {
		status := i.Status()
		troubles := i.troubles(status)
		for t, text := range troubles {
			if !raised[t] {
				raised[t] = true
				i.gateway.Bell.Ring(alarm.Alarm{Kind: t.kind, Instance: i.name, Source: t.source, Text: text})
			}
		}
		for t := range raised {
			if _, lasts := troubles[t]; !lasts && status.isClearOf(t) {
				delete(raised, t)
				i.gateway.Bell.Ring(alarm.Alarm{Kind: t.kind, Instance: i.name, Source: t.source, Cleared: true})
			}
		}
	}
}

// isClearOf keeps an alarm raised through the attempts to get past its cause.
func (s Status) isClearOf(t trouble) bool {
	for _, source := range s.Sources {
		if source.Name == t.source {
			return source.State == Stalled || source.State == Streaming && (t.kind == alarm.Halted || t.kind == alarm.Stalled || !source.Reached.IsZero())
		}
	}
	return s.Ready()
}

func (i *Instance) troubles(status Status) map[trouble]string {
	troubles := map[trouble]string{}
	if status.State == Halted && len(status.Sources) == 0 {
		troubles[trouble{kind: alarm.Halted}] = status.Reason
	}
	if status.BlockedBy != "" {
		troubles[trouble{kind: alarm.StreamFull}] = "the stream is full, and reading waits for consumer " + status.BlockedBy
	}
	for _, source := range status.Sources {
		if source.State == Stalled && status.BlockedBy == "" {
			troubles[trouble{alarm.Stalled, source.Name}] = source.Reason
		}
	}
	s := i.currentSession()
	if s == nil {
		return troubles
	}
	for name, m := range s.members {
		state, reason := m.condition.get()
		if state == Halted {
			troubles[trouble{alarm.Halted, name}] = reason
		}
		lag, kept := m.lag(), time.Duration(m.retention.Load())
		if limit := i.gateway.MaxLag; limit > 0 && lag > limit && state != Paused {
			troubles[trouble{alarm.Lag, name}] = fmt.Sprintf("the stream is %s behind the source", lag.Round(time.Second))
		}
		if kept > 0 && lag > kept/4*3 {
			troubles[trouble{alarm.Retention, name}] = fmt.Sprintf("the cursor is %s old, and the source keeps its binlog for %s: catch up, or keep it longer", lag.Round(time.Second), kept)
		}
	}
	return troubles
}
