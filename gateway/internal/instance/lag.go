package instance

import (
	"context"
	"time"
)

// lag is how far the stream is behind the source, or 0 if that is not known.
func (m *member) lag() time.Duration {
	if m.config.Dir != "" {
		return 0
	}
	if lag, known := m.stats.Lag(time.Now()); known {
		return lag
	}
	// A source that is only idle says so within its timeout.
	if c := m.writer.Cursor(m.name); c != nil && !c.Position.Time.IsZero() && time.Since(m.created) > m.config.Timeout {
		return time.Since(c.Position.Time)
	}
	return 0
}

// lagSeconds is nil while the lag is not known.
func (m *member) lagSeconds() *float64 {
	lag, known := m.stats.Lag(time.Now())
	if !known {
		if lag = m.lag(); lag == 0 {
			return nil
		}
	}
	return new(lag.Seconds())
}

// learnRetention asks a source that is not being read how long it keeps its binlog, until it answers.
func (m *member) learnRetention(ctx context.Context) {
	for {
		if src, err := m.open(ctx, m.source()); err == nil {
			src.Close()
			return
		}
		select {
		case <-time.After(haltRetryDelay):
		case <-ctx.Done():
			return
		}
	}
}
