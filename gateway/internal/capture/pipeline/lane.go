package pipeline

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change/spill"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/internal/codec"
)

// lane is one output's state in the open transaction.
type lane struct {
	// held, if holding is set, is the newest message that can be marked last, or else the newest raw one.
	held    pending
	holding bool
	// behind has the raw messages that follow held, and queued counts them. There may be any number.
	behind spill.Buffer
	queued int
	// started is set once a message that can be marked first is stored.
	started bool
	// rows counts rows by subject, for the commit record.
	rows map[string]int
}

// pending is a message on its way to the stream.
type pending struct {
	format.Message
	part    cursor.Part
	replay  string
	derived bool
	// own is set once Data no longer points into a job.
	own bool
}

// enqueue puts a raw message behind the held one.
func (l *lane) enqueue(p *pending) error {
	w := make(codec.Writer, 4, 256)
	w.Str(p.Subject)
	w.Str(p.replay)
	w.Bool(p.derived)
	w.Bool(p.Header != nil) // a commit record has none
	for _, n := range [...]int64{int64(p.Rows), int64(p.part.First), int64(p.part.End), int64(p.part.Number), int64(p.part.Of), int64(p.part.Layout)} {
		w.I64(n)
	}
	binary.LittleEndian.PutUint32(w, uint32(len(w)-4+len(p.Data)))
	_, err := l.behind.Write(w)
	if err == nil {
		_, err = l.behind.Write(p.Data)
	}
	if err != nil {
		return fmt.Errorf("hold back a transaction's messages: %w", err)
	}
	l.queued++
	return nil
}

// dequeue visits the raw messages in order, and forgets them. While it visits one, queued counts those after it.
func (l *lane) dequeue(visit func(*pending) error) error {
	if l.queued == 0 {
		return nil
	}
	defer l.behind.Reset()
	var length [4]byte
	var record []byte
	for records := l.behind.Reader(0); l.queued > 0; {
		_, err := io.ReadFull(records, length[:])
		if err == nil {
			size := int(binary.LittleEndian.Uint32(length[:]))
			record = slices.Grow(record[:0], size)[:size]
			_, err = io.ReadFull(records, record)
		}
		if err != nil {
			return fmt.Errorf("read a transaction's messages back: %w", err)
		}
		r := codec.Reader{Rest: record}
		p := pending{Message: format.Message{Subject: string(r.Bytes()), Raw: true}, replay: r.Str(), derived: r.Bool()}
		if r.Bool() {
			p.Header = rawHeader
		}
		p.Rows = int(r.I64())
		p.part = cursor.Part{First: uint64(r.I64()), End: uint64(r.I64()), Number: int(r.I64()), Of: int(r.I64()), Layout: uint32(r.I64())}
		p.Data = r.Rest
		l.queued--
		if err := visit(&p); err != nil {
			return err
		}
	}
	return nil
}
