package cursor

import "time"

// Gap is messages that are missing from the stream, and that Sluice could not publish again by itself.
type Gap struct {
	// The missing messages lie between these sequences, which may be among them.
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// Rewind is a position before them, as `sluice cursor set` takes it, if one is known.
	Rewind string `json:"rewind,omitempty"`
	// Snapshots are those that were under way at that position. Going back resumes them.
	Snapshots *Snapshots `json:"snapshots,omitempty"`
	// CommandsSince, if set, is a time after which something was done that going back does not repeat.
	CommandsSince time.Time `json:"commands_since,omitzero"`
}

// Target writes the cursor's position as `sluice cursor set` takes it on a server, or returns "" if nothing tells it there.
func (c *Cursor) Target(server string) string {
	if p := c.Position; p.Server == server && p.File != "" {
		return p.Point.String()
	}
	return c.Position.GTIDs.String()
}
