package instance

import (
	"maps"
	"sync"
)

// maxCounters bounds the names that all the versions of one plugin may use between them.
const maxCounters = 256

// counters holds what plugins count for themselves. The zero value is ready.
type counters struct {
	mu       sync.Mutex
	byPlugin map[string]map[string]uint64
}

func (c *counters) add(plugin, counter string, n uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byPlugin == nil {
		c.byPlugin = map[string]map[string]uint64{}
	}
	own := c.byPlugin[plugin]
	if own == nil {
		own = map[string]uint64{}
		c.byPlugin[plugin] = own
	}
	if total, known := own[counter]; known || len(own) < maxCounters {
		own[counter] = total + n
	}
}

func (c *counters) of(plugin string) map[string]uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.byPlugin[plugin])
}
