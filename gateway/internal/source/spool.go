package source

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
)

const (
	spoolMemory     = 1 << 20
	spoolHeaderSize = 28
)

// spool holds events that may yet be undone: the newest in memory, the rest in a nameless file.
type spool struct {
	dir     string
	file    *os.File
	spilled int64
	tail    []byte
	// statementsEnd is the size after the last statement that it holds.
	statementsEnd int64
}

func (s *spool) size() int64 { return s.spilled + int64(len(s.tail)) }

func (s *spool) add(e *binlog.Event, at change.Event) error {
	le := binary.LittleEndian
	s.tail = le.AppendUint64(le.AppendUint32(s.tail, uint32(len(e.Body))), at.Offset)
	s.tail = le.AppendUint32(le.AppendUint32(le.AppendUint32(s.tail, at.Length), at.Seconds), at.ServerID)
	var undone byte
	if e.Undone {
		undone = 1
	}
	s.tail = append(append(le.AppendUint16(append(s.tail, byte(e.Type)), e.Flags), undone), e.Body...)
	if e.IsStatement() {
		s.statementsEnd = s.size()
	}
	if len(s.tail) < spoolMemory {
		return nil
	}
	if err := s.spill(); err != nil {
		return fmt.Errorf("hold back an uncommitted transaction in %s: %w", s.dir, err)
	}
	return nil
}

func (s *spool) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "spool-"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	written, err := s.file.WriteAt(s.tail, s.spilled)
	s.spilled += int64(written)
	s.emptyTail()
	return err
}

func (s *spool) emptyTail() {
	if s.tail = s.tail[:0]; cap(s.tail) > 2*spoolMemory {
		s.tail = nil
	}
}

// undo forgets the rows that were added since the spool had the given size. Statements stay, marked,
// because a rollback undoes neither DDL nor what they wrote to a non-transactional table.
func (s *spool) undo(size int64) error {
	kept := spool{dir: s.dir}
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
	s.spilled = min(s.spilled, size)
	s.tail = s.tail[:min(size-s.spilled, int64(len(s.tail)))]
	return kept.drain(s.add)
}

func (s *spool) reset() {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file, s.spilled, s.statementsEnd = nil, 0, 0
	s.emptyTail()
}

// drain delivers the events in order and empties the spool.
func (s *spool) drain(deliver func(*binlog.Event, change.Event) error) error {
	if s.size() == 0 && s.file == nil {
		return nil
	}
	defer s.reset()
	return s.each(0, deliver)
}

// each delivers the events that were added since the spool had the given size.
func (s *spool) each(from int64, deliver func(*binlog.Event, change.Event) error) error {
	var r io.Reader = bytes.NewReader(s.tail[max(0, from-s.spilled):])
	if from < s.spilled {
		r = io.MultiReader(bufio.NewReaderSize(io.NewSectionReader(s.file, from, s.spilled-from), readBufferSize), r)
	}
	le := binary.LittleEndian
	var header [spoolHeaderSize]byte
	var e binlog.Event
	for {
		if _, err := io.ReadFull(r, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		size := int(le.Uint32(header[:]))
		at := change.Event{Offset: le.Uint64(header[4:]), Length: le.Uint32(header[12:]), Seconds: le.Uint32(header[16:]), ServerID: le.Uint32(header[20:])}
		e.Type, e.Flags, e.Body = replication.EventType(header[24]), le.Uint16(header[25:]), slices.Grow(e.Body[:0], size)[:size]
		e.Undone = header[27] != 0
		if _, err := io.ReadFull(r, e.Body); err != nil {
			return err
		}
		if err := deliver(&e, at); err != nil {
			return err
		}
	}
}
