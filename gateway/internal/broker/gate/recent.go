package gate

import (
	"maps"
	"time"
)

// recent is a set that forgets.
type recent struct {
	keep  time.Duration
	added map[string]time.Time
	swept time.Time
}

func (r *recent) has(key string) bool { return time.Since(r.added[key]) < r.keep }

func (r *recent) add(key string) {
	if r.added == nil {
		r.added = map[string]time.Time{}
	}
	if time.Since(r.swept) > r.keep {
		maps.DeleteFunc(r.added, func(key string, _ time.Time) bool { return !r.has(key) })
		r.swept = time.Now()
	}
	r.added[key] = time.Now()
}
