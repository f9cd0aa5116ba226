package tcp

import (
	"net/url"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/follow"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
)

const (
	// maxWindow bounds the bytes that a client has not acked, as Canal's ring does.
	maxWindow     = 32 << 20
	entryOverhead = 256
)

// entry is an entry that a client has not acked.
type entry struct {
	wire.Entry
	after       follow.Position
	renamedFrom string
	repeat      bool
	skip        bool
}

// batch is a run of entries that was sent.
type batch struct {
	id          int64
	span        int // entries of the window, skipped ones included
	bytes, rows int
	executeTime int64
}

// budget is the size of a batch, in entries or else in bytes.
type budget struct {
	entries, bytes int
}

// window is what lies between a client's last ack and the last message read for it. It does no I/O.
// Of its entries, those before sent are in batches, and those before judged have their verdict in skip.
type window struct {
	acked, next  follow.Position
	entries      []entry
	size         int
	sent, judged int
	batches      []batch
	// ready measures the judged entries that are neither sent nor skipped.
	ready budget
	sieve sieve
	// stale is set while sent entries have verdicts from an earlier filter.
	stale bool
}

func newWindow(position follow.Position, thin bool) *window {
	return &window{acked: position, next: position, sieve: sieve{thin: thin}}
}

func (w *window) setFilter(text string) error {
	changed, err := w.sieve.setFilter(text)
	if changed {
		w.judged, w.ready, w.stale = w.sent, budget{}, w.sent > 0
	}
	return err
}

// add appends a message's entries. A plugin's raw bytes have none, and only move the position.
func (w *window) add(message follow.Message) {
	first, count := len(w.entries), 0
	renamedFrom, _ := url.PathUnescape(message.Header.Get(wire.RenamedFromHeader))
	repeat := message.Header.Get(wire.RepeatHeader) != ""
	err := wire.EachEntry(message.Data, func(read wire.Entry) {
		if count++; message.Sequence != w.next.Sequence || count > w.next.Entry {
			after := message.Within(count)
			w.entries = append(w.entries, entry{Entry: read, after: after, renamedFrom: renamedFrom, repeat: repeat})
		}
	})
	if err != nil || len(w.entries) == first {
		w.entries = append(w.entries[:first], entry{})
	}
	w.next = message.After()
	w.entries[len(w.entries)-1].after = w.next
	for i := range w.entries[first:] {
		w.size += len(w.entries[first+i].Framed) + entryOverhead
	}
}

func (w *window) full() bool { return w.size >= maxWindow }

// judge gives verdicts to as many entries as it can.
func (w *window) judge() error {
	for w.judged < len(w.entries) {
		count, err := w.sieve.judge(w.entries[w.judged:], w.full())
		if count == 0 || err != nil {
			return err
		}
		w.count(w.entries[w.judged:w.judged+count], +1)
		w.judged += count
	}
	return nil
}

func (w *window) count(entries []entry, sign int) {
	for i := range entries {
		if !entries[i].skip {
			w.ready.entries += sign
			w.ready.bytes += sign * len(entries[i].Framed)
		}
	}
}

func (w *window) meets(want budget) bool {
	return w.ready.entries >= want.entries && w.ready.bytes >= want.bytes
}

// cut sends the next batch, if there is anything to put in it. In bytes, the last entry overshoots.
func (w *window) cut(id int64, want budget, isolateDDL bool) (framed [][]byte, cut batch) {
	end := w.sent
	for alone := false; end < w.judged; end++ {
		e := &w.entries[end]
		if e.skip {
			continue
		}
		isolated := isolateDDL && e.Event.IsDDL()
		spent := want.entries > 0 && len(framed) == want.entries || want.bytes > 0 && cut.bytes > want.bytes
		if len(framed) > 0 && (spent || alone || isolated) {
			break
		}
		framed, alone = append(framed, e.Framed), isolated
		cut.bytes, cut.rows, cut.executeTime = cut.bytes+len(e.Framed), cut.rows+e.Rows, e.ExecuteTime
	}
	if len(framed) > 0 {
		cut.id, cut.span = id, end-w.sent
		w.count(w.entries[w.sent:end], -1)
		w.sent, w.batches = end, append(w.batches, cut)
	}
	return framed, cut
}

// ack frees the oldest batch.
func (w *window) ack() batch {
	oldest := w.batches[0]
	w.batches, w.sent = w.batches[1:], w.sent-oldest.span
	w.drop(oldest.span)
	return oldest
}

// dropSkipped passes leading entries that the client will never be sent, and reports whether there were any.
func (w *window) dropSkipped() bool {
	count := 0
	for w.sent == 0 && count < w.judged && w.entries[count].skip {
		count++
	}
	w.drop(count)
	return count > 0
}

func (w *window) drop(count int) {
	for i := range w.entries[:count] {
		w.acked = w.entries[i].after
		w.size -= len(w.entries[i].Framed) + entryOverhead
	}
	clear(w.entries[:count])
	w.entries, w.judged = w.entries[count:], w.judged-count
}

func (w *window) rollback() {
	w.count(w.entries[:w.sent], +1)
	w.sent, w.batches = 0, nil
	if w.stale {
		w.judged, w.ready, w.stale = 0, budget{}, false
		w.sieve.searched = 0
	}
}
