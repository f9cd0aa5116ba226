package preview

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
)

const (
	// stateInterval is how often the instance is asked whether changes still pass.
	stateInterval = 500 * time.Millisecond
	// A pause, a resume and a takeover each leave the instance without a leader for a moment.
	leaderWait, leaderPause = 30 * time.Second, 20 * time.Millisecond
	// leaderTimeout is short because a leader that is stopping leaves a request unanswered.
	leaderTimeout = 5 * time.Second
)

// watched is what was last reported of the instance, and when its leader last said so.
type watched struct {
	state  status.State
	reason string
	heard  time.Time
}

// watchState reports the instance's state if that has changed.
func (p *Preview) watchState(ctx context.Context, tap string) error {
	if time.Since(p.watched.heard) < stateInterval {
		return nil
	}
	s, err := instance.StatusCommand.CallWithin(ctx, leaderTimeout, p.NATS, p.Instance, struct{}{})
	if err == nil && s.State == status.Streaming && p.watched.state != "" && p.watched.state != s.State {
		err = p.compareNext(ctx, tap) // a new leader has no tap yet, and the preview is not live without one
	}
	if err == nil {
		p.watched.heard = time.Now()
		p.report(s.State, s.Reason)
	}
	return err
}

// awaitLeader returns nil after a short pause if the error may only mean that the leader is changing.
func (p *Preview) awaitLeader(ctx context.Context, err error) error {
	silence := time.Since(p.watched.heard)
	if kind := fault.Of(err).Kind; kind != fault.Unavailable && kind != fault.Timeout || silence > leaderWait {
		return err
	}
	if silence > 4*stateInterval {
		p.report(status.Standby, "")
	}
	if !wait.For(ctx, leaderPause) {
		return ctx.Err()
	}
	return nil
}

func (p *Preview) report(state status.State, reason string) {
	if state == p.watched.state && reason == p.watched.reason {
		return
	}
	p.watched.state, p.watched.reason = state, reason
	var text string
	switch {
	case state == status.Streaming:
	case state == status.Paused:
		text = p.Instance + " is paused, so there is nothing to compare until it is resumed"
	case state == status.Standby:
		text = "no gateway leads " + p.Instance + ", so there is nothing to compare until one does"
	case reason == "":
		text = fmt.Sprintf("%s is %s, so the preview waits for its changes", p.Instance, state)
	default:
		text = fmt.Sprintf("%s is %s, so the preview waits for its changes: %s", p.Instance, state, reason)
	}
	p.OnState(state, text)
}
