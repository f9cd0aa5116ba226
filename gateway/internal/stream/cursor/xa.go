package cursor

import (
	"iter"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// Prepared is the position before an XA transaction that is neither committed nor rolled back.
type Prepared struct {
	binlog.Position
	// GTID, which only MySQL's have, stands in for the position's whole set: that may name thousands of servers.
	GTID string `json:"gtid,omitempty"`
}

func (c *Cursor) prepare(step binlog.Step) {
	prepared := Prepared{Position: c.Position}
	if strings.Contains(step.GTID, ":") {
		prepared.GTID, prepared.GTIDs = step.GTID, binlog.GTIDSet{}
	}
	prepared.Position = prepared.Clone()
	if c.Prepared == nil {
		c.Prepared = map[string]Prepared{}
	}
	c.Prepared[step.Prepared] = prepared
}

// OpenXA yields each prepared XA transaction's id, and a position from which it can be read again.
func (c *Cursor) OpenXA() iter.Seq2[string, binlog.Position] {
	return func(yield func(string, binlog.Position) bool) {
		for id, prepared := range c.Prepared {
			if prepared.File == "" && prepared.GTID != "" {
				var own binlog.GTIDSet
				own.Add(prepared.GTID)
				prepared.GTIDs = c.Position.GTIDs.Without(own)
			}
			if !yield(id, prepared.Position) {
				return
			}
		}
	}
}
