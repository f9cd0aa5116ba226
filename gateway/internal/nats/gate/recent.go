package gate

import (
	"maps"
	"sync"
	"time"
)

// recent is a set that forgets.
type recent struct {
	keep  time.Duration
	mu    sync.Mutex
	added map[string]time.Time
	swept time.Time
}

func (r *recent) has(key string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(r.added[key]) < r.keep
}

func (r *recent) add(key string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.added == nil {
		r.added = map[string]time.Time{}
	}
	if time.Since(r.swept) > r.keep {
		maps.DeleteFunc(r.added, func(_ string, added time.Time) bool { return time.Since(added) >= r.keep })
		r.swept = time.Now()
	}
	r.added[key] = time.Now()
}
