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
	spoolHeaderSize = 27
)

// spool holds events that may yet be undone: the newest in memory, the rest in a nameless file.
type spool struct {
	dir     string
	file    *os.File
	spilled int64
	tail    []byte
}

func (s *spool) size() int64 { return s.spilled + int64(len(s.tail)) }

func (s *spool) add(e *binlog.Event, at change.Event) error {
	le := binary.LittleEndian
	s.tail = le.AppendUint64(le.AppendUint32(s.tail, uint32(len(e.Body))), at.Offset)
	s.tail = le.AppendUint32(le.AppendUint32(le.AppendUint32(s.tail, at.Length), at.Seconds), at.ServerID)
	s.tail = append(le.AppendUint16(append(s.tail, byte(e.Type)), e.Flags), e.Body...)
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

// truncate forgets all that was added since the spool had the given size.
func (s *spool) truncate(size int64) {
	s.spilled = min(s.spilled, size)
	s.tail = s.tail[:min(size-s.spilled, int64(len(s.tail)))]
}

func (s *spool) reset() {
	if s.file != nil {
		_ = s.file.Close()
	}
	s.file, s.spilled = nil, 0
	s.emptyTail()
}

// drain delivers the events in order and empties the spool.
func (s *spool) drain(deliver func(*binlog.Event, change.Event) error) error {
	if s.size() == 0 && s.file == nil {
		return nil
	}
	defer s.reset()
	var r io.Reader = bytes.NewReader(s.tail)
	if s.file != nil {
		r = io.MultiReader(bufio.NewReaderSize(io.NewSectionReader(s.file, 0, s.spilled), readBufferSize), r)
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
		if _, err := io.ReadFull(r, e.Body); err != nil {
			return err
		}
		if err := deliver(&e, at); err != nil {
			return err
		}
	}
}
