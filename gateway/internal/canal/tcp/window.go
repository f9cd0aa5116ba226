package tcp

import (
	"bytes"
	"net/url"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

const (
	// maxWindow bounds the bytes that a client has not acked, as Canal's ring does.
	maxWindow     = 32 << 20
	entryOverhead = 256
	// minBatchSize lets no more batches be outstanding than Canal's ring has entries.
	minBatchSize = maxWindow / 16384
)

// mark is a position among a client's entries, from which reading again filters the same way.
type mark struct {
	reader.Position
	recent
}

// entry is an entry that a client has not been sent.
type entry struct {
	wire.Entry
	after       mark
	renamedFrom string
	repeat      bool
	skip        bool
	// weight is its message's, if it is the last entry that points into that.
	weight int64
}

// batch is a run of entries that was sent. They are not kept: a rollback reads them from the stream again.
type batch struct {
	id          int64
	after       mark
	size        int // of the window
	bytes, rows int
	executeTime int64
}

// batchSize is the size of a batch, in entries or else in bytes.
type batchSize struct {
	entries, bytes int
}

// window is what lies between a client's last ack and the last message read for it. It does no I/O.
// Batches reach from acked to sent, and entries from there to next. The filter has set skip in those before decided.
type window struct {
	acked, sent mark
	next        reader.Position
	batches     []batch
	entries     []entry
	size        int
	decided     int
	// ready measures the decided entries that are not skipped.
	ready  batchSize
	filter entryFilter
	// freed is the weight of the messages that have left, which the window's owner must release.
	freed int64
}

func newWindow(position reader.Position, thin bool) *window {
	start := mark{Position: position}
	return &window{acked: start, sent: start, next: position, filter: entryFilter{thin: thin}}
}

func (w *window) setFilter(text string) error {
	changed, err := w.filter.setText(text)
	if changed {
		w.resetFilter()
	}
	return err
}

func (w *window) resetFilter() {
	w.decided, w.ready, w.filter.recent, w.filter.searched = 0, batchSize{}, w.sent.recent, 0
}

// add appends a message's entries. A plugin's raw bytes have none, and only move the position.
func (w *window) add(message reader.Message) {
	first, count := len(w.entries), 0
	renamedFrom, _ := url.PathUnescape(message.Header.Get(wire.RenamedFromHeader))
	repeat := message.Header.Get(format.RepeatHeader) != ""
	err := wire.EachEntry(message.Data, func(read wire.Entry) {
		if count++; message.Sequence != w.next.Sequence || count > w.next.Entry {
			w.entries = append(w.entries, entry{Entry: read, after: mark{Position: message.Within(count)}, renamedFrom: renamedFrom, repeat: repeat})
		}
	})
	if err != nil || len(w.entries) == first {
		w.entries = append(w.entries[:first], entry{})
	}
	w.next = message.After()
	last := len(w.entries) - 1
	w.entries[last].after.Position = w.next
	// The end of a transaction must not keep the large row before it in memory.
	if e := &w.entries[last]; len(message.Data) >= change.LargeRow && last > first && e.Type == wire.TransactionEnd {
		e.Framed, e.Schema, e.Table = bytes.Clone(e.Framed), nil, nil
		last--
	}
	w.entries[last].weight = message.Weight
	for i := range w.entries[first:] {
		w.size += len(w.entries[first+i].Framed) + entryOverhead
	}
}

func (w *window) full() bool { return w.size >= maxWindow }

// decide filters as many entries as it can, and with force all of them.
func (w *window) decide(force bool) error {
	for w.decided < len(w.entries) {
		count, err := w.filter.decide(w.entries[w.decided:], force || w.full())
		if count == 0 || err != nil {
			return err
		}
		for end := w.decided + count; w.decided < end; w.decided++ {
			e := &w.entries[w.decided]
			if e.after.recent = w.filter.recent; !e.skip {
				w.ready.entries++
				w.ready.bytes += len(e.Framed)
			}
		}
	}
	return nil
}

func (w *window) meets(want batchSize) bool {
	return w.ready.entries >= want.entries && w.ready.bytes >= want.bytes
}

// cut sends the next batch, if there is anything to put in it. In bytes, the last entry overshoots.
func (w *window) cut(id int64, want batchSize, isolateDDL bool) (framed [][]byte, cut batch) {
	end := 0
	for alone := false; end < w.decided; end++ {
		e := &w.entries[end]
		if e.skip {
			continue
		}
		isolated := isolateDDL && e.Event.IsDDL()
		enough := want.entries > 0 && len(framed) == want.entries || want.bytes > 0 && cut.bytes > want.bytes
		if len(framed) > 0 && (enough || alone || isolated) {
			break
		}
		framed, alone = append(framed, e.Framed), isolated
		cut.bytes, cut.rows, cut.executeTime = cut.bytes+len(e.Framed), cut.rows+e.Rows, e.ExecuteTime
	}
	if len(framed) > 0 {
		w.pass(end)
		cut.id, cut.after, cut.size = id, w.sent, max(cut.bytes+len(framed)*entryOverhead, minBatchSize)
		w.ready.entries, w.ready.bytes = w.ready.entries-len(framed), w.ready.bytes-cut.bytes
		w.size, w.batches = w.size+cut.size, append(w.batches, cut)
	}
	return framed, cut
}

// ack frees the oldest batch.
func (w *window) ack() batch {
	oldest := w.batches[0]
	w.batches, w.acked, w.size = w.batches[1:], oldest.after, w.size-oldest.size
	return oldest
}

// passSkipped passes leading entries that the client will never be sent, and reports whether that moves acked.
func (w *window) passSkipped() bool {
	count := 0
	for count < w.decided && w.entries[count].skip {
		count++
	}
	if w.pass(count); len(w.batches) > 0 || w.acked == w.sent {
		return false
	}
	w.acked = w.sent
	return true
}

// pass moves sent over leading entries that are decided.
func (w *window) pass(count int) {
	if count > 0 {
		w.sent, w.decided = w.entries[count-1].after, w.decided-count
		w.drop(count)
	}
}

func (w *window) drop(count int) {
	for i := range w.entries[:count] {
		w.size -= len(w.entries[i].Framed) + entryOverhead
		w.freed += w.entries[i].weight
	}
	clear(w.entries[:count])
	if w.entries = w.entries[count:]; len(w.entries) == 0 {
		w.entries = nil
	}
}

// dropUnsent forgets the entries that were not sent.
func (w *window) dropUnsent() {
	w.drop(len(w.entries))
	w.next = w.sent.Position
	w.resetFilter()
}

// rollback forgets the batches too.
func (w *window) rollback() {
	w.sent, w.batches = w.acked, nil
	w.dropUnsent()
	w.size = 0
}
