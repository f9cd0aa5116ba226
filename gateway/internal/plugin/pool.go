package plugin

import (
	"context"
	"errors"
	"slices"
	"time"
)

const idleInterval = time.Minute

var errClosed = errors.New("its chain is closed")

// take returns a copy for the caller alone, who must give it back.
func (s *stage) take(ctx context.Context) (g *guest, err error) {
	select {
	case s.permits <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.Lock()
	if last := len(s.idle) - 1; s.closed {
		err = errClosed
	} else if last >= 0 {
		g, s.idle[last], s.idle = s.idle[last], nil, s.idle[:last]
	}
	s.mu.Unlock()
	if g == nil && err == nil {
		if g, _, err = startGuest(ctx, s, entryConfigure, s.configuration); err != nil {
			err = s.wrapError("", err) // no row is at fault, so on_error must not apply
		}
	}
	if err != nil {
		<-s.permits
	}
	return g, err
}

func (s *stage) giveBack(g *guest) {
	s.keep(g)
	<-s.permits
}

// keep makes a copy idle, unless it is broken or full. Restarting is the one way that bindings are freed.
func (s *stage) keep(g *guest) {
	const bindingsShare = 16 // a binding takes several times its request in a guest
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || g.broken || g.boundBytes >= int(s.limits.Memory/bindingsShare) {
		g.close()
		return
	}
	s.idle, g.unused = append(s.idle, g), false
	if s.idleTimer == nil {
		s.idleTimer = time.AfterFunc(idleInterval, s.closeIdle)
	}
}

// closeIdle closes the copies that were not used since it last ran, so that a quiet instance holds none.
func (s *stage) closeIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.idle) > 0 && s.idle[0].unused {
		s.idle[0].close()
		s.idle = slices.Delete(s.idle, 0, 1)
	}
	for _, g := range s.idle {
		g.unused = true
	}
	if len(s.idle) == 0 {
		s.idleTimer = nil
	} else {
		s.idleTimer.Reset(idleInterval)
	}
}

func (s *stage) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	if s.idleTimer != nil {
		s.idleTimer.Stop()
	}
	for _, g := range s.idle {
		g.close()
	}
	s.idle, s.closed = nil, true
	s.host.release(s.module)
}
