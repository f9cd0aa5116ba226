package cursor

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// Replay says which transactions may have been published before a cursor was moved back.
// One of GTIDs, Before and Until tells them. It is never changed once made.
type Replay struct {
	// Reason is the Sluice-Replay header of their messages.
	Reason string         `json:"reason"`
	GTIDs  binlog.GTIDSet `json:"gtids,omitzero"`
	Before binlog.Point   `json:"before,omitzero"`
	Until  time.Time      `json:"until,omitzero"`
}

// Repeats returns the reason if the transaction may have been published, and otherwise "".
func (r *Replay) Repeats(gtid string, start binlog.Point, committed time.Time) string {
	if r != nil && (r.GTIDs.Has(gtid) || start.Compare(r.Before) < 0 || !committed.After(r.Until)) {
		return r.Reason
	}
	return ""
}

// passed reports whether no repeat follows a position.
func (r *Replay) passed(p binlog.Position) bool {
	return p.Compare(r.Before) >= 0 && r.GTIDs.Without(p.GTIDs).IsZero() && (r.Until.IsZero() || p.Time.After(r.Until))
}

// Read returns the GTID of every transaction that is done or begun.
func (c *Cursor) Read() binlog.GTIDSet {
	read := c.Position.GTIDs.Clone()
	read.Merge(c.Ahead)
	for _, txn := range c.begun() {
		if IsGTID(txn) && !read.Has(txn) {
			read.Add(txn)
		}
	}
	return read
}

// CountsGTIDs reports whether GTIDs tell all that was read. An empty set does, on a server that had logged nothing yet.
func (c *Cursor) CountsGTIDs() bool {
	return !c.Read().IsZero() || c.Position.Time.IsZero() && c.Settled()
}

func (c *Cursor) begun() []string {
	txns := []string{c.Newest}
	for _, cut := range c.Cuts {
		txns = append(txns, cut.Txn)
	}
	return txns
}

// ReplayByPlace describes all that was ever published, for a move within the binlog that was being read.
// It is nil if none of that lies after to. Executed is the server's GTID set.
func (c *Cursor) ReplayByPlace(reason string, to binlog.Position, executed binlog.GTIDSet) *Replay {
	r := Replay{Reason: reason}
	if c.Replay != nil {
		r.GTIDs, r.Before, r.Until = c.Replay.GTIDs.Clone(), c.Replay.Before, c.Replay.Until
	}
	r.GTIDs.Merge(c.Read())
	r.GTIDs = r.GTIDs.Without(r.GTIDs.Without(executed))
	if c.Position.Server == to.Server {
		ends := []binlog.Point{r.Before, c.Position.Point}
		for _, txn := range c.begun() {
			if cut := strings.LastIndexByte(txn, ':'); !IsGTID(txn) && cut > 0 {
				offset, _ := strconv.ParseUint(txn[cut+1:], 10, 64)
				ends = append(ends, binlog.Point{File: txn[:cut], Offset: offset + 1})
			}
		}
		r.Before = slices.MaxFunc(ends, binlog.Point.Compare)
	} else {
		r.Before = binlog.Point{}
	}
	if r.passed(to) {
		return nil
	}
	return &r
}

// BoundOverrun ends an Overrun: whatever the source has logged by now, up to end, may be a repeat.
func (c *Cursor) BoundOverrun(reason string, end binlog.Point, executed binlog.GTIDSet) {
	r := &Replay{Reason: reason, GTIDs: executed.Without(c.Position.GTIDs), Before: end}
	if c.Replay != nil {
		r.Reason, r.Until = c.Replay.Reason, c.Replay.Until
	}
	c.Replay, c.Overrun = r, false
}

// ReplayByTime describes all that was ever published, for a move to a binlog in which only commit times
// can be compared. Those are not quite in order, which slack allows for.
func (c *Cursor) ReplayByTime(reason string, now time.Time, slack time.Duration) *Replay {
	until := now
	if latest := c.Position.Time.Add(slack); c.Replay == nil && c.Settled() && latest.Before(now) {
		until = latest
	}
	if c.Position.Time.After(until) { // the server's clock is ahead
		until = c.Position.Time.Add(slack)
	}
	if c.Replay != nil && c.Replay.Until.After(until) {
		until = c.Replay.Until
	}
	return &Replay{Reason: reason, Until: until}
}
