package plan

import (
	"sync"
	"sync/atomic"
)

// Slot holds the plan that new transactions run on.
type Slot struct {
	mu      sync.Mutex
	current atomic.Pointer[Plan]
}

// Peek returns the plan, or nil, without a reference: it is good for comparing and for its settings.
func (s *Slot) Peek() *Plan { return s.current.Load() }

// Acquire returns the plan, or nil, with a reference that the caller must release.
func (s *Slot) Acquire() *Plan {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.current.Load()
	if p != nil {
		p.references.Add(1)
	}
	return p
}

// Swap takes over the caller's reference to p, which may be nil, and releases the plan before it.
func (s *Slot) Swap(p *Plan) {
	s.mu.Lock()
	old := s.current.Swap(p)
	s.mu.Unlock()
	if old != nil {
		old.Release()
	}
}
