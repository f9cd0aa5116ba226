package instance

import (
	"fmt"
	"sync"
	"time"
)

// stallAfter is how long a connected source may do nothing. A server with nothing to send says so each second.
const stallAfter = 10 * time.Second

// activity tells, by the monotonic clock, how long a count has stood still.
type activity struct {
	mu    sync.Mutex
	count uint64
	since time.Time
}

func (a *activity) stillFor(count uint64) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	if count != a.count || a.since.IsZero() {
		a.count, a.since = count, time.Now()
	}
	return time.Since(a.since)
}

func (a *activity) restart() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.since = time.Time{}
}

// stall says why a connected source publishes nothing, or returns "" if it is working or has nothing to do.
// The alarms ask each second, which keeps the activity up to date.
func (m *member) stall() string {
	still := m.activity.stillFor(m.stats.Progress())
	full, trimError := m.writer.Full()
	consumer, _ := m.session.blockedBy.Load().(string)
	lookup := m.session.lookupTimes.slow()
	switch {
	case consumer != "":
		return fmt.Sprintf("the stream is full: start or delete the consumer %s, or raise stream.max_bytes", consumer)
	case full && trimError != nil:
		return "the stream is full, and cannot be trimmed: " + trimError.Error()
	case still < stallAfter:
		return ""
	case full:
		return "the stream is full, and trimming frees no room: raise stream.max_bytes"
	case lookup != "":
		return SlowLookupAdvice(lookup)
	case m.stats.Working():
		return fmt.Sprintf("plugins or NATS have taken no changes for over %s", stallAfter)
	case m.config.Dir != "": // files send no heartbeat
		return ""
	}
	return fmt.Sprintf("for over %s the source has sent no heartbeat and no changes that can be published yet", stallAfter)
}
