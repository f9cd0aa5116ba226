package source

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/change/spill"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

const spoolHeaderSize = 28

// spool holds events that may yet be undone.
type spool struct {
	spill.Buffer
	// statementsEnd is the size after the last statement that it holds.
	statementsEnd int64
}

func newSpool(dir string) *spool { return &spool{Buffer: spill.Buffer{Dir: dir}} }

func (s *spool) add(e *binlog.Event, at change.Event) error {
	le := binary.LittleEndian
	header := le.AppendUint64(le.AppendUint32(make([]byte, 0, spoolHeaderSize), uint32(e.Len())), at.Offset)
	header = le.AppendUint32(le.AppendUint32(le.AppendUint32(header, at.Length), at.Seconds), at.ServerID)
	var undone byte
	if e.Undone {
		undone = 1
	}
	_, err := s.Write(append(le.AppendUint16(append(header, byte(e.Type)), e.Flags), undone))
	if err == nil {
		_, err = e.WriteTo(s)
	}
	if err != nil {
		return fmt.Errorf("hold back an uncommitted transaction: %w", err)
	}
	if e.IsStatement() {
		s.statementsEnd = s.Size()
	}
	return nil
}

// undo forgets the rows that were added since the spool had the given size. Statements stay, marked,
// because a rollback undoes neither DDL nor what they wrote to a non-transactional table.
func (s *spool) undo(size int64) error {
	kept := newSpool(s.Dir)
	if s.statementsEnd > size {
		err := s.each(size, func(e *binlog.Event, at change.Event) error {
			if !e.IsStatement() {
				return nil
			}
			e.Undone = true
			return kept.add(e, at)
		})
		if err != nil {
			kept.reset()
			return err
		}
	}
	s.Truncate(size)
	return kept.drain(s.add)
}

func (s *spool) reset() {
	s.Reset()
	s.statementsEnd = 0
}

// drain delivers the events in order and empties the spool.
func (s *spool) drain(deliver func(*binlog.Event, change.Event) error) error {
	defer s.reset()
	if s.Size() == 0 {
		return nil
	}
	return s.each(0, deliver)
}

// each delivers the events that were added since the spool had the given size.
func (s *spool) each(from int64, deliver func(*binlog.Event, change.Event) error) error {
	r := s.Reader(from)
	le := binary.LittleEndian
	var header [spoolHeaderSize]byte
	var e binlog.Event
	var body []byte
	for {
		if _, err := io.ReadFull(r, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		at := change.Event{Offset: le.Uint64(header[4:]), Length: le.Uint32(header[12:]), Seconds: le.Uint32(header[16:]), ServerID: le.Uint32(header[20:])}
		e = binlog.Event{Type: replication.EventType(header[24]), Flags: le.Uint16(header[25:]), Undone: header[27] != 0}
		size := int(le.Uint32(header[:]))
		if size > binlog.MaxBuffered {
			e.Continue(r, size-binlog.HeadSize)
			size = binlog.HeadSize
		}
		body = slices.Grow(body[:0], size)[:size]
		_, err := io.ReadFull(r, body)
		if e.Body = body; err == nil {
			err = loadUnlessRows(&e)
		}
		if err == nil {
			err = deliver(&e, at)
		}
		if err == nil {
			err = e.Skip()
		}
		if err != nil {
			return err
		}
	}
}
