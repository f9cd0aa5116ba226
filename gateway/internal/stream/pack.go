package stream

import (
	"github.com/sluice-cdc/sluice/gateway/internal/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/cursor"
)

// pack gathers adjacent documents for one subject into a message, one to a line.
type pack struct {
	message Message
	data    []byte
	earlier binlog.GTIDSet
}

func (p *pack) empty() bool { return len(p.data) == 0 }

// start begins an empty pack with m, if m may be packed.
func (p *pack) start(m *Message) bool {
	if len(m.Data) == 0 || len(m.Data) >= m.PackUpTo {
		return false
	}
	p.message, p.data, p.earlier = *m, append(p.data, m.Data...), binlog.GTIDSet{}
	return true
}

// join adds m, if it belongs with what the pack holds.
func (p *pack) join(m *Message) bool {
	held := &p.message
	if p.empty() || len(p.data)+1+len(m.Data) > m.PackUpTo || m.Subject != held.Subject ||
		m.Place.Source != held.Place.Source || m.Chain != held.Chain || m.Replay != held.Replay {
		return false
	}
	if m.Place.Txn != held.Place.Txn && cursor.IsGTID(held.Place.Txn) {
		p.earlier.Add(held.Place.Txn)
	}
	held.Place, p.data = m.Place, append(append(p.data, '\n'), m.Data...)
	return true
}

// take empties the pack and returns its message, which lasts until the next start.
func (p *pack) take() *Message {
	if p.empty() {
		return nil
	}
	p.message.Data, p.message.Place.Packed = p.data, p.earlier
	p.data = p.data[:0]
	return &p.message
}
