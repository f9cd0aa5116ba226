package lease

import (
	"maps"
	"slices"
)

// Peers lists the other gateways that were heard from lately.
func (r *Roster) Peers() []string {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.peers))
}
