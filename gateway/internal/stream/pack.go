package stream

import (
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// A pack's header names its earlier transactions, and scattered GTIDs take room. Measuring that is slow,
// so it is done only so often that what is added meanwhile still fits headerReserve.
const maxEarlierBytes, measureEvery = 1 << 10, 16

// pack gathers adjacent documents for one subject into a message, one to a line.
type pack struct {
	message Message
	data    []byte
	earlier binlog.GTIDSet
	// added counts the transactions in earlier.
	added int
}

func (p *pack) empty() bool { return len(p.data) == 0 }

// start begins an empty pack with m, if m may be packed.
func (p *pack) start(m *Message) bool {
	if len(m.Data) == 0 || len(m.Data) >= m.PackUpTo {
		return false
	}
	p.message, p.data, p.earlier, p.added = *m, append(p.data, m.Data...), binlog.GTIDSet{}, 0
	return true
}

// join adds m, if it belongs with what the pack holds.
func (p *pack) join(m *Message) bool {
	held := &p.message
	if p.empty() || len(p.data)+1+len(m.Data) > m.PackUpTo || m.Subject != held.Subject ||
		m.Place.Source != held.Place.Source || m.Chain != held.Chain || m.Replay != held.Replay {
		return false
	}
	if m.Place.Txn == held.Place.Txn && m.Place.Output != held.Place.Output { // one place cannot stand for both
		return false
	}
	if m.Place.Txn != held.Place.Txn && cursor.IsGTID(held.Place.Txn) {
		if p.added++; p.added%measureEvery == 0 && len(p.earlier.String()) > maxEarlierBytes {
			return false
		}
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
